/* Keeps compiled kernels on disk for later processes. Any problem with the cache counts as a miss.
 */
#ifndef GPUFUNC_DEVICE_DISK_CACHE_H
#define GPUFUNC_DEVICE_DISK_CACHE_H

#include "device/device.h"
#include "os/files.h"

#include <stdio.h>

/* How a backend makes kernels. */
typedef struct {
  /* Everything but the KernelSource that determines the binary: the compiler's version, its options
   * and the architecture. */
  const char *identity;
  /* Compiles and loads a kernel. If it leaves `binary` empty, nothing is cached. */
  DeviceKernel *(*compile)(Device *device, const KernelSource *source, Bytes *binary, Error *error);
  DeviceKernel *(*load)(Device *device, const KernelSource *source, Bytes binary, Error *error);
} Toolchain;

DeviceKernel *disk_cache_load(Device *device, const Toolchain *toolchain,
                              const KernelSource *source, bool *from_disk, Error *error);

void disk_cache_report(FILE *report);

#endif
