/* Orders a statement's axes so that its innermost loop walks memory in order, and merges those that
 * every use walks as one. */
#include "programs/plan/plan.h"

#include <stdlib.h>

static bool is_reduced(const Statement *statement, int axis) {
  return statement->reduction.axes >> axis & 1;
}

/* Keeps only the listed axes, in that order. */
static void pick_axes(Statement *statement, const int *axes, int count) {
  Space space = {.bounds.ndim = count};
  unsigned reduced = 0;
  for (int i = 0; i < count; i++) {
    space.bounds.extent[i] = statement->space.bounds.extent[axes[i]];
    space.extents[i] = statement->space.extents[axes[i]];
    reduced |= (unsigned)is_reduced(statement, axes[i]) << i;
  }
  statement->space = space;
  statement->reduction.axes = reduced;
  Use *use;
  for (uint32_t number = 0; (use = use_at(statement, number)); number++) {
    Use picked = {.dtype = use->dtype, .address = use->address, .offset = use->offset};
    for (int i = 0; i < count; i++) {
      picked.strides[i] = use->strides[axes[i]];
      picked.shifts[i] = use->shifts[axes[i]];
    }
    *use = picked;
  }
}

static bool can_merge(const Statement *statement, int outer, int inner) {
  const Space *space = &statement->space;
  if (space->extents[outer] || space->extents[inner] ||
      is_reduced(statement, outer) != is_reduced(statement, inner))
    return false;
  const Use *use;
  for (uint32_t i = 0; (use = use_at(statement, i)); i++)
    if (use->shifts[outer] || use->shifts[inner] ||
        use->strides[outer] != use->strides[inner] * space->bounds.extent[inner])
      return false;
  return true;
}

void merge_axes(Statement *statement) {
  int64_t *extents = statement->space.bounds.extent;
  int axes[MAX_DIMENSIONS], count = 0;
  for (int axis = 0; axis < statement->space.bounds.ndim; axis++) {
    if (extents[axis] == 1 && !statement->space.extents[axis]) continue;
    if (count > 0 && can_merge(statement, axes[count - 1], axis))
      extents[axis] *= extents[axes[--count]];
    axes[count++] = axis;
  }
  pick_axes(statement, axes, count);
}

static double cost_of_walking(const Statement *statement, const Use *use, int axis) {
  enum { SCATTERED = 4, CACHED_ELEMENTS = 4096 };
  if (use->dtype == DTYPE_NONE || llabs(use->strides[axis]) <= 1)
    return use->dtype != DTYPE_NONE && use->strides[axis];
  return use_size(use, &statement->space) <= CACHED_ELEMENTS ? SCATTERED : 2 * SCATTERED;
}

/* Roughly what an element of a reduction costs if this axis is the innermost. Along a reduced axis,
 * the lanes have to be combined. */
static double cost_as_innermost(const Statement *statement, int axis) {
  enum { LOOP_OVERHEAD = 24, WRITE_WEIGHT = 4 };
  const Shape *bounds = &statement->space.bounds;
  double cost =
      LOOP_OVERHEAD * (is_reduced(statement, axis) ? 2.0 : 1.0) / (double)bounds->extent[axis];
  VEC_EACH (read, statement->reads) cost += cost_of_walking(statement, read, axis);
  VEC_EACH (write, statement->writes)
    cost += WRITE_WEIGHT * cost_of_walking(statement, write, axis) *
            (double)use_size(write, &statement->space) / (double)shape_size(bounds);
  return cost;
}

/* Axes go in descending order of this. A map follows the array that it writes. */
static double rank_of(const Statement *statement, int axis) {
  if (statement->kind == STATEMENT_REDUCE)
    return cost_as_innermost(statement, axis) + (is_reduced(statement, axis) ? 0 : 1e6);
  return statement->writes.count ? (double)llabs(statement->writes.items->strides[axis]) : 0;
}

void order_axes(Statement *statement) {
  merge_axes(statement);
  int axes[MAX_DIMENSIONS], count = statement->space.bounds.ndim;
  for (int axis = 0; axis < count; axis++) {
    int place = axis;
    for (; place > 0 && rank_of(statement, axes[place - 1]) < rank_of(statement, axis); place--)
      axes[place] = axes[place - 1];
    axes[place] = axis;
  }
  pick_axes(statement, axes, count);
  merge_axes(statement);
  count = statement->space.bounds.ndim;
  int kept = statement->kept = count - __builtin_popcount(statement->reduction.axes);
  statement->by_columns =
      kept > 0 && (kept >= count || cost_as_innermost(statement, kept - 1) <=
                                        cost_as_innermost(statement, count - 1));
}
