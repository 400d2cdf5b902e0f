/* In 1 + tanh(x) or 1 + erf(x), the addition discards the function's relative accuracy near 0. This
 * pass marks such calls IR_COARSE, so that a device may use a cheaper approximation. */
#include "compiler/passes/passes.h"

#include <math.h>

static bool is_at_least_one(const IrValue *value) {
  return value->op == IR_CONST && fabs(value->imm.f) >= 1;
}

static void coarsen(IrFunction *ir, IrRef ref, void *context) {
  (void)context;
  IrValue sum = *ir_at(ir, ref);
  if ((sum.op != IR_ADD && sum.op != IR_SUB) || sum.type != TYPE_F32) return;
  int side = is_at_least_one(ir_at(ir, sum.args[0]));
  IrValue call = *ir_at(ir, sum.args[side]);
  if ((call.op != IR_TANH && call.op != IR_ERF) || call.uniform ||
      !is_at_least_one(ir_at(ir, sum.args[1 - side])))
    return;
  call.imm.i = IR_COARSE;
  IrRef coarse = ir_emit(ir, call);
  ir_at(ir, ref)->args[side] = coarse;
}

void pass_coarsen(IrFunction *ir, uint32_t entry) {
  Graph graph = graph_of(ir, entry);
  graph_rewrite(ir, &graph, coarsen, NULL);
}
