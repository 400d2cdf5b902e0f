/* What the parts of LuaJIT's reader share. */
#ifndef GPUFUNC_COMPILER_BYTECODE_LUAJIT_LUAJIT_H
#define GPUFUNC_COMPILER_BYTECODE_LUAJIT_LUAJIT_H

#include "compiler/bytecode/reader.h"

/* An entry of a table constructor's constant part. Both are indices of the Proto's constants. */
typedef struct {
  int key, value;
} TemplateEntry;

/* A constant other than a number. */
typedef struct {
  enum { OBJECT_CONSTANT, OBJECT_CHILD, OBJECT_TEMPLATE, OBJECT_COMPLEX } kind;
  int index; /* among the Proto's constants, or its children; for a template, its list's length */
  VEC(TemplateEntry) entries;
} JitObject;

/* A function as it was dumped. */
typedef struct {
  const uint32_t *words;
  const int *lines;
  JitObject *objects; /* in the order that instructions number them */
  int object_count;
  int first_number, number_count; /* among the Proto's constants */
  int gap;                        /* how many registers lie between a callee and its arguments */
} JitCode;

/* Fills proto->code, once the rest has been read. */
void luajit_decode(Arena *arena, Proto *proto, const JitCode *dumped);

/* Puts each call's arguments next to its callee, and finds the calls of methods. */
void luajit_close_gaps(Proto *proto, int gap);

/* Turns the calls that tools/lower.lua writes for Lua 5.4's operators back into instructions. */
void luajit_restore_operators(Arena *arena, Proto *proto);

#endif
