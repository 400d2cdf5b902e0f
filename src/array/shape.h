/* The extents of an array or of an index space. */
#ifndef GPUFUNC_ARRAY_SHAPE_H
#define GPUFUNC_ARRAY_SHAPE_H

#include "base/dtype.h"

typedef struct {
  int ndim;
  int64_t extent[MAX_DIMENSIONS];
} Shape;

/* The most elements a shape may have, so that sizes in bytes never overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 56)

static inline int64_t shape_size(const Shape *shape) {
  int64_t size = 1;
  for (int axis = 0; axis < shape->ndim; axis++) size *= shape->extent[axis];
  return size;
}

/* Whether the extents that are not 0 multiply to at most MAX_ELEMENTS. */
bool shape_fits(const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);

/* Widens `shape` to the broadcast of itself and `other`. If there is none, it returns false and
 * leaves `shape` unchanged. */
bool shape_broadcast(Shape *shape, const Shape *other);
bool shape_broadcasts_to(const Shape *from, const Shape *to);

void shape_row_major_strides(const Shape *shape, int64_t strides[MAX_DIMENSIONS]);

/* For messages: shape_text(&shape).text is "{2, 3}". */
typedef struct {
  char text[MAX_DIMENSIONS * 22 + 4];
} ShapeText;

ShapeText shape_text(const Shape *shape);

#endif
