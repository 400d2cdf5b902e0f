/* An array is a strided view of a Storage. Making a view is only arithmetic: the runtime manages
 * the storage's contents and lifetime. Axes and indices count from 0 here, and the caller has
 * checked them. */
#ifndef GPUFUNC_ARRAY_ARRAY_H
#define GPUFUNC_ARRAY_ARRAY_H

#include "array/shape.h"
#include "device/device.h"

typedef struct Storage Storage;

typedef struct {
  DType dtype;
  bool readonly;
  bool is_picked;       /* a copy that looks like a view, or a view of it, and not yet written */
  uint16_t picked_line; /* if a subscript or a reshape made it, the low bits of that line */
  Shape shape;
  int64_t strides[MAX_DIMENSIONS]; /* in elements; a write to the storage never changes them */
  int64_t offset;                  /* of the first element, in elements */
  Storage *storage;                /* NULL once freed */
  Device *device;
} Array;

/* A range of offsets: `first` is the lowest element's, and `end` is one past the highest's. */
typedef struct {
  int64_t first, end;
} Span;

Span array_span(const Array *array);
bool array_is_contiguous(const Array *array); /* row-major, without gaps */

/* Whether two views of one storage may share an element. It can return true for views that only
 * interleave. */
bool array_may_overlap(const Array *a, const Array *b);

/* Answers the same question exactly, and more slowly. */
bool array_shares_elements(const Array *a, const Array *b);

/* These modify `array` in place, to make it a view of what it was. */
void array_slice(Array *array, int axis, int64_t first, int64_t count, int64_t step);
void array_select(Array *array, int axis, int64_t index);
void array_diagonal(Array *array, int64_t offset); /* of the last two axes; any offset will do */
void array_unsqueeze(Array *array, int axis);
void array_transpose(Array *array, const int *axes);
void array_broadcast(Array *array, const Shape *shape);
bool array_reshape(Array *array, const Shape *shape); /* fails if it would need a copy */

#endif
