/* Picks the elements that a mask selects, or their coordinates. These wait for the device, to learn
 * how many there are. */
#ifndef GPUFUNC_OPS_INDEX_COMPACT_H
#define GPUFUNC_OPS_INDEX_COMPACT_H

#include "ops/whole.h"

/* Fills in a blank i64 array for each axis, or one for a 0-d array. Coordinates count from 1. */
bool array_nonzero(Array *const *blanks, const Array *array, Error *error);

/* The array and the mask have one axis, of the same length. */
bool array_compact(Array *blank, const Array *array, const Array *mask, Error *error);

bool compact_evaluate(Node *node, Error *error);

#endif
