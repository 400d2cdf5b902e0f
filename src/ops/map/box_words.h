/* The words that describe a box to its kernel. boxes.h explains the schedule. */
#ifndef GPUFUNC_OPS_MAP_BOX_WORDS_H
#define GPUFUNC_OPS_MAP_BOX_WORDS_H

#include "ops/map/schedule.h"
#include "runtime/launch/walk.h"

enum { READING, WRITING }; /* the two orders */

/* The words from BoxForm.word on are the box's side along each axis of the space, these for each
 * order, and then the lists. A reciprocal is 2^31 over its number, rounded up. */
enum { GRID_THREADS, ITEM_SIDE, ITEM_GAP, ITEM_GAP_RECIPROCAL, GRID_WORDS };

/* A list has a word for each axis that the box spans, and one more. In a list of factors, which the
 * tile has for each order and each operand has for one, that is the step between a thread's
 * elements. */
enum { RECIPROCALS, CELL_FACTORS = RECIPROCALS + 2, OPERAND_FACTORS = CELL_FACTORS + 2 };

/* A tile has this share more cells than a box has elements, for padding. */
enum { PADDING_SHARE = 8 };

/* Axes, from the fastest. */
typedef struct {
  int count, axes[MAX_DIMENSIONS];
} Order;

/* The threads of one order. */
typedef struct {
  Order order; /* of the axes that the box spans */
  int place;   /* of the item axis, in that order */
  uint32_t sides[MAX_DIMENSIONS];
} Grid;

static inline int64_t volume_of(const Fusion *fusion, const uint32_t *sides) {
  int64_t volume = 1;
  for (int axis = 0; axis < fusion->space.ndim; axis++) volume *= sides[axis];
  return volume;
}

static inline int item_axis(const Grid *grid) {
  return grid->order.axes[grid->place];
}

void add_box_words(Fusion *fusion, const Grid grids[2], const Tiling *tiling, BoxForm *box);

#endif
