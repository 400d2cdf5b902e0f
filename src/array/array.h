/* An array is a strided view of a storage cell. Making a view is arithmetic and nothing more: what
 * the cell holds, and who keeps it alive, is the runtime's business. Axes and indices count from 0
 * here, and the caller has checked them. */
#ifndef GPUFUNC_ARRAY_ARRAY_H
#define GPUFUNC_ARRAY_ARRAY_H

#include "array/shape.h"
#include "device/device.h"

typedef struct Storage Storage;

typedef struct {
  DType dtype;
  bool readonly;
  bool is_picked; /* a copy from take or compress, or a view of one, that has not been written */
  Shape shape;
  int64_t strides[MAX_DIMENSIONS]; /* in elements; they last, whatever the storage comes to hold */
  int64_t offset;                  /* of the first element, in elements */
  Storage *storage;                /* NULL once freed */
  Device *device;
} Array;

/* The offsets of the lowest element and of the one past the highest. */
typedef struct {
  int64_t first, end;
} Span;

Span array_span(const Array *array);
bool array_is_contiguous(const Array *array); /* row-major, without gaps */

/* Of two views of one storage. May say yes when they only interleave. */
bool array_may_overlap(const Array *a, const Array *b);

/* The same, but exact. It takes longer. */
bool array_shares_elements(const Array *a, const Array *b);

/* These turn an array into a view of itself. */
void array_slice(Array *array, int axis, int64_t first, int64_t count, int64_t step);
void array_select(Array *array, int axis, int64_t index);
void array_unsqueeze(Array *array, int axis);
void array_transpose(Array *array, const int *axes);
void array_broadcast(Array *array, const Shape *shape);
bool array_reshape(Array *array, const Shape *shape); /* false, and unchanged, if it takes a copy */

#endif
