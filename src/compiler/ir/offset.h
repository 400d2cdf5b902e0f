/* Reassociates an array offset, so that nearby accesses share the part that varies, and the host
 * computes the uniform part. */
#ifndef GPUFUNC_COMPILER_IR_OFFSET_H
#define GPUFUNC_COMPILER_IR_OFFSET_H

#include "compiler/ir/ir.h"

/* Returns the same i64 in the form (x * uniform + y * uniform + ...) + uniform. The oldest values
 * come first, since they belong to the outer loops.
 * With `keeps_constant`, a constant is added last, so that the accesses to a row of a tile share
 * one register. */
IrRef ir_separate_offset(IrFunction *ir, IrRef offset, bool keeps_constant);

#endif
