/* Where each point of an index space finds its element: at
 *
 *   offset + the sum over the axes of  i * stride + (i >= split ? jump : 0)
 *
 * The jump, on the axes that wrap, expresses a roll and any slice of one. */
#ifndef GPUFUNC_ARRAY_ACCESS_H
#define GPUFUNC_ARRAY_ACCESS_H

#include "array/array.h"

typedef struct {
  int64_t stride, split, jump; /* all 0 on an axis of extent 1; split and jump 0 unless it wraps */
} AccessAxis;

typedef struct {
  int64_t offset;
  AccessAxis axes[MAX_DIMENSIONS];
} Access;

void access_of_array(Access *access, const Array *array, const Shape *space); /* broadcasts */
void access_row_major(Access *access, const Shape *space);
void access_of_coordinate(Access *access, const Shape *space, int axis);

/* Moves the elements `shift` places up an axis that does not wrap yet. */
void access_roll(Access *access, const Shape *space, int axis, int64_t shift);

bool access_equal(const Access *a, const Access *b, const Shape *space);
bool access_is_row_major(const Access *access, const Shape *space); /* whatever its offset */

/* Whether a whole axis of the space finds the same element. */
bool access_repeats(const Access *access, const Shape *space);

/* Whether it is sure to reach every element of a buffer that has `count`. */
bool access_covers(const Access *access, const Shape *space, int64_t count);

/* From the lowest element that it reaches to the highest. */
Span access_span(const Access *access, const Shape *space);

/* `outer` leads from `space` to row-major positions in `middle`, and `inner` from `middle` onward.
 * Finds the access that does both, if there is one. */
bool access_compose(Access *result, const Access *outer, const Shape *space, const Access *inner,
                    const Shape *middle);

#endif
