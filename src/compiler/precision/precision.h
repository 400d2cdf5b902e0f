/* The evaluator computes every float in f64, as Lua does. In a call on f32 arrays, the operations
 * that depend on an f32 value are then lowered to f32, unless the code has a hazard: a pattern that
 * would lose too much accuracy in f32.
 *
 *   flow.c     finds the values that depend on f32 values, and bounds the others
 *   roles.c    finds how each uniform number is combined with f32 values
 *   hazards.c  decides which magnitudes are hazards in each role
 *   lower.c    changes the types */
#ifndef GPUFUNC_COMPILER_PRECISION_PRECISION_H
#define GPUFUNC_COMPILER_PRECISION_PRECISION_H

#include "compiler/passes/graph.h"
#include "compiler/precision/hazards.h"

enum {
  FROM_F32 = 1,          /* a float that depends on an f32 value, or a comparison of one */
  FROM_LONG_INTEGER = 2, /* it depends on an integer element of more than 16 bits */
  IS_COMPUTED = 4,       /* it varies by element, and is not just a choice among uniforms */
  IS_INEXACT = 8,        /* f32 may not hold it exactly */
  IS_DIFFERENCE = 16,    /* a difference of f32 values, which may be mostly rounding error */
  /* FROM_F32, but downstream of a term too large for f32 */
  IS_KEPT_IN_F64 = 32,
};

/* The data-flow graph has a node for each value, followed by one for each local and each array. */
typedef struct {
  IrRefs sources; /* the nodes that it is computed from */
  bool is_choice; /* it passes on one of its sources, up to sign: a select, phi or load */
  uint8_t traits;
  IrType type;
  double magnitude; /* an estimated upper bound, which assumes that f32 values are about 1 */
} FlowNode;

typedef struct {
  IrFunction *ir;
  Graph graph;
  FlowNode *nodes;
  IrRefs order; /* the nodes that have sources, in the order of the code */
  uint32_t first_local, first_array, count;
} Flow;

/* tables[i] lists the uniforms that the program's array i holds, and is empty for a captured array.
 * If `is_forced` is set, every float that is not uniform counts as an f32 value. */
Flow flow_of(IrFunction *ir, uint32_t entry, const IrRefs *tables, uint32_t table_count,
             bool is_forced);

/* Whether `source` is an f64 value so large that, if `user` were computed in f32, its own low
 * digits or those of the f32 operand would be lost. */
bool flow_is_too_large(const Flow *flow, IrRef user, IrRef source);

/* Gives IR_NONE for a local, an array or a uniform. The host computes a uniform, so its node has no
 * sources, whatever its operation. */
static inline IrOp flow_op(const Flow *flow, IrRef node) {
  if (node >= flow->first_local || ir_at(flow->ir, node)->uniform) return IR_NONE;
  return ir_at(flow->ir, node)->op;
}

static inline bool flow_has(const Flow *flow, IrRef node, unsigned traits) {
  return flow->nodes[node].traits & traits;
}

Hazards find_hazards(const Flow *flow);
void lower_to_f32(const Flow *flow);

#endif
