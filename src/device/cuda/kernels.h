/* Loads and launches CUDA kernels, for the backend's DeviceFunctions. */
#ifndef GPUFUNC_DEVICE_CUDA_KERNELS_H
#define GPUFUNC_DEVICE_CUDA_KERNELS_H

#include "device/device.h"

enum { MAX_ARGUMENT_BYTES = 4096 - 16 }; /* CUDA's limit, less padding for alignment */

DeviceKernel *cuda_load(Device *device, const KernelSource *source, bool *from_disk, Error *error);
void cuda_unload(Device *device, DeviceKernel *kernel);
bool cuda_launch(Device *device, DeviceKernel *kernel, const Launch *launch, Error *error);
RawSignature cuda_signature(const DeviceKernel *kernel);
bool cuda_launch_raw(Device *device, DeviceKernel *kernel, const RawLaunch *launch, Error *error);

#endif
