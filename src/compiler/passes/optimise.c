/* The order of the passes. */
#include "compiler/passes/passes.h"

enum { MOST_ROUNDS = 8 };

void ir_clean_up(IrFunction *ir, uint32_t entry) {
  pass_remove_dead(ir, entry);
  for (int round = 0; round < MOST_ROUNDS; round++) {
    bool changed = pass_flatten(ir, entry);
    changed |= pass_share_values(ir, entry);
    changed |= pass_remove_dead(ir, entry);
    if (!changed) return;
  }
}

void ir_optimise(IrFunction *ir, uint32_t entry, MathMode math) {
  pass_narrow(ir, entry);
  if (math != MATH_EXACT) pass_contract(ir, entry, math == MATH_FAST);
  if (math == MATH_DEFAULT) pass_coarsen(ir, entry);
  ir_clean_up(ir, entry);
  pass_share_locals(ir, entry);
}
