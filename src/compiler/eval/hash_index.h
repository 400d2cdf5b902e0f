/* A hash table of places in some list, which holds the keys. Any word will do for a hash. */
#ifndef GPUFUNC_COMPILER_EVAL_HASH_INDEX_H
#define GPUFUNC_COMPILER_EVAL_HASH_INDEX_H

#include "base/arena.h"

typedef struct {
  uint64_t *entries;
  uint32_t count, capacity;
} HashIndex;

/* Visits the items that were added with this hash, and maybe others; 0 ends. Start *probe at 0. */
uint32_t hash_index_next(const HashIndex *index, uint64_t hash, uint32_t *probe);
void hash_index_add(Arena *arena, HashIndex *index, uint64_t hash, uint32_t item);

#endif
