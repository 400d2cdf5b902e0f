/* An Access maps each point of an index space to the element at
 *
 *   offset + the sum over the axes of  i * stride + (i >= split ? jump : 0)
 *
 * `jump` is nonzero on an axis that wraps around, which expresses a roll and any slice of one. */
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

/* Rolls the elements by `shift` places towards higher indices. The axis must not wrap already. */
void access_roll(Access *access, const Shape *space, int axis, int64_t shift);

bool access_equal(const Access *a, const Access *b, const Shape *space);
bool access_is_row_major(const Access *access, const Shape *space); /* whatever its offset */

/* Whether all indices along some axis map to the same element, as in a broadcast. */
bool access_repeats(const Access *access, const Shape *space);

/* Whether the access certainly reaches every element of a buffer of `count` elements. */
bool access_covers(const Access *access, const Shape *space, int64_t count);

/* Returns the range from the lowest offset that the access reaches to the highest. */
Span access_span(const Access *access, const Shape *space);

/* `outer` maps `space` to row-major positions in `middle`, and `inner` maps `middle` to offsets.
 * This finds their composition, and fails if no single Access expresses it. */
bool access_compose(Access *result, const Access *outer, const Shape *space, const Access *inner,
                    const Shape *middle);

#endif
