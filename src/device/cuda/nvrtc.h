/* Compiles with NVRTC, NVIDIA's run-time compiler. It is loaded at the first compile, so a program
 * whose kernels are all cached never loads it. */
#ifndef GPUFUNC_DEVICE_CUDA_NVRTC_H
#define GPUFUNC_DEVICE_CUDA_NVRTC_H

#include "device/cuda/api.h"
#include "device/device.h"
#include "os/files.h"

enum { ANY_DRIVER = INT_MAX, OLDEST_MAJOR = 12, NEWEST_MAJOR = 13 };

/* The newest major version of CUDA whose code this driver can run on this architecture. */
int newest_major_for(int architecture, int driver_version);

typedef struct {
  char path[PATH_MAX];
  char identity[FILE_IDENTITY_SIZE + 256]; /* for the disk cache */
  int architecture;
  int version; /* 12040 for 12.4; 0 until it is opened */
  NvrtcFunctions call;
} Nvrtc;

/* Finds an NVRTC whose output this driver can load on this architecture. */
bool nvrtc_find(Nvrtc *nvrtc, int architecture, int driver_version, Error *error);

/* Produces a cubin, or PTX if the GPU is newer than this NVRTC. A raw kernel's signature is
 * appended to it. */
bool nvrtc_compile_to_load(Nvrtc *nvrtc, const KernelSource *source, Bytes *binary, Error *error);

bool nvrtc_compile_to_inspect(Nvrtc *nvrtc, const KernelSource *source, Bytes *ptx, Bytes *cubin,
                              Error *error);

#endif
