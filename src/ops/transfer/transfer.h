/* Moving elements as they are: between the host and a device, and within one. */
#ifndef GPUFUNC_OPS_TRANSFER_TRANSFER_H
#define GPUFUNC_OPS_TRANSFER_TRANSFER_H

#include "runtime/graph/storage.h"

/* These fill in a blank array, row-major. `bytes` may be NULL, for no particular contents. */
bool array_create(Array *blank, Context *context, DType dtype, const Shape *shape,
                  const void *bytes, Error *error);
bool array_copy_to(Array *blank, const Array *array, Context *context, Error *error);

/* Computes the array, and gives the error that doing so met. */
bool array_settle(const Array *array, Error *error);

/* The same, and gets the elements in row-major order. */
bool array_download(const Array *array, void *bytes, Error *error);

/* Overwrites a contiguous array. */
bool array_upload(const Array *array, const void *bytes, Error *error);

#endif
