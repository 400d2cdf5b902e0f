/* Computes upper bounds on the trip counts of a program's loops, and so on its cost. */
#ifndef GPUFUNC_CODEGEN_TRIPS_H
#define GPUFUNC_CODEGEN_TRIPS_H

#include "codegen/loops.h"
#include "compiler/ir/program.h"
#include "compiler/passes/graph.h"

enum { BOUND_TERMS = 4, MAX_BOUNDING_PARAMS = 8 };

/* A polynomial in m, the largest magnitude among the parameters that loop limits depend on.
 * terms[k] is the coefficient of m^k, and terms[0] is infinite if no bound is known. */
typedef struct {
  double terms[BOUND_TERMS];
} Bound;

/* An upper bound on the cost of one element (see cost.h), and the parameters that it depends on. */
typedef struct {
  Bound bound;
  uint32_t params[MAX_BOUNDING_PARAMS], param_count;
} Work;

typedef struct {
  Blocks blocks;  /* in order, without those of inner loops */
  bool has_inner; /* also set for a loop with a second entry, whose `blocks` may be incomplete */
  uint32_t cost;  /* of `blocks` */
  uint32_t least_cost; /* of the blocks that every iteration runs */
  Bound trips, work;   /* `work` is the total cost, with that of inner loops */
  /* The induction variable that ends the loop, the block that tests it, and its step; or all 0.
   * They may be set even if `trips` is unknown. */
  IrRef counter;
  uint32_t exiting_block;
  double step;
} LoopTrips;

typedef struct {
  Loops loops;
  LoopTrips *by_header;
  Work work;
} Trips;

Trips trips_find(Arena *arena, const IrFunction *function);

double work_for(const Work *work, const Scalar *params);

/* Returns the bound's value if it depends on no parameter, and otherwise infinity. */
double bound_if_constant(Bound bound);

#endif
