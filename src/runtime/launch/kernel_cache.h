/* Caches a context's loaded kernels. The key is a kernel's structure, so a hit prints no source. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_KERNEL_CACHE_H
#define GPUFUNC_RUNTIME_LAUNCH_KERNEL_CACHE_H

#include "runtime/context.h"

typedef struct {
  const uint64_t *words;
  uint32_t count;
} KernelKey;

DeviceKernel *kernel_cache_find(Context *context, KernelKey key);

/* Loads a kernel and caches it. A full cache unloads its least recently used kernel. */
DeviceKernel *kernel_cache_load(Context *context, KernelKey key, const KernelSource *source,
                                Error *error);
void kernel_cache_destroy(Context *context);

#endif
