/* The programs that move or count elements by an index, and the calls that apply them. */
#ifndef GPUFUNC_RUNTIME_GATHER_H
#define GPUFUNC_RUNTIME_GATHER_H

#include "runtime/call.h"

/* A call, and what it points to. It must not be moved. */
typedef struct {
  Call call;
  Shape shape;
  Array *inputs[2], *arrays[MAX_DIMENSIONS];
  Scalar params[MAX_DIMENSIONS + 2];
  Array view;
} Gather;

/* The result has the indices' axes in place of `axis`. They count from 1, and are checked. */
bool gather_take(Gather *gather, const Array *array, const Array *indices, int axis, Error *error);

/* Where a flag is set, writes the element's coordinates, from 1, at its rank in the lists. */
bool gather_coordinates(Gather *gather, const Array *flags, const Array *ranks, Array *const *lists,
                        Error *error);

/* Counting goes into several copies of a table, which are then summed. Each has a last column that
 * counts what fits no bin. `weights` may be NULL. */
typedef struct {
  const Array *bins, *weights; /* 1-d */
  int64_t bin_count;
} Tally;

DType tally_dtype(const Tally *tally);
Shape tally_shape(const Tally *tally);
bool gather_tally(Gather *gather, const Tally *tally, Array *table, Error *error);

#endif
