/* Shares memory with other code in the process: exports an array's memory, or wraps foreign
 * memory. */
#ifndef GPUFUNC_OPS_TRANSFER_SHARING_H
#define GPUFUNC_OPS_TRANSFER_SHARING_H

#include "device/sharing.h"
#include "runtime/graph/storage.h"

typedef struct {
  void *data; /* the first element */
  DType dtype;
  int64_t ndim;
  const int64_t *shape, *strides; /* `strides` may be NULL, for row-major */
  bool readonly;
  void (*release)(void *owner); /* optional */
  void *owner;
} ForeignMemory;

/* Wraps foreign memory as an array. memory->release is called later only if this succeeds. */
bool array_wrap(Array *blank, Context *context, const ForeignMemory *memory, Error *error);

/* Computes the array, and fixes its address from now on. `*data` is NULL for an empty array. */
bool array_pin(const Array *array, void **data, Error *error);

/* A Share keeps a pinned array's memory alive, even after the array and its runtime are gone. */
typedef struct Share Share;
Share *share_take(const Array *array, Error *error);
void share_release(Share *share); /* may be called from any thread */

#endif
