/* A forward data-flow analysis of each value's traits and magnitude. Traits are only added and
 * magnitudes only grow, so repeated sweeps reach a fixed point. */
#include "compiler/precision/precision.h"

#include <math.h>

enum { SWEEPS_BEFORE_WIDENING = 2, LONGEST_SHORT_INTEGER = 1 << 16, F32_INTEGERS = 1 << 24 };

static void add_source(Flow *flow, IrRef node, IrRef source) {
  if (source) VEC_PUSH(flow->ir->arena, flow->nodes[node].sources, source);
}

static bool passes_on_magnitude(const IrFunction *ir, const IrValue *value) {
  switch (value->op) {
  case IR_COPY:
  case IR_SELECT:
  case IR_NEG:
  case IR_ABS:
  case IR_MINIMUM:
  case IR_MAXIMUM: return true;
  case IR_CONVERT: return ir_is_float(value->type) || !ir_is_float(ir_at(ir, value->args[0])->type);
  case IR_AND:
  case IR_OR:
  case IR_NOT: return value->type == TYPE_BOOL;
  default: return false;
  }
}

static void link_value(Flow *flow, IrRef ref) {
  const IrValue *value = ir_at(flow->ir, ref);
  FlowNode *node = &flow->nodes[ref];
  if (value->op == IR_LOCAL_STORE)
    add_source(flow, flow->first_local + value->imm.i, value->args[1]);
  if (value->op == IR_LOCAL_LOAD || value->op == IR_ARRAY_LOAD) {
    IrRef memory =
        (value->op == IR_LOCAL_LOAD ? flow->first_local : flow->first_array) + value->imm.i;
    node->is_choice = flow->nodes[memory].is_choice;
    if (node->is_choice) add_source(flow, ref, memory);
    flow->nodes[memory].type = value->type;
  } else if (ir_is_pure(value->op)) {
    node->is_choice = passes_on_magnitude(flow->ir, value);
    for (int i = value->op == IR_SELECT; i < ir_ops[value->op].arity; i++)
      add_source(flow, ref, value->args[i]);
  }
  VEC_PUSH(flow->ir->arena, flow->order, ref);
}

static void link_block(Flow *flow, const IrBlock *block) {
  VEC_EACH (phi, block->params) {
    flow->nodes[*phi].is_choice = true;
    VEC_PUSH(flow->ir->arena, flow->order, *phi);
  }
  VEC_EACH (ref, block->code) link_value(flow, *ref);
  for (uint32_t i = 0; block->exit.kind == EXIT_JUMP && i < block->exit.args.count; i++)
    add_source(flow, flow->ir->blocks.items[block->exit.targets[0]].params.items[i],
               block->exit.args.items[i]);
}

static double magnitude_of_range(const IrValue *value) {
  return fmax(fabs((double)value->range.low), fabs((double)value->range.high));
}

/* Sets the traits and the magnitude that a value has regardless of its sources. */
static void start_value(Flow *flow, IrRef ref, bool is_forced) {
  const IrValue *value = ir_at(flow->ir, ref);
  FlowNode *node = &flow->nodes[ref];
  bool is_float = ir_is_float(value->type), is_known = value->op == IR_CONST;
  node->type = value->type;
  if (!value->uniform && !node->is_choice) node->traits |= IS_COMPUTED;
  if (!value->uniform && (value->type == TYPE_F32 || (is_float && is_forced)))
    node->traits |= FROM_F32;
  if (is_float && !node->is_choice &&
      !(is_known && (isnan(value->imm.f) || value->imm.f == (float)value->imm.f)))
    node->traits |= IS_INEXACT;
  if (node->sources.count > 0 || node->is_choice) return;
  node->magnitude = !is_float  ? magnitude_of_range(value)
                    : is_known ? fabs(value->imm.f)
                               : INFINITY;
  if (is_float && is_known && !isfinite(node->magnitude)) node->magnitude = 0; /* exact in f32 */
  if (!is_float && !value->uniform && value->op != IR_INDEX &&
      node->magnitude > LONGEST_SHORT_INTEGER)
    node->traits |= FROM_LONG_INTEGER;
}

static bool keeps_a_difference(IrOp op, uint32_t argument) {
  return op == IR_ADD || op == IR_MUL || op == IR_SQRT || op == IR_HYPOT ||
         (op == IR_DIV && argument == 0);
}

static unsigned traits_from(const Flow *flow, IrRef ref, uint32_t argument) {
  const FlowNode *node = &flow->nodes[ref], *source = &flow->nodes[node->sources.items[argument]];
  IrOp op = flow_op(flow, ref);
  if (source->type == TYPE_BOOL) return 0;
  unsigned passed = FROM_LONG_INTEGER;
  if (ir_is_float(node->type) || ir_ops[op].class == CLASS_COMPARE) passed |= FROM_F32;
  if (op == IR_COPY && ir_at(flow->ir, ref)->imm.i == IR_WHOLE) passed = FROM_LONG_INTEGER;
  if (node->is_choice) passed |= IS_COMPUTED | IS_INEXACT;
  if (node->is_choice || keeps_a_difference(op, argument)) passed |= IS_DIFFERENCE;
  unsigned traits = source->traits & passed;
  if (op == IR_SUB && traits & FROM_F32) traits |= IS_DIFFERENCE;
  if (op == IR_CONVERT && ir_is_integer(source->type) &&
      !ir_within(flow->ir, node->sources.items[0], -F32_INTEGERS, F32_INTEGERS))
    traits |= IS_INEXACT;
  return traits;
}

static void spread_traits(Flow *flow) {
  for (bool changed = true; changed;) {
    changed = false;
    VEC_EACH (ref, flow->order) {
      FlowNode *node = &flow->nodes[*ref];
      unsigned before = node->traits;
      for (uint32_t i = 0; i < node->sources.count; i++) node->traits |= traits_from(flow, *ref, i);
      changed |= node->traits != before;
    }
  }
}

static double magnitude_of(const Flow *flow, IrRef ref) {
  return (flow->nodes[ref].traits & (FROM_F32 | IS_KEPT_IN_F64)) == FROM_F32
             ? 1
             : flow->nodes[ref].magnitude;
}

static double magnitude_of_quotient(const Flow *flow, double dividend, IrRef divisor) {
  const IrValue *value = ir_at(flow->ir, divisor);
  if (value->op == IR_CONST) return dividend / flow->nodes[divisor].magnitude;
  bool is_whole = !ir_is_float(value->type) ||
                  (value->op == IR_CONVERT && !ir_is_float(ir_at(flow->ir, value->args[0])->type));
  return is_whole ? dividend : INFINITY;
}

static double estimate_magnitude(const Flow *flow, IrRef ref) {
  IrRefs sources = flow->nodes[ref].sources;
  double largest = 0;
  VEC_EACH (source, sources) largest = fmax(largest, magnitude_of(flow, *source));
  if (flow->nodes[ref].is_choice) return largest;
  double a = magnitude_of(flow, sources.items[0]),
         b = magnitude_of(flow, sources.items[sources.count - 1]);
  switch (flow_op(flow, ref)) {
  case IR_ADD:
  case IR_SUB: return a + b;
  case IR_MUL: return a == 0 || b == 0 ? 0 : a * b;
  case IR_DIV:
  case IR_IDIV: return magnitude_of_quotient(flow, a, sources.items[1]);
  case IR_MOD: return b;
  case IR_FMOD: return fmin(a, b);
  case IR_SQRT: return sqrt(a);
  case IR_SAR:
  case IR_CONVERT:
  case IR_COPYSIGN:
  case IR_FLOOR:
  case IR_CEIL:
  case IR_TRUNC:
  case IR_RINT: return a;
  case IR_SIN:
  case IR_COS:
  case IR_ASIN:
  case IR_ACOS:
  case IR_ATAN:
  case IR_ATAN2:
  case IR_TANH:
  case IR_SECH_SQUARED:
  case IR_ERF:
  case IR_ERFC:
  case IR_LOG:
  case IR_LOG2:
  case IR_LOG10:
  case IR_LOG1P: return 4;
  default: return INFINITY;
  }
}

bool flow_is_too_large(const Flow *flow, IrRef user, IrRef source) {
  const FlowNode *node = &flow->nodes[source];
  IrOp op = flow_op(flow, user);
  bool is_sum = op == IR_ADD || op == IR_SUB || op == IR_MOD || op == IR_FMOD || op == IR_IDIV;
  return node->type == TYPE_F64 && (node->traits & (FROM_F32 | IS_COMPUTED)) == IS_COMPUTED &&
         node->magnitude >
             (is_sum || flow->nodes[user].is_choice ? LARGEST_OFFSET : (double)INT64_MAX);
}

static bool update_magnitude(Flow *flow, IrRef ref, bool widens) {
  FlowNode *node = &flow->nodes[ref];
  FlowNode before = *node;
  if (node->traits & FROM_F32 && node->type != TYPE_F32)
    VEC_EACH (source, node->sources)
      if ((flow->nodes[*source].type == TYPE_F64 && flow_has(flow, *source, IS_KEPT_IN_F64)) ||
          flow_is_too_large(flow, ref, *source))
        node->traits |= IS_KEPT_IN_F64;
  double magnitude = estimate_magnitude(flow, ref);
  IrOp op = flow_op(flow, ref);
  if (magnitude > node->magnitude && widens && (op == IR_PHI || op == IR_NONE))
    magnitude = INFINITY;
  if (!ir_is_float(node->type) && op != IR_NONE)
    magnitude = fmin(magnitude, magnitude_of_range(ir_at(flow->ir, ref)));
  node->magnitude = fmax(node->magnitude, magnitude);
  return node->magnitude != before.magnitude || node->traits != before.traits;
}

static void spread_magnitudes(Flow *flow) {
  for (int sweep = 0, changed = true; changed; sweep++) {
    changed = false;
    VEC_EACH (ref, flow->order)
      if (flow->nodes[*ref].sources.count > 0)
        changed |= update_magnitude(flow, *ref, sweep >= SWEEPS_BEFORE_WIDENING);
  }
}

Flow flow_of(IrFunction *ir, uint32_t entry, const IrRefs *tables, uint32_t table_count,
             bool is_forced) {
  Flow flow = {.ir = ir, .graph = graph_of(ir, entry), .first_local = ir->values.count};
  flow.first_array = flow.first_local + ir->locals.count;
  flow.count = flow.first_array + table_count;
  flow.nodes = ARENA_NEW(ir->arena, FlowNode, flow.count);
  for (IrRef ref = flow.first_local; ref < flow.count; ref++) {
    FlowNode *memory = &flow.nodes[ref];
    if (ref >= flow.first_array) memory->sources = tables[ref - flow.first_array];
    memory->is_choice = ref < flow.first_array || memory->sources.count > 0;
    if (memory->is_choice) VEC_PUSH(ir->arena, flow.order, ref);
  }
  VEC_EACH (block, flow.graph.order) link_block(&flow, &ir->blocks.items[*block]);
  for (IrRef ref = 1; ref < flow.first_local; ref++) start_value(&flow, ref, is_forced);
  spread_traits(&flow);
  spread_magnitudes(&flow);
  return flow;
}
