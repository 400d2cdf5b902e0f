/* Compiled kernels, kept between processes. Nothing here fails: any trouble is a miss. */
#ifndef GPUFUNC_DEVICE_DISK_CACHE_H
#define GPUFUNC_DEVICE_DISK_CACHE_H

#include "device/device.h"
#include "device/report.h"
#include "os/files.h"

/* How a backend makes kernels. */
typedef struct {
  /* The compiler's version, its options and the architecture: all that decides the binary, but for
   * the KernelSource. */
  const char *identity;
  /* Compiles and loads. It may leave `binary` empty, and then nothing is kept. */
  DeviceKernel *(*compile)(Device *device, const KernelSource *source, Bytes *binary, Error *error);
  DeviceKernel *(*load)(Device *device, const KernelSource *source, Bytes binary, Error *error);
} Toolchain;

DeviceKernel *disk_cache_load(Device *device, const Toolchain *toolchain,
                              const KernelSource *source, bool *from_disk, Error *error);

void disk_cache_report(Report *report);

#endif
