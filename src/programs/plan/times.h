/* What team.c and tiles.c assume that the hardware takes, in nanoseconds. */
#ifndef GPUFUNC_PROGRAMS_PLAN_TIMES_H
#define GPUFUNC_PROGRAMS_PLAN_TIMES_H

#include "programs/plan/plan.h"
#include "runtime/launch/sizing.h"

enum { WARP = 32 };
enum { BLOCK_BARRIER = 40, CLUSTER_BARRIER = 450, GRID_BARRIER = 850 };
enum { NEAR_LOAD = 150, FAR_LOAD = 350 }; /* the latency, in one block and in several */

/* What a multiprocessor or a core does in a nanosecond. */
enum { GPU_ADDITIONS = 100, GPU_BYTES = 60, GPU_MEMORY_BYTES = 30, THREADS_STARTED = 4 };
enum { VECTOR_ADDITIONS = 16, SCALAR_ADDITIONS = 3 };

static inline double overhead_of(Team team, int barriers) {
  double barrier = team.blocks == 1  ? BLOCK_BARRIER
                   : team.is_cluster ? CLUSTER_BARRIER
                                     : GRID_BARRIER;
  return barrier * barriers + (double)team.threads / THREADS_STARTED;
}

static inline double latency_of(Team team, const Statement *statement, int64_t each) {
  return (double)divide_up(each, statement->unroll) * (team.blocks == 1 ? NEAR_LOAD : FAR_LOAD);
}

/* Gives a product the tiles that are fastest, and returns their time, or infinity if none suit it.
 */
double spread_tiles(Team team, Statement *statement);

#endif
