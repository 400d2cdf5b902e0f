/* Implements the cache of loaded kernels, as a chained hash table. */
#include "runtime/launch/kernel_cache.h"

#include "base/hash.h"

#include <stdlib.h>

enum { MAX_KERNELS = 1024, BUCKETS = 1024, MAX_SOURCE_BYTES = 16 << 20 };

typedef struct Entry Entry;
struct Entry {
  Entry *next;
  DeviceKernel *kernel;
  uint64_t last_use;
  uint32_t key_count;
  uint64_t key[];
};

struct KernelCache {
  uint32_t count;
  uint64_t clock;
  Entry *buckets[BUCKETS];
};

static Entry **bucket_of(KernelCache *cache, KernelKey key) {
  return &cache->buckets[hash_bytes(0, key.words, key.count * sizeof *key.words) % BUCKETS];
}

DeviceKernel *kernel_cache_find(Context *context, KernelKey key) {
  KernelCache *cache = context->kernels;
  for (Entry *entry = cache ? *bucket_of(cache, key) : NULL; entry; entry = entry->next) {
    if (entry->key_count != key.count ||
        memcmp(entry->key, key.words, key.count * sizeof *key.words) != 0)
      continue;
    entry->last_use = ++cache->clock;
    return entry->kernel;
  }
  return NULL;
}

static void unload(Context *context, Entry **link) {
  Entry *entry = *link;
  *link = entry->next;
  context->kernels->count--;
  context->device->functions->unload(context->device, entry->kernel);
  free(entry);
}

static void unload_oldest(Context *context) {
  Entry **oldest = NULL;
  for (int bucket = 0; bucket < BUCKETS; bucket++)
    for (Entry **link = &context->kernels->buckets[bucket]; *link; link = &(*link)->next)
      if (!oldest || (*link)->last_use < (*oldest)->last_use) oldest = link;
  if (oldest) unload(context, oldest);
}

DeviceKernel *kernel_cache_load(Context *context, KernelKey key, const KernelSource *source,
                                Error *error) {
  if (source->length > MAX_SOURCE_BYTES) {
    error_set(error, "the kernel's code has %zu bytes, past the limit of %d MiB", source->length,
              MAX_SOURCE_BYTES >> 20);
    return NULL;
  }
  if (!context->kernels) context->kernels = calloc(1, sizeof(KernelCache));
  KernelCache *cache = context->kernels;
  Entry *entry = cache ? malloc(sizeof *entry + key.count * sizeof *key.words) : NULL;
  if (!entry) return error_no_memory(error), NULL;
  bool from_disk = false;
  DeviceKernel *kernel =
      context->device->functions->load(context->device, source, &from_disk, error);
  if (!kernel) {
    free(entry);
    return NULL;
  }
  context->runtime->loads++;
  if (!source->native) ++*(from_disk ? &context->runtime->disk_hits : &context->runtime->compiles);
  if (cache->count == MAX_KERNELS) unload_oldest(context);
  Entry **bucket = bucket_of(cache, key);
  *entry = (Entry){*bucket, kernel, ++cache->clock, key.count};
  memcpy(entry->key, key.words, key.count * sizeof *key.words);
  *bucket = entry;
  cache->count++;
  return kernel;
}

void kernel_cache_destroy(Context *context) {
  for (int bucket = 0; context->kernels && bucket < BUCKETS; bucket++)
    while (context->kernels->buckets[bucket]) unload(context, &context->kernels->buckets[bucket]);
  free(context->kernels);
}
