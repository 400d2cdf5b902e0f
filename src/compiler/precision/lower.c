/* Lowers f64 operations to f32: those that depend on an f32 value, and those that give the same
 * bits in either type. The second kind keeps f64 out of code such as (x > 0 and 0.1 or 0.2) * x. */
#include "compiler/precision/precision.h"

typedef struct {
  const Flow *flow;
  bool *is_wanted_in_f64; /* by node */
} Lowering;

static bool has_exact_sources(const Flow *flow, IrRef ref) {
  VEC_EACH (source, flow->nodes[ref].sources)
    if (flow_has(flow, *source, IS_INEXACT)) return false;
  return true;
}

/* On f32 operands, computing these in f64 and rounding to f32 equals computing them in f32. */
static bool is_correctly_rounded(IrOp op) {
  return op == IR_ADD || op == IR_SUB || op == IR_MUL || op == IR_DIV || op == IR_SQRT;
}

/* Whether the node is computed in f32. For a comparison, whether its operands are. */
static bool is_lowered(const Lowering *lowering, IrRef ref) {
  const Flow *flow = lowering->flow;
  const FlowNode *node = &flow->nodes[ref];
  IrOp op = flow_op(flow, ref);
  if (ir_ops[op].class == CLASS_COMPARE && !(node->traits & FROM_F32))
    return has_exact_sources(flow, ref);
  if (node->traits & FROM_F32)
    return !(node->traits & IS_KEPT_IN_F64) && (node->is_choice || ir_is_pure(op)) && op != IR_CAST;
  if (node->type != TYPE_F64) return false;
  if (node->is_choice) return !lowering->is_wanted_in_f64[ref] || !(node->traits & IS_INEXACT);
  return !lowering->is_wanted_in_f64[ref] && is_correctly_rounded(op) &&
         has_exact_sources(flow, ref);
}

static void find_f64_uses(Lowering *lowering) {
  const Flow *flow = lowering->flow;
  const IrFunction *ir = flow->ir;
  bool *is_wanted = lowering->is_wanted_in_f64;
  VEC_EACH (id, flow->graph.order) {
    const IrBlock *block = &ir->blocks.items[*id];
    if (block->exit.kind == EXIT_RETURN)
      VEC_EACH (ref, block->exit.args) is_wanted[*ref] = true;
    VEC_EACH (ref, block->code) {
      const IrValue *value = ir_at(ir, *ref);
      if (ir_ops[value->op].class == CLASS_WRITE && value->op != IR_LOCAL_STORE)
        is_wanted[value->args[1]] = is_wanted[value->args[2]] = true;
    }
  }
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t i = flow->order.count; i-- > 0;) {
      IrRef ref = flow->order.items[i];
      if (flow->nodes[ref].type == TYPE_VOID || is_lowered(lowering, ref)) continue;
      VEC_EACH (source, flow->nodes[ref].sources) {
        changed |= !is_wanted[*source];
        is_wanted[*source] = true;
      }
    }
  }
}

static void change_type(const Lowering *lowering, IrRef ref) {
  const Flow *flow = lowering->flow;
  const FlowNode *node = &flow->nodes[ref];
  IrOp op = flow_op(flow, ref);
  bool is_load = node->is_choice && (op == IR_LOCAL_LOAD || op == IR_ARRAY_LOAD);
  if (node->type != TYPE_F64 || !is_lowered(lowering, is_load ? node->sources.items[0] : ref))
    return;
  if (ref < flow->first_local)
    ir_at(flow->ir, ref)->type = TYPE_F32;
  else if (ref < flow->first_array)
    flow->ir->locals.items[ref - flow->first_local].type = TYPE_F32;
}

/* Returns the type that the lowered operation `ref` needs for `arg`, which was f64. */
static IrType operand_type(const Lowering *lowering, IrRef ref, IrRef arg) {
  const IrFunction *ir = lowering->flow->ir;
  const IrValue *value = ir_at(ir, ref);
  if (value->op == IR_CONVERT || value->op == IR_CAST) return ir_at(ir, arg)->type;
  if (value->op == IR_LOCAL_STORE) return ir->locals.items[value->imm.i].type;
  if (ir_ops[value->op].class == CLASS_WRITE) return TYPE_F64;
  if (ir_ops[value->op].class != CLASS_COMPARE) return value->type;
  return is_lowered(lowering, ref) ? TYPE_F32 : TYPE_F64;
}

static void convert_arguments(IrFunction *ir, IrRef ref, void *context) {
  const Lowering *lowering = context;
  IrValue value = *ir_at(ir, ref);
  for (int i = 0; i < ir_ops[value.op].arity; i++)
    if (lowering->flow->nodes[value.args[i]].type == TYPE_F64)
      value.args[i] = ir_convert(ir, operand_type(lowering, ref, value.args[i]), value.args[i]);
  if (value.op == IR_COPY) value.imm.i = 0; /* IR_WHOLE has done its work */
  if (value.op == IR_CONVERT && ir_at(ir, value.args[0])->type == value.type) value.op = IR_COPY;
  *ir_at(ir, ref) = value;
}

static void convert_exit(const Flow *flow, uint32_t block) {
  IrFunction *ir = flow->ir;
  IrExit exit = ir->blocks.items[block].exit;
  ir->current = block;
  for (uint32_t i = 0; i < exit.args.count; i++) {
    if (flow->nodes[exit.args.items[i]].type != TYPE_F64) continue;
    IrType type = exit.kind == EXIT_RETURN
                      ? TYPE_F64
                      : ir_at(ir, ir->blocks.items[exit.targets[0]].params.items[i])->type;
    exit.args.items[i] = ir_convert(ir, type, exit.args.items[i]);
  }
}

void lower_to_f32(const Flow *flow) {
  Lowering lowering = {flow, ARENA_NEW(flow->ir->arena, bool, flow->count)};
  find_f64_uses(&lowering);
  VEC_EACH (ref, flow->order) change_type(&lowering, *ref);
  graph_rewrite(flow->ir, &flow->graph, convert_arguments, &lowering);
  VEC_EACH (block, flow->graph.order) convert_exit(flow, *block);
}
