/* Tracks and releases the reserve. Before a kernel runs, the driver reserves its local memory for
 * as many threads as the GPU can hold, however few are launched, and does not free it afterwards.
 * The caller has entered the queue. */
#ifndef GPUFUNC_DEVICE_CUDA_RESERVE_H
#define GPUFUNC_DEVICE_CUDA_RESERVE_H

#include "device/cuda/cuda.h"

/* Call the first before a launch, and the second after a launch that succeeded. */
CudaResult reserve_prepare(CudaDevice *cuda, size_t local_bytes);
void reserve_count(CudaDevice *cuda, size_t local_bytes);

/* These free what our kernels added to the reserve, which waits for the GPU. reserve_bound does so
 * only if the reserve is large and no loop keeps needing it. */
CudaResult reserve_release(CudaDevice *cuda);
CudaResult reserve_bound(CudaDevice *cuda);

#endif
