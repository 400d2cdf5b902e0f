/* Computes in 32 bits wherever ranges prove that the arguments and the result fit. The original i64
 * value becomes a conversion of the new i32 value, so its users need not change. */
#include "compiler/passes/passes.h"

static bool fits(const IrFunction *ir, IrRef ref) {
  return ir_at(ir, ref)->type == TYPE_I64 && ir_within(ir, ref, INT32_MIN + 1, INT32_MAX);
}

static void widen_into(IrFunction *ir, IrRef ref, IrRef narrow) {
  IrValue *value = ir_at(ir, ref);
  if (!ir_at(ir, narrow)->uniform) ir_at(ir, narrow)->range = value->range;
  IrOp op = value->type == ir_at(ir, narrow)->type ? IR_COPY : IR_CONVERT;
  *value = (IrValue){.op = op, .type = value->type, .args = {narrow}, .range = value->range};
}

static bool can_narrow(const IrFunction *ir, IrRef ref) {
  const IrValue *value = ir_at(ir, ref);
  IrRef a = value->args[0], b = value->args[1];
  switch (value->op) {
  case IR_ADD:
  case IR_SUB:
  case IR_MUL:
  case IR_AND:
  case IR_OR:
  case IR_XOR:
  case IR_MINIMUM:
  case IR_MAXIMUM:
  case IR_IDIV:
  case IR_MOD:
  case IR_UDIV:
  case IR_UMOD: return fits(ir, ref) && fits(ir, a) && fits(ir, b);
  case IR_EQ:
  case IR_LT:
  case IR_LE:
  case IR_ULT: return fits(ir, a) && fits(ir, b);
  case IR_SELECT: return fits(ir, ref) && fits(ir, b) && fits(ir, value->args[2]);
  case IR_NEG:
  case IR_ABS: return fits(ir, ref) && fits(ir, a);
  case IR_CONVERT: return ir_is_float(value->type) && fits(ir, a);
  default: return false;
  }
}

static void narrow_value(IrFunction *ir, IrRef ref) {
  IrValue value = *ir_at(ir, ref);
  for (int i = value.op == IR_SELECT; i < ir_ops[value.op].arity; i++)
    value.args[i] = ir_convert(ir, TYPE_I32, value.args[i]);
  if (value.type == TYPE_I64) value.type = TYPE_I32;
  widen_into(ir, ref, ir_emit(ir, value));
}

static void narrow_block(IrFunction *ir, uint32_t id) {
  IrBlock *block = &ir->blocks.items[id];
  IrRefs code = block->code, params = block->params;
  block->code = block->params = (IrRefs){0};
  ir->current = id;
  VEC_EACH (phi, params) {
    if (fits(ir, *phi)) {
      widen_into(ir, *phi, ir_new_phi(ir, id, TYPE_I32));
      VEC_PUSH(ir->arena, block->code, *phi);
    } else {
      VEC_PUSH(ir->arena, block->params, *phi);
    }
  }
  VEC_EACH (ref, code) {
    if (can_narrow(ir, *ref)) narrow_value(ir, *ref);
    VEC_PUSH(ir->arena, block->code, *ref);
  }
}

void pass_narrow(IrFunction *ir, uint32_t entry) {
  Graph graph = graph_of(ir, entry);
  VEC_EACH (id, graph.order) narrow_block(ir, *id);
  VEC_EACH (id, graph.order) {
    IrExit *exit = &ir->blocks.items[*id].exit;
    ir->current = *id;
    for (uint32_t i = 0; exit->kind == EXIT_JUMP && i < exit->args.count; i++) {
      IrType type = ir_at(ir, ir->blocks.items[exit->targets[0]].params.items[i])->type;
      if (exit->args.items[i]) exit->args.items[i] = ir_convert(ir, type, exit->args.items[i]);
    }
  }
}
