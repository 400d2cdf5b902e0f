/* Compares, broadcasts and prints shapes. */
#include "array/shape.h"

#include <inttypes.h>
#include <stdio.h>

bool shape_fits(const Shape *shape) {
  int64_t size = 1;
  for (int axis = 0; axis < shape->ndim; axis++) {
    if (shape->extent[axis] == 0) continue;
    if (__builtin_mul_overflow(size, shape->extent[axis], &size)) return false;
  }
  return size <= MAX_ELEMENTS;
}

bool shape_equal(const Shape *a, const Shape *b) {
  if (a->ndim != b->ndim) return false;
  for (int axis = 0; axis < a->ndim; axis++)
    if (a->extent[axis] != b->extent[axis]) return false;
  return true;
}

static int64_t extent_from_end(const Shape *shape, int distance) {
  return distance <= shape->ndim ? shape->extent[shape->ndim - distance] : 1;
}

bool shape_broadcast(Shape *shape, const Shape *other) {
  Shape result = {.ndim = shape->ndim > other->ndim ? shape->ndim : other->ndim};
  for (int distance = 1; distance <= result.ndim; distance++) {
    int64_t a = extent_from_end(shape, distance), b = extent_from_end(other, distance);
    if (a != b && a != 1 && b != 1) return false;
    result.extent[result.ndim - distance] = a == 1 ? b : a;
  }
  *shape = result;
  return true;
}

bool shape_broadcasts_to(const Shape *from, const Shape *to) {
  Shape result = *to;
  return shape_broadcast(&result, from) && shape_equal(&result, to);
}

void shape_row_major_strides(const Shape *shape, int64_t strides[MAX_DIMENSIONS]) {
  int64_t stride = 1;
  for (int axis = shape->ndim - 1; axis >= 0; axis--) {
    strides[axis] = stride;
    if (shape->extent[axis] > 0) stride *= shape->extent[axis];
  }
}

ShapeText shape_text(const Shape *shape) {
  ShapeText result = {"{"};
  size_t length = 1;
  for (int axis = 0; axis < shape->ndim; axis++)
    length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                               axis ? ", " : "", shape->extent[axis]);
  result.text[length] = '}';
  return result;
}
