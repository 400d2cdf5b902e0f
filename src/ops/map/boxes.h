/* The GPU's map for transposed leaves. A block takes a box of the index space, which is long in
 * both the leaves' fastest axes and the results'. It reads the leaves in their own order, passes
 * them through shared memory, and computes in the results' order, so that all accesses coalesce.
 *
 * In either order, a thread's elements are evenly spaced along one axis, the item axis, so each
 * costs few instructions. The threads form a grid, which is the box with that axis shortened. Let
 * q[k] be a thread's number, divided by the product of the grid's k fastest sides. The offset of
 * its first element is then a sum of multiples of the q[k]. The host works out the reciprocals and
 * the factors, so one kernel serves many shapes and orders of the leaves. */
#ifndef GPUFUNC_OPS_MAP_BOXES_H
#define GPUFUNC_OPS_MAP_BOXES_H

#include "ops/map/schedule.h"
#include "runtime/launch/launch.h"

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

/* Returns false, and changes nothing, if the schedule does not suit. */
bool plan_boxes(Fusion *fusion, ProgramFacts facts, MapPlan *plan, Dispatch *dispatch);

SchedulePrinter print_map_boxes;

#endif
