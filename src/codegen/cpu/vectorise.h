/* Decides whether a C compiler can vectorise a program across elements, and in which form. */
#ifndef GPUFUNC_CODEGEN_CPU_VECTORISE_H
#define GPUFUNC_CODEGEN_CPU_VECTORISE_H

#include "compiler/ir/program.h"

/* Whether `op` calls the math library. The excluded functions compile to single instructions. */
static inline bool is_library_call(IrOp op) {
  return ir_ops[op].class == CLASS_LIBRARY && !(op >= IR_FLOOR && op <= IR_SQRT);
}

/* Whether a branch leads to a library call or to a failure; see masks.h. */
bool program_needs_masks(const Program *program);

/* Whether a program without loops can be vectorised, with masks if it needs them. */
bool program_vectorises(const Program *program);

/* Whether a program with loops can be printed for a batch; see lanes.h. */
bool program_suits_lanes(Arena *arena, const Program *program);

#endif
