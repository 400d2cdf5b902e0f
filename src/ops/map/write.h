/* Writes to arrays, which must change no expression that was written earlier. */
#ifndef GPUFUNC_OPS_MAP_WRITE_H
#define GPUFUNC_OPS_MAP_WRITE_H

#include "runtime/graph/node.h"

/* Gives the array a buffer in memory that no expression reads, with the same contents. */
bool array_make_exclusive(const Array *array, Error *error);

/* The same, but first refuses an array that is freed or read-only. */
bool array_prepare_write(const Array *array, Error *error);

/* Stores the call's outputs in the targets, which may overlap its operands in any way. `inherits`
 * is for filling a part of one new array: a failure then makes that array fail. */
bool call_write(Runtime *runtime, const Call *call, Array *const *targets, bool inherits,
                Error *error);

#endif
