/* Variables, branches and loops, for the code that differentiation adds. */
#ifndef GPUFUNC_COMPILER_GRADIENT_CONTROL_H
#define GPUFUNC_COMPILER_GRADIENT_CONTROL_H

#include "compiler/ir/ir.h"

/* A variable is a local of one entry, which pass_promote_locals later turns into SSA values. */
static inline uint32_t variable_new(IrFunction *ir, IrType type) {
  return ir_new_local(ir, type, 1);
}

static inline IrRef variable_get(IrFunction *ir, uint32_t variable) {
  return ir_load_local(ir, variable, ir_int(ir, 0));
}

static inline void variable_set(IrFunction *ir, uint32_t variable, IrRef value) {
  ir_store_local(ir, variable, ir_int(ir, 0), value);
}

void local_clear(IrFunction *ir, uint32_t local);

/* Continues in a new block where the condition holds. Returns a block for the other case. */
uint32_t branch_off(IrFunction *ir, IrRef condition);

typedef struct {
  uint32_t number, block;
} Choice;

typedef VEC(Choice) Choices;

/* Jumps to the block of the choice with that number, which is an i32. There must be one. */
void emit_switch(IrFunction *ir, IrRef number, Choices choices);

/* The code between these two runs for each index below `count`, which is not 0. */
typedef struct {
  IrRef index;
  uint32_t header, count;
} CountedLoop;

CountedLoop loop_open(IrFunction *ir, uint32_t count);
void loop_close(IrFunction *ir, CountedLoop loop);

#endif
