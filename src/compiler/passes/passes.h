/* The optimisation passes. Each works on the blocks that are reachable from `entry`. Until
 * ir_compact runs, a jump may pass 0 for a parameter that is undefined on that edge. */
#ifndef GPUFUNC_COMPILER_PASSES_PASSES_H
#define GPUFUNC_COMPILER_PASSES_PASSES_H

#include "compiler/ir/program.h"
#include "compiler/passes/graph.h"

typedef VEC(uint32_t) Numbers;

/* These three return whether they changed anything. */
bool pass_share_values(IrFunction *ir, uint32_t entry); /* constant folding and value numbering */
bool pass_remove_dead(IrFunction *ir, uint32_t entry);
bool pass_flatten(IrFunction *ir, uint32_t entry); /* small branches become selects */

/* Repeats the three passes above until nothing changes, or for a fixed number of rounds. */
void ir_clean_up(IrFunction *ir, uint32_t entry);

void pass_narrow(IrFunction *ir, uint32_t entry);  /* i64 to i32, where ranges allow */
void pass_coarsen(IrFunction *ir, uint32_t entry); /* marks calls as IR_COARSE */
void pass_share_locals(IrFunction *ir, uint32_t entry);

/* Replaces the locals of one entry, from `first_local` on, by SSA values. */
void pass_promote_locals(IrFunction *ir, uint32_t entry, uint32_t first_local);

/* Turns a multiply and an add into IR_FMA, in f32 and perhaps in f64. */
void pass_contract(IrFunction *ir, uint32_t entry, bool includes_f64);

/* Runs the four passes above. The code must have been through ir_clean_up. */
void ir_optimise(IrFunction *ir, uint32_t entry, MathMode math);

/* A function in canonical form: everything is numbered in order of first use, so equal code
 * compares equal. Each list maps new numbers to old ones. */
typedef struct {
  IrFunction ir;
  IrRefs params; /* the uniform values that became parameters */
  Numbers arrays, failures;
} Compact;

Compact ir_compact(const IrFunction *ir, uint32_t entry);
bool compact_equal(const Compact *a, const Compact *b);

/* Whether the threads of a block certainly reach the same barriers in the same order. The function
 * must be compact. */
bool barriers_are_uniform(const IrFunction *ir);

/* Makes a deep copy, with the same numbering. */
IrFunction ir_copy(Arena *arena, const IrFunction *ir);

/* Returns the exit's operands, as a view through which they can be changed. */
static inline IrRefs ir_exit_uses(IrExit *exit) {
  return exit->kind == EXIT_BRANCH ? (IrRefs){&exit->condition, 1, 1} : exit->args;
}

#endif
