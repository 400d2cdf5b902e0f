/* An NVIDIA GPU as a device. A DeviceMemory pointer is the address on the GPU. */
#ifndef GPUFUNC_DEVICE_CUDA_CUDA_H
#define GPUFUNC_DEVICE_CUDA_CUDA_H

#include "device/cuda/driver.h"
#include "device/cuda/nvrtc.h"
#include "device/cuda/transfer.h"

typedef struct {
  Device device;
  CudaQueue queue;
  Staging staging;
  Nvrtc nvrtc;
  int most_shared_bytes; /* of a block, on request */
  size_t resident_threads;
  size_t first_stack, grown_stack; /* of a thread, before and after our launches: see reserve.h */
} CudaDevice;

static inline CudaQueue *cuda_queue_of(Device *device) {
  return &((CudaDevice *)device)->queue;
}

/* Enters the queue for a driver call that may wait for the kernels in it. */
static inline bool cuda_enter_to_wait(Device *device, Error *error) {
  return device_await_idle(device, error) && cuda_enter(cuda_queue_of(device), error);
}

static inline CudaAddress address_of(const DeviceMemory *memory, size_t offset) {
  return (uintptr_t)memory + offset;
}

#endif
