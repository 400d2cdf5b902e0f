/* The reserve is proportional to the context's stack size limit, which a launch raises as needed.
 */
#include "device/cuda/reserve.h"

#include "os/machine.h"

/* A reserve of up to 1 / KEPT_PART of the device's memory is always kept. */
enum { KEPT_PART = 64 };

/* Making a large reserve takes far longer than a launch. So a loop that has made it MOST_REMAKES
 * times keeps it, until it has been unused for IDLE_NANOSECONDS. */
enum { MOST_REMAKES = 16, IDLE_NANOSECONDS = 1000000000 };

static bool is_large(const CudaDevice *cuda, size_t stack) {
  const Reserve *reserve = &cuda->reserve;
  return stack > reserve->first_stack &&
         (stack - reserve->first_stack) * reserve->threads > cuda->device.about.memory / KEPT_PART;
}

CudaResult reserve_prepare(CudaDevice *cuda, size_t local_bytes) {
  if (local_bytes <= cuda->reserve.stack || cuda->device.reserved > 0) return CUDA_SUCCESS;
  return cuda->queue.call->limit_get(&cuda->reserve.first_stack, CU_LIMIT_STACK_SIZE);
}

void reserve_count(CudaDevice *cuda, size_t local_bytes) {
  Reserve *reserve = &cuda->reserve;
  if (is_large(cuda, local_bytes)) {
    int64_t now = monotonic_nanoseconds();
    if (now - reserve->last_use > IDLE_NANOSECONDS) reserve->remakes = 0;
    reserve->last_use = now;
  }
  if (local_bytes <= reserve->stack) return;
  reserve->stack = local_bytes;
  if (local_bytes > reserve->first_stack)
    cuda->device.reserved = (local_bytes - reserve->first_stack) * reserve->threads;
}

CudaResult reserve_release(CudaDevice *cuda) {
  CudaResult result = cuda->queue.call->limit_set(CU_LIMIT_STACK_SIZE, cuda->reserve.first_stack);
  if (result == CUDA_SUCCESS) cuda->device.reserved = cuda->reserve.stack = 0;
  return result;
}

CudaResult reserve_bound(CudaDevice *cuda) {
  Reserve *reserve = &cuda->reserve;
  if (!is_large(cuda, reserve->stack) ||
      (reserve->remakes >= MOST_REMAKES &&
       monotonic_nanoseconds() - reserve->last_use <= IDLE_NANOSECONDS))
    return CUDA_SUCCESS;
  reserve->remakes++;
  return reserve_release(cuda);
}
