/* The reserve follows the context's stack size, which a launch raises as it needs. */
#include "device/cuda/reserve.h"

CudaResult reserve_prepare(CudaDevice *cuda, size_t local_bytes) {
  if (local_bytes <= cuda->grown_stack || cuda->device.reserved > 0) return CUDA_SUCCESS;
  return cuda->queue.call->limit_get(&cuda->first_stack, CU_LIMIT_STACK_SIZE);
}

void reserve_count(CudaDevice *cuda, size_t local_bytes) {
  if (local_bytes <= cuda->grown_stack) return;
  cuda->grown_stack = local_bytes;
  if (local_bytes > cuda->first_stack)
    cuda->device.reserved = (local_bytes - cuda->first_stack) * cuda->resident_threads;
}

CudaResult reserve_shrink(CudaDevice *cuda, size_t kept) {
  if (cuda->device.reserved <= kept) return CUDA_SUCCESS;
  CudaResult result = cuda->queue.call->limit_set(CU_LIMIT_STACK_SIZE, cuda->first_stack);
  if (result == CUDA_SUCCESS) cuda->device.reserved = cuda->grown_stack = 0;
  return result;
}
