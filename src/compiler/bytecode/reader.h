/* What the readers of the hosts' dumps share. */
#ifndef GPUFUNC_COMPILER_BYTECODE_READER_H
#define GPUFUNC_COMPILER_BYTECODE_READER_H

#include "compiler/bytecode/proto.h"

enum { DEEPEST_FUNCTION = 250 };

typedef struct {
  Arena *arena;
  const char *start, *next, *end;
  VEC(Bytes) strings; /* for a format that refers back to them */
} Reader;

_Noreturn void bytecode_damaged(Arena *arena);

const char *reader_take(Reader *reader, size_t size);
int reader_byte(Reader *reader);
Scalar reader_scalar(Reader *reader);
Bytes reader_text(Reader *reader, size_t length); /* a copy, which ends with a zero byte */

/* Takes these bytes if they come next. */
bool reader_accept(Reader *reader, const char *bytes, size_t size);

/* Shortens a chunk's source as Lua's messages do. */
const char *chunk_name(Arena *arena, const char *source);

/* The same function gets the same hash by itself as inside another's dump. */
uint64_t proto_hash(const Proto *proto, const uint32_t *words);

/* Each of these returns NULL if the dump has another version's signature. */
Proto *read_lua54(Reader *reader);
Proto *read_lua55(Reader *reader);
Proto *read_luajit(Reader *reader);

#endif
