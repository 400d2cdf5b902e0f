/* Chooses the schedule of a map, from its layouts and its cost. */
#ifndef GPUFUNC_OPS_MAP_PLAN_H
#define GPUFUNC_OPS_MAP_PLAN_H

#include "ops/map/schedule.h"
#include "runtime/launch/launch.h"

/* The fusion's results and their places must have been added. The returned Dispatch points to
 * `plan`. */
Dispatch map_plan(Fusion *fusion, MapPlan *plan);

#endif
