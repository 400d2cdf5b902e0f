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

/* Returns false, and changes nothing, if the schedule does not suit. */
bool plan_boxes(Fusion *fusion, ProgramFacts facts, MapPlan *plan, Dispatch *dispatch);

SchedulePrinter print_map_boxes;

#endif
