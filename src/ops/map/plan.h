/* Chooses the schedule of a map, from its layouts and its cost. */
#ifndef GPUFUNC_OPS_MAP_PLAN_H
#define GPUFUNC_OPS_MAP_PLAN_H

#include "ops/map/schedule.h"
#include "runtime/launch/launch.h"

/* For a fusion whose results and their places are chosen. The dispatch points to the plan. */
Dispatch map_plan(Fusion *fusion, MapPlan *plan);

#endif
