/* Before a kernel runs, the driver reserves its local memory for as many threads as the GPU can
 * hold, however few are launched, and keeps that reserve. The caller has entered the queue. */
#ifndef GPUFUNC_DEVICE_CUDA_RESERVE_H
#define GPUFUNC_DEVICE_CUDA_RESERVE_H

#include "device/cuda/cuda.h"

/* These come before a launch, and after one that succeeded. */
CudaResult reserve_prepare(CudaDevice *cuda, size_t local_bytes);
void reserve_count(CudaDevice *cuda, size_t local_bytes);

/* Gives back what our kernels added, if that is more than `kept` bytes. This waits for the GPU. */
CudaResult reserve_shrink(CudaDevice *cuda, size_t kept);

#endif
