/* Copies elements without conversion: between the host and a device, and within a device. */
#ifndef GPUFUNC_OPS_TRANSFER_TRANSFER_H
#define GPUFUNC_OPS_TRANSFER_TRANSFER_H

#include "runtime/graph/storage.h"

/* These fill in a blank array, row-major. If `bytes` is NULL, the elements are uninitialised. */
bool array_create(Array *blank, Context *context, DType dtype, const Shape *shape,
                  const void *bytes, Error *error);
bool array_copy_to(Array *blank, const Array *array, Context *context, Error *error);

/* Computes the array, and fails if a read of it would raise an error. */
bool array_settle(const Array *array, Error *error);

/* Like array_settle, and then copies the elements to `bytes` in row-major order. */
bool array_download(const Array *array, void *bytes, Error *error);

/* Overwrites a contiguous array. */
bool array_upload(const Array *array, const void *bytes, Error *error);

#endif
