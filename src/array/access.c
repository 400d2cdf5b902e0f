/* Builds, compares and composes accesses. */
#include "array/access.h"

#include <stdlib.h>
#include <string.h>

void access_of_array(Access *access, const Array *array, const Shape *space) {
  int added = space->ndim - array->shape.ndim;
  access->offset = array->offset;
  for (int axis = 0; axis < space->ndim; axis++) {
    bool moves = axis >= added && array->shape.extent[axis - added] != 1;
    access->axes[axis] = (AccessAxis){.stride = moves ? array->strides[axis - added] : 0};
  }
}

void access_row_major(Access *access, const Shape *space) {
  int64_t stride = 1;
  access->offset = 0;
  for (int axis = space->ndim - 1; axis >= 0; axis--) {
    access->axes[axis] = (AccessAxis){.stride = space->extent[axis] != 1 ? stride : 0};
    stride *= space->extent[axis];
  }
}

void access_of_coordinate(Access *access, const Shape *space, int axis) {
  *access = (Access){0};
  access->axes[axis].stride = space->extent[axis] != 1;
}

void access_roll(Access *access, const Shape *space, int axis, int64_t shift) {
  int64_t extent = space->extent[axis];
  AccessAxis *along = &access->axes[axis];
  if (extent == 0 || along->stride == 0 || shift % extent == 0) return;
  along->split = (shift % extent + extent) % extent;
  along->jump = -extent * along->stride;
  access->offset += (extent - along->split) * along->stride;
}

bool access_equal(const Access *a, const Access *b, const Shape *space) {
  return a->offset == b->offset &&
         memcmp(a->axes, b->axes, (size_t)space->ndim * sizeof(AccessAxis)) == 0;
}

bool access_is_row_major(const Access *access, const Shape *space) {
  int64_t stride = 1;
  for (int axis = space->ndim - 1; axis >= 0; axis--) {
    if (space->extent[axis] == 1) continue;
    if (access->axes[axis].stride != stride || access->axes[axis].jump) return false;
    stride *= space->extent[axis];
  }
  return true;
}

bool access_repeats(const Access *access, const Shape *space) {
  for (int axis = 0; axis < space->ndim; axis++)
    if (space->extent[axis] > 1 && !access->axes[axis].stride && !access->axes[axis].jump)
      return true;
  return false;
}

static bool steps_by(const AccessAxis *along, int64_t extent, int64_t stride) {
  return llabs(along->stride) == stride && (!along->jump || along->jump == -extent * along->stride);
}

bool access_covers(const Access *access, const Shape *space, int64_t count) {
  int64_t covered = 1;
  while (covered < count) {
    int axis = 0;
    while (axis < space->ndim && !steps_by(&access->axes[axis], space->extent[axis], covered))
      axis++;
    if (axis == space->ndim || space->extent[axis] == 1) return false;
    covered *= space->extent[axis];
  }
  return true;
}

/* Drops the axes of extent 1, and joins neighbours that the access steps through evenly. */
static void merge_axes(Access *merged, Shape *shape, const Access *access, const Shape *space) {
  merged->offset = access->offset;
  shape->ndim = 0;
  for (int axis = 0; axis < space->ndim; axis++) {
    AccessAxis along = access->axes[axis];
    int64_t extent = space->extent[axis];
    if (extent == 1) continue;
    const AccessAxis *last = shape->ndim ? &merged->axes[shape->ndim - 1] : NULL;
    if (last && !last->jump && !along.jump && last->stride == along.stride * extent)
      extent *= shape->extent[--shape->ndim];
    shape->extent[shape->ndim] = extent;
    merged->axes[shape->ndim++] = along;
  }
}

static int64_t displacement(const AccessAxis *along, int64_t index) {
  return index * along->stride + (index >= along->split ? along->jump : 0);
}

static int64_t coordinate_at(int64_t position, const Shape *shape, int axis) {
  for (int later = axis + 1; later < shape->ndim; later++) position /= shape->extent[later];
  return position % shape->extent[axis];
}

/* One coordinate of the middle space, as an Access over the outer space, with its bounds.
 * `moving_axes` counts the outer axes on which it depends. */
typedef struct {
  Access access;
  int64_t low, high;
  int moving_axes, last_moving_axis;
} Coordinate;

static void widen_bounds(Coordinate *coordinate, const AccessAxis *along, int64_t extent) {
  int64_t ends[] = {extent - 1, along->jump ? along->split - 1 : 0, along->split};
  int64_t low = 0, high = 0;
  for (size_t i = 0; i < COUNT_OF(ends); i++) {
    int64_t reached = displacement(along, ends[i]);
    if (reached < low) low = reached;
    if (reached > high) high = reached;
  }
  coordinate->low += low;
  coordinate->high += high;
}

Span access_span(const Access *access, const Shape *space) {
  if (shape_size(space) == 0) return (Span){0, 0};
  Coordinate bounds = {.low = access->offset, .high = access->offset};
  for (int axis = 0; axis < space->ndim; axis++)
    widen_bounds(&bounds, &access->axes[axis], space->extent[axis]);
  return (Span){bounds.low, bounds.high + 1};
}

/* Fits the coordinate to a few sample points. If the fit of every coordinate stays within its
 * extent, there is no carry from one coordinate to the next, so the fits are exact. */
static bool find_coordinate(Coordinate *coordinate, const Access *outer, const Shape *space,
                            const Shape *middle, int middle_axis) {
  int64_t start = coordinate_at(outer->offset, middle, middle_axis);
  *coordinate = (Coordinate){.access.offset = start, .low = start, .high = start};
  for (int axis = 0; axis < space->ndim; axis++) {
    const AccessAxis *from = &outer->axes[axis];
    AccessAxis *along = &coordinate->access.axes[axis];
    if (!from->stride && !from->jump) continue;
    int64_t sample = from->split == 1 ? 1 : 0; /* the first step that does not jump, if any */
    if (sample + 1 < space->extent[axis]) {
      int64_t here = outer->offset + displacement(from, sample);
      along->stride = coordinate_at(here + from->stride, middle, middle_axis) -
                      coordinate_at(here, middle, middle_axis);
    }
    if (from->jump) {
      int64_t landing = outer->offset + displacement(from, from->split);
      along->jump =
          coordinate_at(landing, middle, middle_axis) - start - from->split * along->stride;
      along->split = along->jump ? from->split : 0;
    }
    if (!along->stride && !along->jump) continue;
    widen_bounds(coordinate, along, space->extent[axis]);
    coordinate->moving_axes++;
    coordinate->last_moving_axis = axis;
  }
  return coordinate->low >= 0 && coordinate->high < middle->extent[middle_axis];
}

static bool add_jump(AccessAxis *along, int64_t split, int64_t jump) {
  if (jump == 0) return true;
  if (along->jump && along->split != split) return false;
  along->jump += jump;
  along->split = along->jump ? split : 0;
  return true;
}

/* Transfers the inner access's jump to the outer axis that crosses its split. It fails unless there
 * is just one such axis. */
static bool add_inner_jump(Access *result, const Coordinate *coordinate, const AccessAxis *inner) {
  int64_t start = coordinate->access.offset;
  if (start >= inner->split) result->offset += inner->jump;
  if (coordinate->high < inner->split || coordinate->low >= inner->split) return true;
  int axis = coordinate->last_moving_axis;
  int64_t step = coordinate->access.axes[axis].stride;
  if (coordinate->moving_axes != 1 || coordinate->access.axes[axis].jump || !step) return false;
  if (step > 0)
    return add_jump(&result->axes[axis], (inner->split - start + step - 1) / step, inner->jump);
  return add_jump(&result->axes[axis], (start - inner->split) / -step + 1, -inner->jump);
}

bool access_compose(Access *result, const Access *outer, const Shape *space, const Access *inner,
                    const Shape *middle) {
  if (inner->offset == 0 && access_is_row_major(inner, middle)) {
    *result = *outer;
    return true;
  }
  Access merged;
  Shape shape;
  merge_axes(&merged, &shape, inner, middle);
  *result = (Access){.offset = merged.offset};
  for (int middle_axis = 0; middle_axis < shape.ndim; middle_axis++) {
    const AccessAxis *along = &merged.axes[middle_axis];
    Coordinate coordinate;
    if (!find_coordinate(&coordinate, outer, space, &shape, middle_axis)) return false;
    result->offset += coordinate.access.offset * along->stride;
    for (int axis = 0; axis < space->ndim; axis++) {
      const AccessAxis *moved = &coordinate.access.axes[axis];
      result->axes[axis].stride += moved->stride * along->stride;
      if (!add_jump(&result->axes[axis], moved->split, moved->jump * along->stride)) return false;
    }
    if (along->jump && !add_inner_jump(result, &coordinate, along)) return false;
  }
  return true;
}
