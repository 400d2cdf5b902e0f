/* The prelude is the support library of generated code. It has one .inc file for each dialect, and
 * one that they share.
 *
 * A file is a list of paragraphs, separated by blank lines. A paragraph that defines a function or
 * a type whose name starts with gf_ is included only if that name is used, even in a comment. The
 * others are always included. A name that ends in $ is a template, in which $ stands for a type; a
 * paragraph with the exact name overrides it. The dialect's file overrides the shared one. */
#ifndef GPUFUNC_CODEGEN_PRELUDE_PRELUDE_H
#define GPUFUNC_CODEGEN_PRELUDE_PRELUDE_H

#include "codegen/text.h"
#include "device/device.h"

typedef struct {
  const char *chars;
  size_t length;
} Slice;

typedef struct {
  Slice name, text;
} Paragraph;

typedef struct {
  VEC(Paragraph) paragraphs;
} Prelude;

void prelude_read(Prelude *prelude, Arena *arena, Dialect dialect);
bool prelude_defines(const Prelude *prelude, const char *name);

/* Prints the paragraphs that `code` depends on, and then `code`. */
void prelude_print_with(Text *out, const Prelude *prelude, const Text *code);

#endif
