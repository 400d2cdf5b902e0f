/* The GPU's map for transposed leaves. A block takes a box of the index space, which is long in
 * both the leaves' fastest axes and the results'. It reads the leaves in their own order, passes
 * them through shared memory, and computes in the results' order, so that all accesses coalesce.
 *
 * In either order, let q[k] be an element's number in the box, divided by the product of the sides
 * of the k fastest axes. Any offset is then a sum of multiples of the q[k]. The host works out the
 * reciprocals and the factors, so one kernel serves many shapes and orders of the leaves. */
#ifndef GPUFUNC_OPS_MAP_BOXES_H
#define GPUFUNC_OPS_MAP_BOXES_H

#include "ops/map/schedule.h"
#include "runtime/launch/launch.h"

/* The words from BoxForm.word on are the box's volume, its side along each axis of the space, and
 * these lists, which have a word for each axis that it spans. Each operand has a list of factors.
 */
enum { READ_RECIPROCALS, READ_CELLS, WRITE_RECIPROCALS, WRITE_CELLS, OPERAND_FACTORS };

/* A tile has this share more cells than a box has elements, for padding. */
enum { PADDING_SHARE = 8 };

/* Returns false, and changes nothing, if the schedule does not suit. */
bool plan_boxes(Fusion *fusion, ProgramFacts facts, MapPlan *plan, Dispatch *dispatch);

SchedulePrinter print_map_boxes;

#endif
