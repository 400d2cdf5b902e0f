/* Reassociates an array offset, so that nearby accesses share the part that varies, and the host
 * computes the uniform part. */
#ifndef GPUFUNC_COMPILER_IR_OFFSET_H
#define GPUFUNC_COMPILER_IR_OFFSET_H

#include "compiler/ir/ir.h"

/* Returns the same i64 in the form (x * uniform + y * uniform + ...) + uniform. The oldest values
 * come first, since they belong to the outer loops. */
IrRef ir_separate_offset(IrFunction *ir, IrRef offset);

#endif
