/* Idle blocks are kept in buckets by size, eight for each power of two, and in one list by age. A
 * small request is rounded up to its bucket's size. That would waste too much on a large request,
 * which is rounded only to a page, and takes any block that is slightly larger. */
#include "device/pool.h"

#include <stdlib.h>
#include <sys/queue.h>

enum {
  SMALLEST_BLOCK = 512,
  STEP_BITS = 3,
  BUCKET_COUNT = (64 << STEP_BITS) + 1,
  LARGEST_ROUNDING = 2 << 20, /* a GPU's page */
  ALWAYS_KEPT_BYTES = 64 << 20,
};

typedef struct IdleBlock {
  PoolBlock block;
  LIST_ENTRY(IdleBlock) in_bucket;
  TAILQ_ENTRY(IdleBlock) by_age;
} IdleBlock;

LIST_HEAD(Bucket, IdleBlock);

struct Pool {
  Device *device;
  size_t in_use, pooled, peak_in_use;
  struct Bucket buckets[BUCKET_COUNT];
  struct Bucket spare_records;
  TAILQ_HEAD(, IdleBlock) oldest_first;
};

static int step_shift(size_t size) {
  return 63 - __builtin_clzll(size) - STEP_BITS;
}

static size_t round_size(size_t size) {
  if (size <= SMALLEST_BLOCK) return SMALLEST_BLOCK;
  size_t step = (size_t)1 << step_shift(size);
  if (step > LARGEST_ROUNDING) step = LARGEST_ROUNDING;
  return (size + step - 1) & ~(step - 1);
}

static struct Bucket *bucket_of(Pool *pool, size_t size) {
  int shift = step_shift(size);
  return &pool->buckets[((size_t)shift << STEP_BITS) + (size >> shift)];
}

static PoolBlock remove_idle(Pool *pool, IdleBlock *idle) {
  LIST_REMOVE(idle, in_bucket);
  TAILQ_REMOVE(&pool->oldest_first, idle, by_age);
  LIST_INSERT_HEAD(&pool->spare_records, idle, in_bucket);
  pool->pooled -= idle->block.size;
  return idle->block;
}

static void release(Pool *pool, PoolBlock block) {
  pool->device->functions->free(pool->device, block.memory, block.size);
}

static void shrink_to(Pool *pool, size_t bytes) {
  while (pool->pooled > bytes) release(pool, remove_idle(pool, TAILQ_FIRST(&pool->oldest_first)));
}

static void count_in_use(Pool *pool, size_t size) {
  pool->in_use += size;
  if (pool->in_use > pool->peak_in_use) pool->peak_in_use = pool->in_use;
}

Pool *pool_new(Device *device, Error *error) {
  Pool *pool = calloc(1, sizeof *pool);
  if (!pool) {
    error_no_memory(error);
    return NULL;
  }
  pool->device = device;
  TAILQ_INIT(&pool->oldest_first);
  return pool;
}

void pool_destroy(Pool *pool) {
  if (!pool) return;
  pool_trim(pool);
  free(pool);
}

/* Takes a pooled block if one fits, without asking the device. */
static bool pool_reuse(Pool *pool, size_t size, PoolBlock *block) {
  if (size > pool->pooled) return false;
  size = round_size(size);
  struct Bucket *first = bucket_of(pool, size);
  for (struct Bucket *bucket = first; bucket <= first + 1; bucket++) {
    for (IdleBlock *idle = LIST_FIRST(bucket); idle; idle = LIST_NEXT(idle, in_bucket)) {
      if (idle->block.size < size) continue;
      *block = remove_idle(pool, idle);
      count_in_use(pool, block->size);
      return true;
    }
  }
  return false;
}

static bool refuse(const Pool *pool, size_t size, Error *error) {
  const DeviceDescription *about = &pool->device->about;
  error_set(error, "out of memory on %s: cannot allocate %zu bytes, with %zu of %llu in use",
            about->name, size, pool->in_use, (unsigned long long)about->memory);
  error->out_of_memory = true;
  return false;
}

/* Returns how many bytes may stay idle once `size` more are in use. The limit stops a program whose
 * sizes keep changing from filling the device with blocks that never fit again. */
static size_t idle_allowance(const Pool *pool, size_t size) {
  size_t allowance = pool->peak_in_use > ALWAYS_KEPT_BYTES ? pool->peak_in_use : ALWAYS_KEPT_BYTES;
  size_t room = pool->device->about.memory - pool->in_use - size;
  return allowance < room / 2 ? allowance : room / 2;
}

bool pool_take(Pool *pool, size_t size, PoolBlock *block, Error *error) {
  if (pool_reuse(pool, size, block)) return true;
  Device *device = pool->device;
  /* Some devices overcommit memory, and fail only when it is touched. */
  if (size > device->about.memory || pool->in_use + round_size(size) > device->about.memory) {
    return refuse(pool, size, error);
  }
  size_t rounded = round_size(size);
  shrink_to(pool, idle_allowance(pool, rounded));
  DeviceMemory *memory = device->functions->allocate(device, rounded, error);
  if (!memory && error->out_of_memory && pool_bytes_pooled(pool) > 0) {
    pool_trim(pool);
    memory = device->functions->allocate(device, rounded, error);
  }
  if (!memory) return error->out_of_memory && refuse(pool, size, error);
  *block = (PoolBlock){memory, rounded};
  count_in_use(pool, rounded);
  return true;
}

void pool_give(Pool *pool, PoolBlock block) {
  pool->in_use -= block.size;
  IdleBlock *idle = LIST_FIRST(&pool->spare_records);
  if (idle) {
    LIST_REMOVE(idle, in_bucket);
  } else if (!(idle = malloc(sizeof *idle))) {
    release(pool, block);
    return;
  }
  idle->block = block;
  struct Bucket *bucket = bucket_of(pool, block.size);
  LIST_INSERT_HEAD(bucket, idle, in_bucket);
  TAILQ_INSERT_TAIL(&pool->oldest_first, idle, by_age);
  pool->pooled += block.size;
  shrink_to(pool, pool->device->about.memory / 2);
}

void pool_disown(Pool *pool, PoolBlock block) {
  pool->in_use -= block.size;
}

void pool_trim(Pool *pool) {
  shrink_to(pool, 0);
  if (pool->device->reserved > 0) pool->device->functions->release_reserve(pool->device);
  for (IdleBlock *record = LIST_FIRST(&pool->spare_records), *next; record; record = next) {
    next = LIST_NEXT(record, in_bucket);
    free(record);
  }
  LIST_INIT(&pool->spare_records);
}

size_t pool_bytes_in_use(const Pool *pool) {
  return pool->in_use;
}

size_t pool_bytes_pooled(const Pool *pool) {
  return pool->pooled + pool->device->reserved;
}
