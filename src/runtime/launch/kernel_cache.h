/* The kernels that a context has loaded, by the structure that they were printed from. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_KERNEL_CACHE_H
#define GPUFUNC_RUNTIME_LAUNCH_KERNEL_CACHE_H

#include "runtime/context.h"

typedef struct {
  const uint64_t *words;
  uint32_t count;
} KernelKey;

DeviceKernel *kernel_cache_find(Context *context, KernelKey key);

/* Loads and keeps a kernel. A full cache unloads the one that has gone unused the longest. */
DeviceKernel *kernel_cache_load(Context *context, KernelKey key, const KernelSource *source,
                                Error *error);
void kernel_cache_destroy(Context *context);

#endif
