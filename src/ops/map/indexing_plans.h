/* Plans for GPU maps whose programs index arrays themselves. Each returns false, and changes
 * nothing, if it does not apply. */
#ifndef GPUFUNC_OPS_MAP_INDEXING_PLANS_H
#define GPUFUNC_OPS_MAP_INDEXING_PLANS_H

#include "ops/map/schedule.h"
#include "runtime/launch/launch.h"

bool plan_cooperative(Fusion *fusion, MapPlan *plan, Dispatch *dispatch);

/* For a `take` with nothing fused into it: see ops/map/print_gather.c. */
bool is_plain_take(const Fusion *fusion);
bool plan_gather(Fusion *fusion, MapPlan *plan, Dispatch *dispatch);

/* For loops that run in strips: see codegen/gpu/strip.h. */
bool plan_strips(Fusion *fusion, ProgramFacts facts, MapPlan *plan, Dispatch *dispatch);

/* For a kernel without branches: see ops/map/print_lockstep.c. */
bool plan_lockstep(Fusion *fusion, ProgramFacts facts, MapPlan *plan, Dispatch *dispatch);

#endif
