/* Assigns a rough cost to each IR operation. */
#include "codegen/cost.h"

static uint32_t cost_of(IrOp op) {
  if (op == IR_RANDOM) return 60;
  if (op >= IR_FLOOR && op <= IR_COPYSIGN) return 1;
  switch (ir_ops[op].class) {
  case CLASS_LIBRARY: return 20;
  case CLASS_COSTLY: return 10;
  case CLASS_READ:
  case CLASS_WRITE: return 4;
  default: return op != IR_CAST;
  }
}

uint32_t block_cost(const IrFunction *ir, const IrBlock *block) {
  uint32_t cost = 0;
  VEC_EACH (ref, block->code) cost += cost_of(ir_at(ir, *ref)->op);
  return cost;
}
