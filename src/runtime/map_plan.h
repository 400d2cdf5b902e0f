/* Chooses the schedule of a map, from its layouts and its cost. */
#ifndef GPUFUNC_RUNTIME_MAP_PLAN_H
#define GPUFUNC_RUNTIME_MAP_PLAN_H

#include "codegen/map.h"
#include "runtime/launch.h"

/* For a fusion whose results and their places are chosen. The dispatch points to the plan. */
Dispatch map_plan(Fusion *fusion, MapPlan *plan);

#endif
