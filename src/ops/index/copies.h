/* Copies the elements of an array: cast, rolled, or into a part of a larger array. */
#ifndef GPUFUNC_OPS_INDEX_COPIES_H
#define GPUFUNC_OPS_INDEX_COPIES_H

#include "array/array.h"

/* These fill in a blank array with a deferred, row-major copy. */
bool array_cast(Array *blank, const Array *array, DType dtype, Error *error);
bool array_roll(Array *blank, const Array *array, int axis, int64_t shift, Error *error);

/* Copies `part` into a new array, from index `start` along `axis`. If computing `part` fails, so
 * does reading `whole`. */
bool array_place(const Array *whole, const Array *part, int axis, int64_t start, Error *error);

#endif
