/* An open-addressing table. Each entry stores half of the hash above the item, so the table can
 * grow without the keys. */
#include "compiler/eval/hash_index.h"

#include "base/hash.h"

uint32_t hash_index_next(const HashIndex *index, uint64_t hash, uint32_t *probe) {
  uint64_t upper = hash_spread(hash) >> 32;
  while (index->capacity) {
    uint64_t entry = index->entries[(upper + (*probe)++) & (index->capacity - 1)];
    if (!entry || entry >> 32 == upper) return (uint32_t)entry;
  }
  return 0;
}

static void insert(HashIndex *index, uint64_t entry) {
  uint64_t slot = entry >> 32;
  while (index->entries[slot & (index->capacity - 1)]) slot++;
  index->entries[slot & (index->capacity - 1)] = entry;
}

void hash_index_add(Arena *arena, HashIndex *index, uint64_t hash, uint32_t item) {
  if (2 * index->count++ >= index->capacity) {
    HashIndex old = *index;
    index->capacity = old.capacity ? 2 * old.capacity : 64;
    index->entries = ARENA_NEW(arena, uint64_t, index->capacity);
    for (uint32_t i = 0; i < old.capacity; i++)
      if (old.entries[i]) insert(index, old.entries[i]);
  }
  insert(index, hash_spread(hash) >> 32 << 32 | item);
}
