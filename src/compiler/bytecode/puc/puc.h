/* Lua 5.4 and 5.5 dump the same parts of a function, and share most of their instructions. */
#ifndef GPUFUNC_COMPILER_BYTECODE_PUC_PUC_H
#define GPUFUNC_COMPILER_BYTECODE_PUC_PUC_H

#include "compiler/bytecode/reader.h"

/* How one version spells those parts. */
typedef struct {
  LuaVersion version;
  bool has_source_first; /* otherwise it follows the inner functions */
  bool aligns_words;     /* the instructions and the absolute lines are aligned 32-bit words */
  uint64_t (*read_unsigned)(Reader *reader);
  int64_t (*read_integer)(Reader *reader);
  Bytes (*read_string)(Reader *reader); /* its bytes are NULL if there is none */
} PucFormat;

Proto *puc_read_main(Reader *reader, const PucFormat *format);

/* Fills proto->code, once the rest has been read. `flags` is the byte that marks varargs. */
void puc_decode(Arena *arena, Proto *proto, LuaVersion version, const uint32_t *words,
                const int *lines, int flags);

#endif
