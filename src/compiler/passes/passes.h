/* The passes between the evaluator and a program. Each works on what `entry` reaches. Until
 * ir_compact, a jump may pass 0 for a parameter whose value does not matter on that edge. */
#ifndef GPUFUNC_COMPILER_PASSES_PASSES_H
#define GPUFUNC_COMPILER_PASSES_PASSES_H

#include "compiler/ir/program.h"
#include "compiler/passes/graph.h"

typedef VEC(uint32_t) Numbers;

/* These three tell whether they changed anything. */
bool pass_share_values(IrFunction *ir, uint32_t entry); /* folds again, and merges equal values */
bool pass_remove_dead(IrFunction *ir, uint32_t entry);
bool pass_flatten(IrFunction *ir, uint32_t entry); /* small branches become selects */

/* Repeats those three. */
void ir_clean_up(IrFunction *ir, uint32_t entry);

void pass_narrow(IrFunction *ir, uint32_t entry);  /* i64 to i32, where ranges allow */
void pass_coarsen(IrFunction *ir, uint32_t entry); /* marks calls as IR_COARSE */
void pass_share_locals(IrFunction *ir, uint32_t entry);

/* Turns a multiply and an add into IR_FMA, in f32 and perhaps in f64. */
void pass_contract(IrFunction *ir, uint32_t entry, bool includes_f64);

/* Runs those four, on code that has been cleaned up. */
void ir_optimise(IrFunction *ir, uint32_t entry, MathMode math);

/* A function with everything numbered in the order of first use, so equal code compares equal. The
 * lists give each new number's old one. */
typedef struct {
  IrFunction ir;
  IrRefs params; /* the uniform values that became parameters */
  Numbers arrays, failures;
} Compact;

Compact ir_compact(const IrFunction *ir, uint32_t entry);
bool compact_equal(const Compact *a, const Compact *b);

/* Copies all of a function, as it is. */
IrFunction ir_copy(Arena *arena, const IrFunction *ir);

/* The values that an exit uses, in place. */
static inline IrRefs ir_exit_uses(IrExit *exit) {
  return exit->kind == EXIT_BRANCH ? (IrRefs){&exit->condition, 1, 1} : exit->args;
}

#endif
