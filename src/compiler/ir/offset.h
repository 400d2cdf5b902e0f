/* Rearranges an element's offset, so that accesses share what varies and the host adds the rest. */
#ifndef GPUFUNC_COMPILER_IR_OFFSET_H
#define GPUFUNC_COMPILER_IR_OFFSET_H

#include "compiler/ir/ir.h"

/* Gives the same i64 as  (x * uniform + y * uniform + ...) + uniform,  with the oldest values
 * first, which are those of the outer loops. */
IrRef ir_separate_offset(IrFunction *ir, IrRef offset);

#endif
