/* The programs that move elements by an index, and the calls that apply them. */
#ifndef GPUFUNC_OPS_INDEX_GATHER_H
#define GPUFUNC_OPS_INDEX_GATHER_H

#include "runtime/call.h"
#include "runtime/programs.h"

/* A call, and what it points to. It must not be moved. */
typedef struct {
  Call call;
  Shape shape;
  Array *inputs[2], *arrays[MAX_DIMENSIONS];
  Scalar params[MAX_DIMENSIONS + 2];
  Array view;
  IndexCheck check;
} Gather;

/* The result has the indices' axes in place of `axis`. They count from 1, and are checked.
 * The message about one that is out of range starts with `caller`. */
bool gather_take(Gather *gather, const Array *array, const Array *indices, int axis,
                 const char *caller, Error *error);

/* Where a flag is set, writes the element's coordinates, from 1, at its rank in the lists. */
bool gather_coordinates(Gather *gather, const Array *flags, const Array *ranks, Array *const *lists,
                        Error *error);

/* All that decides one of the programs. */
typedef struct {
  uint8_t values, indices, table; /* dtypes */
  uint8_t axes;                   /* a bit for each whose index is read */
} GatherKey;

/* Makes the call, once the rest is filled in. It runs on the array's device. */
bool gather_finish(Gather *gather, const Array *array, ProgramBuilder *build, GatherKey key,
                   Error *error);

#endif
