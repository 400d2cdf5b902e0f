/* What the builder can tell about a value from its arguments: its range, and a simpler form. */
#ifndef GPUFUNC_COMPILER_IR_SIMPLIFY_H
#define GPUFUNC_COMPILER_IR_SIMPLIFY_H

#include "compiler/ir/ir.h"

IrRange ir_infer_range(const IrFunction *ir, const IrValue *value);
IrRange ir_range_of_dtype(DType dtype); /* of its elements as i64 */
IrRange ir_range_join(IrRange a, IrRange b);

static inline bool ir_within(const IrFunction *ir, IrRef ref, int64_t low, int64_t high) {
  return ir_at(ir, ref)->range.low >= low && ir_at(ir, ref)->range.high <= high;
}

/* A value with the same bits that is cheaper than this pure one, or 0. */
IrRef ir_simplify(IrFunction *ir, const IrValue *value);

#endif
