/* An entry holds the upper half of an item's hash above the item, so growing needs no keys. */
#include "compiler/eval/evaluator.h"

uint32_t index_next(const Index *index, uint64_t hash, uint32_t *probe) {
  while (index->capacity) {
    uint64_t entry = index->entries[((hash >> 32) + (*probe)++) & (index->capacity - 1)];
    if (!entry || entry >> 32 == hash >> 32) return (uint32_t)entry;
  }
  return 0;
}

static void insert(Index *index, uint64_t entry) {
  uint64_t slot = entry >> 32;
  while (index->entries[slot & (index->capacity - 1)]) slot++;
  index->entries[slot & (index->capacity - 1)] = entry;
}

void index_add(Arena *arena, Index *index, uint64_t hash, uint32_t item) {
  if (2 * index->count++ >= index->capacity) {
    Index old = *index;
    index->capacity = old.capacity ? 2 * old.capacity : 64;
    index->entries = ARENA_NEW(arena, uint64_t, index->capacity);
    for (uint32_t i = 0; i < old.capacity; i++)
      if (old.entries[i]) insert(index, old.entries[i]);
  }
  insert(index, hash >> 32 << 32 | item);
}
