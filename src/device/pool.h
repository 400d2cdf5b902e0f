/* Keeps freed device memory for reuse, since asking the driver costs as much as a launch. Reuse
 * needs no waiting, because a device's work is ordered. */
#ifndef GPUFUNC_DEVICE_POOL_H
#define GPUFUNC_DEVICE_POOL_H

#include "device/device.h"

typedef struct Pool Pool;

typedef struct {
  DeviceMemory *memory;
  size_t size; /* the requested size, rounded up to a multiple of at least 64 */
} PoolBlock;

Pool *pool_new(Device *device, Error *error);
void pool_destroy(Pool *pool); /* every block must have been returned */

/* Reuses a block or asks the device, trimming the pool and asking again if it refuses. */
bool pool_take(Pool *pool, size_t size, PoolBlock *block, Error *error);

void pool_give(Pool *pool, PoolBlock block);   /* never fails */
void pool_disown(Pool *pool, PoolBlock block); /* the caller will free the block */
size_t pool_bytes_in_use(const Pool *pool);

/* These two apply to the device's `reserved` bytes as well as to the idle blocks. */
void pool_trim(Pool *pool);
size_t pool_bytes_pooled(const Pool *pool);

#endif
