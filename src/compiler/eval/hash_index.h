/* A hash index into a list that the caller keeps. The caller also compares the keys. Hashes are
 * mixed again here, so any 64-bit value can serve as one. */
#ifndef GPUFUNC_COMPILER_EVAL_HASH_INDEX_H
#define GPUFUNC_COMPILER_EVAL_HASH_INDEX_H

#include "base/arena.h"

typedef struct {
  uint64_t *entries;
  uint32_t count, capacity;
} HashIndex;

/* Returns the next item that may have this hash, or 0 after the last. *probe must start at 0. */
uint32_t hash_index_next(const HashIndex *index, uint64_t hash, uint32_t *probe);
void hash_index_add(Arena *arena, HashIndex *index, uint64_t hash, uint32_t item);

#endif
