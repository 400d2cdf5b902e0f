/* The order of the passes. */
#include "compiler/passes/passes.h"

enum { MOST_ROUNDS = 8 };

static void clean_up(IrFunction *ir, uint32_t entry) {
  pass_remove_dead(ir, entry);
  for (int round = 0; round < MOST_ROUNDS; round++) {
    bool changed = pass_flatten(ir, entry);
    changed |= pass_share_values(ir, entry);
    changed |= pass_remove_dead(ir, entry);
    if (!changed) return;
  }
}

void ir_optimise(IrFunction *ir, uint32_t entry, MathMode math) {
  clean_up(ir, entry);
  pass_narrow(ir, entry);
  if (math != MATH_EXACT) pass_contract(ir, entry);
  if (math == MATH_DEFAULT) pass_coarsen(ir, entry);
  clean_up(ir, entry);
  pass_share_locals(ir, entry);
}
