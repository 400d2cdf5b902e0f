/* Finds the indices of the elements that are not zero. */
#ifndef GPUFUNC_OPS_INDEX_NONZERO_H
#define GPUFUNC_OPS_INDEX_NONZERO_H

#include "array/array.h"

/* Fills in a blank i64 list for each axis, or one for a 0-d array. The indices count from 1. */
bool array_nonzero(Array *const *blanks, const Array *array, Error *error);

#endif
