/* Bounds on how often a program's loops repeat, and on the work that follows from that. */
#ifndef GPUFUNC_CODEGEN_TRIPS_H
#define GPUFUNC_CODEGEN_TRIPS_H

#include "codegen/loops.h"
#include "compiler/ir/program.h"
#include "compiler/passes/graph.h"

enum { BOUND_TERMS = 4, MAX_BOUNDING_PARAMS = 8 };

/* A polynomial in the largest magnitude of the parameters that end loops. The constant term comes
 * first, and is infinite if no bound is known. */
typedef struct {
  double terms[BOUND_TERMS];
} Bound;

/* The most that one element can cost, in additions. */
typedef struct {
  Bound bound;
  uint32_t params[MAX_BOUNDING_PARAMS], param_count;
} Work;

typedef struct {
  Blocks blocks;  /* in order, without those of inner loops */
  bool has_inner; /* also set if the loop has a second way in, since `blocks` may then lack some */
  uint32_t cost;  /* of `blocks` */
  uint32_t least_cost; /* of those that every trip runs */
  Bound trips, work;   /* the work includes that of inner loops */
  /* If `trips` is unknown, these still describe a counter that ends the loop, or are 0. */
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

/* The bound if it depends on no parameter, and otherwise infinity. */
double bound_if_constant(Bound bound);

#endif
