/* Starts the NVIDIA driver once in a process, and makes a device's context current around calls. */
#ifndef GPUFUNC_DEVICE_CUDA_DRIVER_H
#define GPUFUNC_DEVICE_CUDA_DRIVER_H

#include "device/cuda/api.h"

typedef struct {
  CudaFunctions call;
  int version; /* of CUDA: 12040 for 12.4 */
  int device_count;
} CudaDriver;

const CudaDriver *cuda_driver(Error *error);

/* Whether a driver is installed and should have worked. It is false if the user has hidden every
 * GPU. */
bool cuda_driver_is_expected(void);

/* Returns whether `result` is success; `action` completes "cannot ...". */
bool cuda_check(CudaResult result, const char *action, Error *error);

/* A queue of work in a device's primary context. */
typedef struct {
  const CudaFunctions *call;
  CudaContext context;
  CudaStream stream; /* the host's stream, or else the default stream */
  int ordinal;
  bool must_pop;
  CudaResult fault; /* the sticky error that made the context unusable, if any */
} CudaQueue;

bool cuda_queue_open(CudaQueue *queue, int ordinal, Error *error);

/* Driver calls go between these two. Leaving restores the host's context, and checks the result. */
bool cuda_enter(CudaQueue *queue, Error *error);
bool cuda_leave(CudaQueue *queue, CudaResult result, const char *action, Error *error);

#endif
