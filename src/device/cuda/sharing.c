/* Implements DeviceSharing for CUDA. */
#include "device/cuda/sharing.h"

#include "device/cuda/cuda.h"

/* This function and the next open their own queue, since the device's may be closed, or in use on
 * another thread. */
static void cuda_free_shared(int number, DeviceMemory *memory) {
  CudaQueue queue;
  Error ignored;
  if (!cuda_driver(&ignored) || !cuda_queue_open(&queue, number, &ignored) ||
      !cuda_enter(&queue, &ignored))
    return;
  CudaResult result = queue.call->context_wait();
  if (memory) result = queue.call->free((uintptr_t)memory);
  cuda_leave(&queue, result, "free GPU memory", &ignored);
}

static void cuda_wait_for_all(int number) {
  cuda_free_shared(number, NULL);
}

static bool cuda_can_reach(Device *device, const void *address, bool *can, Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  CudaAddress seen = 0;
  if (!cuda_enter(queue, error)) return false;
  /* Unlike cuPointerGetAttribute, this call gives 0 and no error for an unknown address. */
  CudaResult result = queue->call->pointer_attributes(
      1, &(unsigned){CU_POINTER_ATTRIBUTE_DEVICE_POINTER}, &(void *){&seen}, (uintptr_t)address);
  *can = seen == (uintptr_t)address;
  return cuda_leave(queue, result, "examine an address", error);
}

static bool cuda_order(Device *device, void *stream, bool stream_waits, Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  const CudaFunctions *call = queue->call;
  CudaStream earlier = stream_waits ? queue->stream : stream;
  CudaStream later = stream_waits ? stream : queue->stream;
  if (earlier == later) return true;
  if (!cuda_enter(queue, error)) return false;
  CudaEvent event = NULL;
  CudaResult result = call->event_create(&event, CU_EVENT_DISABLE_TIMING);
  if (!result) {
    result = call->event_record(event, earlier);
    if (!result) result = call->stream_follow(later, event, 0);
    call->event_destroy(event);
  }
  return cuda_leave(queue, result, "order two streams", error);
}

static bool cuda_set_stream(Device *device, void *stream, Error *error) {
  if (!cuda_order(device, stream, true, error)) return false;
  cuda_queue_of(device)->stream = stream;
  return true;
}

const DeviceSharing cuda_sharing = {
    .dlpack_types = {DL_CUDA, DL_CUDA_MANAGED},
    .free = cuda_free_shared,
    .wait_for_all = cuda_wait_for_all,
    .can_reach = cuda_can_reach,
    .order = cuda_order,
    .set_stream = cuda_set_stream,
};
