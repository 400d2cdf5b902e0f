/* Computes the strides of views, and tests whether views overlap. */
#include "array/array.h"

#include <stdlib.h>
#include <string.h>

Span array_span(const Array *array) {
  if (shape_size(&array->shape) == 0) return (Span){0, 0};
  Span span = {array->offset, array->offset + 1};
  for (int axis = 0; axis < array->shape.ndim; axis++) {
    int64_t reach = array->strides[axis] * (array->shape.extent[axis] - 1);
    *(reach < 0 ? &span.first : &span.end) += reach;
  }
  return span;
}

bool array_is_contiguous(const Array *array) {
  int64_t stride = 1;
  for (int axis = array->shape.ndim - 1; axis >= 0; axis--) {
    if (array->shape.extent[axis] != 1 && array->strides[axis] != stride) return false;
    stride *= array->shape.extent[axis];
  }
  return true;
}

static int64_t common_stride(const Array *array, int64_t divisor) {
  for (int axis = 0; axis < array->shape.ndim; axis++) {
    int64_t other = array->shape.extent[axis] > 1 ? llabs(array->strides[axis]) : 0;
    while (other != 0) {
      int64_t rest = divisor % other;
      divisor = other;
      other = rest;
    }
  }
  return divisor;
}

bool array_may_overlap(const Array *a, const Array *b) {
  Span of_a = array_span(a), of_b = array_span(b);
  if (of_a.end <= of_b.first || of_b.end <= of_a.first) return false;
  int64_t divisor = common_stride(a, common_stride(b, 0));
  return divisor == 0 || (a->offset - b->offset) % divisor == 0;
}

/* A term of a sum: `stride` times any integer from 0 to `most`. */
typedef struct {
  int64_t stride, most;
} Term;

/* Adds a term for each axis, and keeps the terms in order of decreasing stride, with equal strides
 * merged. */
static int add_terms(Term *terms, int count, const Array *array) {
  for (int axis = 0; axis < array->shape.ndim; axis++) {
    Term term = {llabs(array->strides[axis]), array->shape.extent[axis] - 1};
    if (term.stride == 0 || term.most == 0) continue;
    int place = 0;
    while (place < count && terms[place].stride > term.stride) place++;
    if (place < count && terms[place].stride == term.stride) {
      terms[place].most += term.most;
      continue;
    }
    memmove(terms + place + 1, terms + place, (size_t)(count++ - place) * sizeof *terms);
    terms[place] = term;
  }
  return count;
}

static bool can_sum_to(const Term *terms, int count, int64_t total) {
  if (count == 0) return total == 0;
  int64_t rest = 0, stride = terms->stride;
  for (int i = 1; i < count; i++) rest += terms[i].stride * terms[i].most;
  for (int64_t times = total > rest ? (total - rest + stride - 1) / stride : 0;
       times <= terms->most && times * stride <= total; times++)
    if (can_sum_to(terms + 1, count - 1, total - times * stride)) return true;
  return false;
}

/* The views share an element if the distance from the lowest element of `a` to the highest of `b`
 * is a sum of steps along their axes. */
bool array_shares_elements(const Array *a, const Array *b) {
  if (shape_size(&a->shape) == 0 || !array_may_overlap(a, b)) return false;
  Term terms[2 * MAX_DIMENSIONS];
  int count = add_terms(terms, add_terms(terms, 0, a), b);
  return can_sum_to(terms, count, array_span(b).end - 1 - array_span(a).first);
}

void array_slice(Array *array, int axis, int64_t first, int64_t count, int64_t step) {
  if (count > 0) array->offset += first * array->strides[axis];
  if (count > 1) array->strides[axis] *= step;
  array->shape.extent[axis] = count;
}

void array_select(Array *array, int axis, int64_t index) {
  array->offset += index * array->strides[axis];
  for (array->shape.ndim--; axis < array->shape.ndim; axis++) {
    array->shape.extent[axis] = array->shape.extent[axis + 1];
    array->strides[axis] = array->strides[axis + 1];
  }
}

void array_diagonal(Array *array, int64_t offset) {
  int columns = array->shape.ndim - 1, rows = columns - 1;
  int64_t height = array->shape.extent[rows], width = array->shape.extent[columns];
  int64_t row = 0, column = 0, count = 0;
  if (offset > -height && offset < width) {
    row = offset < 0 ? -offset : 0;
    column = offset > 0 ? offset : 0;
    count = height - row < width - column ? height - row : width - column;
  }
  array_slice(array, rows, row, count, 1);
  array->strides[rows] += array->strides[columns];
  array_select(array, columns, column);
}

void array_unsqueeze(Array *array, int axis) {
  for (int later = array->shape.ndim++; later > axis; later--) {
    array->shape.extent[later] = array->shape.extent[later - 1];
    array->strides[later] = array->strides[later - 1];
  }
  array->shape.extent[axis] = 1;
  array->strides[axis] = 1;
}

void array_transpose(Array *array, const int *axes) {
  Array old = *array;
  for (int axis = 0; axis < old.shape.ndim; axis++) {
    array->shape.extent[axis] = old.shape.extent[axes[axis]];
    array->strides[axis] = old.strides[axes[axis]];
  }
}

void array_broadcast(Array *array, const Shape *shape) {
  int added = shape->ndim - array->shape.ndim;
  for (int axis = shape->ndim - 1; axis >= 0; axis--) {
    bool kept = axis >= added && array->shape.extent[axis - added] == shape->extent[axis];
    array->strides[axis] = kept ? array->strides[axis - added] : 0;
  }
  array->shape = *shape;
  array->readonly = true;
}

/* Works back from the last axis, and splits each new extent off a run of old axes that are
 * contiguous with each other. `run` is the size of that run's unused part. */
static bool find_strides(const Array *array, const Shape *shape, int64_t *strides) {
  int old = array->shape.ndim;
  int64_t run = 1, stride = 1;
  for (int axis = shape->ndim - 1; axis >= 0; axis--) {
    while (run % shape->extent[axis] != 0) {
      if (array->shape.extent[--old] == 1) continue;
      if (run == 1) stride = array->strides[old];
      if (array->strides[old] != stride * run) return false;
      run *= array->shape.extent[old];
    }
    strides[axis] = stride;
    stride *= shape->extent[axis];
    run /= shape->extent[axis];
  }
  return true;
}

bool array_reshape(Array *array, const Shape *shape) {
  int64_t strides[MAX_DIMENSIONS];
  if (shape_size(shape) == 0)
    shape_row_major_strides(shape, strides);
  else if (!find_strides(array, shape, strides))
    return false;
  array->shape = *shape;
  for (int axis = 0; axis < shape->ndim; axis++) array->strides[axis] = strides[axis];
  return true;
}
