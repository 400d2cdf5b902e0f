/* Copies between the host and a GPU, through pinned memory where that is faster. The caller has
 * entered the queue. */
#ifndef GPUFUNC_DEVICE_CUDA_TRANSFER_H
#define GPUFUNC_DEVICE_CUDA_TRANSFER_H

#include "device/cuda/driver.h"

enum { STAGE_COUNT = 3 };

/* A Staging starts zeroed, and its pinned buffers are allocated when first needed. */
typedef struct {
  void *small;
  void *stages;
  void *lent;
  size_t lent_size;
  CudaEvent stage_is_free[STAGE_COUNT];
} Staging;

CudaResult staging_upload(Staging *staging, const CudaQueue *queue, CudaAddress to,
                          const char *from, size_t size);
CudaResult staging_download(Staging *staging, const CudaQueue *queue, char *to, CudaAddress from,
                            size_t size);
/* Makes `lent` hold at least `size` bytes. */
CudaResult staging_lend(Staging *staging, const CudaQueue *queue, size_t size);

void staging_release(Staging *staging, const CudaQueue *queue);

#endif
