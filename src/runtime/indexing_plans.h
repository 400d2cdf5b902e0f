/* Plans for a map with blocks, where the programs index arrays for themselves. Each returns false,
 * and changes nothing, if it does not apply. */
#ifndef GPUFUNC_RUNTIME_INDEXING_PLANS_H
#define GPUFUNC_RUNTIME_INDEXING_PLANS_H

#include "codegen/map.h"
#include "runtime/launch.h"

/* For loops that run in strips: see codegen/strip.h. */
bool plan_strips(Fusion *fusion, ProgramFacts facts, MapPlan *plan, Dispatch *dispatch);

/* For a kernel without branches: see codegen/map_lockstep.c. */
bool plan_lockstep(Fusion *fusion, ProgramFacts facts, MapPlan *plan, Dispatch *dispatch);

#endif
