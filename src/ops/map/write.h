/* Writes to existing arrays, by copy on write: a deferred expression still sees its inputs as they
 * were when it was created. */
#ifndef GPUFUNC_OPS_MAP_WRITE_H
#define GPUFUNC_OPS_MAP_WRITE_H

#include "runtime/graph/node.h"

/* Ensures that the array's buffer is computed, and that no deferred expression reads it. */
bool array_make_exclusive(const Array *array, Error *error);

/* Like array_make_exclusive, but fails for an array that is freed or read-only. */
bool array_prepare_write(const Array *array, Error *error);

/* Stores the call's outputs in the targets, which may overlap its operands in any way. Set
 * `inherits` when filling a part of a single new array: a failure is then fatal to that array. */
bool call_write(Runtime *runtime, const Call *call, Array *const *targets, bool inherits,
                Error *error);

#endif
