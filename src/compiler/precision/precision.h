/* The evaluator computes every float in f64, as Lua does. In a call on f32 arrays, the operations
 * that depend on an f32 value are then lowered to f32, unless there is a sign that f32 will not do.
 *
 *   flow.c    which values depend on f32 values, and how large the others may be
 *   roles.c   how each uniform number meets them
 *   signs.c   which numbers are signs in those roles
 *   lower.c   the change of types */
#ifndef GPUFUNC_COMPILER_PRECISION_PRECISION_H
#define GPUFUNC_COMPILER_PRECISION_PRECISION_H

#include "compiler/passes/graph.h"
#include "compiler/precision/hazards.h"

enum {
  FROM_F32 = 1,          /* a float that depends on an f32 value, or a comparison of one */
  FROM_LONG_INTEGER = 2, /* it depends on an integer element of more than 16 bits */
  IS_COMPUTED = 4,       /* it is more than a choice among uniform numbers */
  IS_INEXACT = 8,        /* f32 may not hold it exactly */
  IS_DIFFERENCE = 16,    /* of an f32 value, so it may be mostly rounding error */
  IS_KEPT_IN_F64 = 32,   /* FROM_F32, but it comes after a sum that would swallow that value */
};

/* There is a node for each value, and then one for each local and each array. */
typedef struct {
  IrRefs sources; /* the nodes that it is computed from */
  bool is_choice; /* it has the magnitude of one of them */
  uint8_t traits;
  IrType type;
  double magnitude; /* an estimate of its greatest magnitude, which takes an f32 value's as 1 */
} FlowNode;

typedef struct {
  IrFunction *ir;
  Graph graph;
  FlowNode *nodes;
  IrRefs order; /* the nodes that have sources, in the order of the code */
  uint32_t first_local, first_array, count;
} Flow;

/* `tables` has, for each array of the program, the uniform numbers that it holds; none for one of
 * the user's. `is_forced` counts every float that is not uniform as an f32 value. */
Flow flow_of(IrFunction *ir, uint32_t entry, const IrRefs *tables, uint32_t table_count,
             bool is_forced);

/* Whether, as a source of `user`, this node would be lost in f32 or would swallow an f32 value. */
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
