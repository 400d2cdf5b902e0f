#include "compiler/gradient/control.h"

uint32_t branch_off(IrFunction *ir, IrRef condition) {
  uint32_t yes = ir_new_block(ir), no = ir_new_block(ir), after = ir_new_block(ir);
  ir_branch(ir, condition, yes, no);
  ir->current = no;
  ir_jump(ir, after, NULL, 0);
  ir->current = yes;
  return after;
}

void emit_switch(IrFunction *ir, IrRef number, Choices choices) {
  for (uint32_t i = 0; i + 1 < choices.count; i++) {
    IrRef wanted = ir_const(ir, TYPE_I32, (Scalar){.i = choices.items[i].number});
    uint32_t other = branch_off(ir, ir_binary(ir, IR_EQ, number, wanted));
    ir_jump(ir, choices.items[i].block, NULL, 0);
    ir->current = other;
  }
  ir_jump(ir, choices.items[choices.count - 1].block, NULL, 0);
}

CountedLoop loop_open(IrFunction *ir, uint32_t count) {
  IrRef first = ir_int(ir, 0);
  if (count == 1) return (CountedLoop){first, 0, count};
  uint32_t header = ir_new_block(ir);
  ir_jump(ir, header, &first, 1);
  ir->current = header;
  return (CountedLoop){ir_new_phi(ir, header, TYPE_I64), header, count};
}

void loop_close(IrFunction *ir, CountedLoop loop) {
  if (loop.count == 1) return;
  IrRef next = ir_binary(ir, IR_ADD, loop.index, ir_int(ir, 1));
  uint32_t after = branch_off(ir, ir_binary(ir, IR_LT, next, ir_int(ir, loop.count)));
  ir_jump(ir, loop.header, &next, 1);
  ir->current = after;
}

void local_clear(IrFunction *ir, uint32_t local) {
  CountedLoop loop = loop_open(ir, ir->locals.items[local].length);
  ir_store_local(ir, local, loop.index, ir_const(ir, ir->locals.items[local].type, (Scalar){0}));
  loop_close(ir, loop);
}
