/* The NVIDIA driver, which starts once in a process, and the use of a device's context. */
#ifndef GPUFUNC_DEVICE_CUDA_DRIVER_H
#define GPUFUNC_DEVICE_CUDA_DRIVER_H

#include "device/cuda/api.h"

typedef struct {
  CudaFunctions call;
  int version; /* of CUDA: 12040 for 12.4 */
  int device_count;
} CudaDriver;

const CudaDriver *cuda_driver(Error *error);

/* Whether there is a driver that should have worked: not so if the user has hidden every GPU. */
bool cuda_driver_is_expected(void);

/* Returns whether `result` is success; `action` completes "cannot ...". */
bool cuda_check(CudaResult result, const char *action, Error *error);

/* A queue of work in a device's primary context. */
typedef struct {
  const CudaFunctions *call;
  CudaContext context;
  CudaStream stream; /* a host's, or else the default stream, which orders our work with its */
  int ordinal;
  bool must_pop;
  CudaResult fault; /* what ended the context, if anything has */
} CudaQueue;

bool cuda_queue_open(CudaQueue *queue, int ordinal, Error *error);

/* Driver calls go between these two. Leaving restores the host's context, and checks the result. */
bool cuda_enter(CudaQueue *queue, Error *error);
bool cuda_leave(CudaQueue *queue, CudaResult result, const char *action, Error *error);

#endif
