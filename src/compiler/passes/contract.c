/* Fuses a float multiply into the add or subtract that uses it. Only this pass does so, within one
 * function, and devices' compilers may not. So fusing calls into one kernel cannot change a
 * result. */
#include "compiler/passes/passes.h"

#include <stddef.h>

typedef struct {
  uint32_t block, uses;
} Product;

typedef struct {
  Product *products;
  bool includes_f64;
} Contraction;

static bool can_fuse(const IrFunction *ir, const Product *products, IrRef ref) {
  return ir_at(ir, ref)->op == IR_MUL && !ir_at(ir, ref)->uniform &&
         products[ref].block == ir->current && products[ref].uses == 1;
}

/* A product with several uses is not fused, so that every use sees the same rounded value. */
static void contract(IrFunction *ir, IrRef ref, void *context) {
  const Contraction *contraction = context;
  const Product *products = contraction->products;
  IrValue sum = *ir_at(ir, ref);
  if (sum.op != IR_ADD && sum.op != IR_SUB) return;
  if (sum.type != TYPE_F32 && (sum.type != TYPE_F64 || !contraction->includes_f64)) return;
  if (sum.op == IR_ADD && sum.args[0] == sum.args[1]) { /* x * 2 can fuse with a later sum */
    IrRef two = ir_float(ir, sum.type, 2);
    *ir_at(ir, ref) = (IrValue){.op = IR_MUL, .type = sum.type, .args = {sum.args[0], two}};
    return;
  }
  int side = !can_fuse(ir, products, sum.args[0]);
  if (!can_fuse(ir, products, sum.args[side])) return;
  IrValue product = *ir_at(ir, sum.args[side]);
  IrRef factor = product.args[1], addend = sum.args[1 - side];
  if (sum.op == IR_SUB && side == 0) addend = ir_unary(ir, IR_NEG, addend);
  if (sum.op == IR_SUB && side == 1) factor = ir_unary(ir, IR_NEG, factor);
  *ir_at(ir, ref) =
      (IrValue){.op = IR_FMA, .type = sum.type, .args = {product.args[0], factor, addend}};
}

void pass_contract(IrFunction *ir, uint32_t entry, bool includes_f64) {
  Graph graph = graph_of(ir, entry);
  Product *products = ARENA_NEW(ir->arena, Product, ir->values.count);
  VEC_EACH (id, graph.order) {
    IrBlock *block = &ir->blocks.items[*id];
    IrRefs uses = ir_exit_uses(&block->exit);
    VEC_EACH (use, uses) products[*use].uses++;
    VEC_EACH (ref, block->code) {
      products[*ref].block = *id;
      for (size_t i = 0; i < 3; i++) products[ir_at(ir, *ref)->args[i]].uses++;
    }
  }
  graph_rewrite(ir, &graph, contract, &(Contraction){products, includes_f64});
}
