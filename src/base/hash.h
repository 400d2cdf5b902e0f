/* A fast, non-cryptographic hash. Hashes can collide, so its users must still compare their keys.
 */
#ifndef GPUFUNC_BASE_HASH_H
#define GPUFUNC_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The upper half of the result depends on every bit of the word. */
static inline uint64_t hash_spread(uint64_t word) {
  return word * 0x9E3779B97F4A7C15U; /* 2^64 over the golden ratio */
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
  hash = hash_spread(hash ^ word);
  return (hash ^ (hash >> 32)) + 1;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
  const char *next = bytes;
  uint64_t word = 0;
  hash = hash_mix(hash, size);
  for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
    memcpy(&word, next, sizeof word);
    hash = hash_mix(hash, word);
  }
  word = 0;
  if (size > 0) memcpy(&word, next, size);
  return hash_mix(hash, word);
}

#endif
