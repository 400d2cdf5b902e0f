/* Decides whether a C compiler can vectorise a program across elements, and in which form. */
#ifndef GPUFUNC_CODEGEN_CPU_VECTORISE_H
#define GPUFUNC_CODEGEN_CPU_VECTORISE_H

#include "compiler/ir/program.h"

/* The others of the library's functions are instructions. */
static inline bool is_library_call(IrOp op) {
  return ir_ops[op].class == CLASS_LIBRARY && !(op >= IR_FLOOR && op <= IR_SQRT);
}

bool program_needs_masks(const Program *program);

/* Of a program without loops: whether it can be vectorised, under masks if it needs them. */
bool program_vectorises(const Program *program);

bool program_suits_lanes(Arena *arena, const Program *program);

#endif
