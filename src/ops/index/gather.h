/* Builds the call of `take`, and holds what the other indexing operations share with it. */
#ifndef GPUFUNC_OPS_INDEX_GATHER_H
#define GPUFUNC_OPS_INDEX_GATHER_H

#include "runtime/call.h"
#include "runtime/programs.h"

/* A Call with the storage that it points into, so it must not be moved. */
typedef struct {
  Call call;
  Shape shape;
  Array *inputs[2], *arrays[MAX_DIMENSIONS];
  Scalar params[MAX_DIMENSIONS + 2];
  Array view;
  IndexCheck check;
} Gather;

/* The result has the indices' axes in place of `axis`. The indices count from 1. The error for one
 * that is out of range starts with `caller`. */
bool gather_take(Gather *gather, const Array *array, const Array *indices, int axis,
                 const char *caller, Error *error);

/* The cache key of a program: everything that its builder depends on. */
typedef struct {
  uint8_t values, indices, table; /* dtypes */
  uint8_t axes;                   /* a bit for each axis whose index the program reads */
} GatherKey;

/* Its parameters, in order: the extent and the stride along the axis, and the other axes' strides.
 */
enum { TAKE_EXTENT, TAKE_STRIDE, TAKE_OTHER_STRIDES };
Program *take_program(Runtime *runtime, GatherKey key, Error *error);

/* Sets gather->call from the other fields. The call runs on the device of `array`. */
bool gather_finish(Gather *gather, const Array *array, ProgramBuilder *build, GatherKey key,
                   Error *error);

#endif
