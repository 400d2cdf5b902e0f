/* A part is the share of a grid's field that one rank holds. In a launch over a part of a grid, a
 * kernel indexes it, and any view that keeps its spatial axes, with the whole grid's
 * coordinates. */
#ifndef GPUFUNC_RUNTIME_GRAPH_PART_H
#define GPUFUNC_RUNTIME_GRAPH_PART_H

#include "array/array.h"
#include "compiler/layout.h"

typedef struct {
  int64_t extent, stride; /* of the rank's array, ghosts included */
  int64_t whole;          /* the extent of the whole field */
  int64_t origin;         /* how many of the whole field's cells precede the rank's array */
  bool is_stale[2];       /* no kernel may read the ghosts at the low end, or at the high end */
} PartAxis;

typedef struct Part {
  int axis_count;
  PartAxis axes[MAX_GRID_AXES];
  int64_t id, offset, ghost;
  int64_t component_stride; /* INT64_MAX if the field has no components */
  bool is_awaited;          /* its ghosts are on their way, and the host must wait for them */
} Part;

/* Returns how many of the array's last axes are a part's spatial axes: 0 if it is no part, or
 * CUT_PART. */
int part_axis_count(const Array *array);

/* Fills in the layout words that layout.h describes, given the number of spatial axes. */
void array_layout(const Array *array, int spatial, int64_t *words);

#endif
