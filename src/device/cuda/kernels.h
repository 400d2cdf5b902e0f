/* The entries of DeviceFunctions that load and launch. */
#ifndef GPUFUNC_DEVICE_CUDA_KERNELS_H
#define GPUFUNC_DEVICE_CUDA_KERNELS_H

#include "device/device.h"

enum { MAX_ARGUMENT_BYTES = 4096 - 16 }; /* less what aligning the parameters may take */

DeviceKernel *cuda_load(Device *device, const KernelSource *source, bool *from_disk, Error *error);
void cuda_unload(Device *device, DeviceKernel *kernel);
bool cuda_launch(Device *device, DeviceKernel *kernel, const Launch *launch, Error *error);
RawSignature cuda_signature(const DeviceKernel *kernel);
bool cuda_launch_raw(Device *device, DeviceKernel *kernel, const RawLaunch *launch, Error *error);

#endif
