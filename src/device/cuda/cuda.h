/* The state of an open CUDA device. A DeviceMemory pointer is the address on the GPU. */
#ifndef GPUFUNC_DEVICE_CUDA_CUDA_H
#define GPUFUNC_DEVICE_CUDA_CUDA_H

#include "device/cuda/driver.h"
#include "device/cuda/nvrtc.h"
#include "device/cuda/transfer.h"

/* The driver's reserve of local memory: see reserve.h. */
typedef struct {
  size_t threads;            /* how many the GPU can hold at once */
  size_t first_stack, stack; /* a thread's stack size, before and after our launches */
  int remakes;
  int64_t last_use;
} Reserve;

typedef struct {
  Device device;
  CudaQueue queue;
  Staging staging;
  Nvrtc nvrtc;
  int most_shared_bytes; /* for a block, if the kernel opts in */
  Reserve reserve;
  struct CudaLibraries *libraries; /* NULL until one is used */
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
