/* Before a kernel runs, the driver reserves its local memory for as many threads as the GPU can
 * hold, however few are launched, and keeps that reserve. The caller has entered the queue. */
#ifndef GPUFUNC_DEVICE_CUDA_RESERVE_H
#define GPUFUNC_DEVICE_CUDA_RESERVE_H

#include "device/cuda/cuda.h"

/* These come before a launch, and after one that succeeded. */
CudaResult reserve_prepare(CudaDevice *cuda, size_t local_bytes);
void reserve_count(CudaDevice *cuda, size_t local_bytes);

/* These give back what our kernels added, the second only if it is large. That waits for the GPU.
 */
CudaResult reserve_release(CudaDevice *cuda);
CudaResult reserve_bound(CudaDevice *cuda);

#endif
