/* Interval arithmetic on integers. A result that may wrap gets its type's whole range. */
#include "compiler/ir/ir.h"

static const IrRange WHOLE = {INT64_MIN, INT64_MAX};
static const int64_t LARGEST_INDEX = (int64_t)1 << 52;

static int64_t smaller(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static int64_t larger(int64_t a, int64_t b) {
  return a > b ? a : b;
}

IrRange ir_range_join(IrRange a, IrRange b) {
  return (IrRange){smaller(a.low, b.low), larger(a.high, b.high)};
}

IrRange ir_range_of_dtype(DType dtype) {
  if (!dtype_is_integer(dtype) || dtypes[dtype].size == 8) return WHOLE;
  int64_t count = (int64_t)1 << 8 * dtypes[dtype].size;
  if (dtypes[dtype].kind == KIND_UNSIGNED) return (IrRange){0, count - 1};
  return (IrRange){-count / 2, count / 2 - 1};
}

static IrRange add(IrRange a, IrRange b) {
  IrRange sum;
  bool wraps = __builtin_add_overflow(a.low, b.low, &sum.low) ||
               __builtin_add_overflow(a.high, b.high, &sum.high);
  return wraps ? WHOLE : sum;
}

static IrRange negate(IrRange a) {
  return a.low == INT64_MIN ? WHOLE : (IrRange){-a.high, -a.low};
}

static IrRange multiply(IrRange a, IrRange b) {
  IrRange product = {INT64_MAX, INT64_MIN};
  for (int corner = 0; corner < 4; corner++) {
    int64_t end;
    if (__builtin_mul_overflow(corner & 1 ? a.low : a.high, corner & 2 ? b.low : b.high, &end))
      return WHOLE;
    product = ir_range_join(product, (IrRange){end, end});
  }
  return product;
}

static IrRange within_bits(int64_t high) {
  return (IrRange){0, high ? (int64_t)(UINT64_MAX >> __builtin_clzll((uint64_t)high)) : 0};
}

static IrRange of_bits(IrOp op, IrRange a, IrRange b) {
  if (op == IR_AND && (a.low >= 0 || b.low >= 0))
    return (IrRange){0, smaller(a.low >= 0 ? a.high : INT64_MAX, b.low >= 0 ? b.high : INT64_MAX)};
  return a.low >= 0 && b.low >= 0 ? within_bits(a.high | b.high) : WHOLE;
}

static IrRange of_shift(IrOp op, IrRange a, IrRange count) {
  if (count.low < 0 || count.high > 62)
    return op != IR_SHL && a.low >= 0 ? (IrRange){0, a.high} : WHOLE;
  if (op == IR_SHL)
    return multiply(a, (IrRange){(int64_t)1 << count.low, (int64_t)1 << count.high});
  if (op == IR_SHR && a.low < 0)
    return count.low ? (IrRange){0, (int64_t)(UINT64_MAX >> count.low)} : WHOLE;
  return ir_range_join((IrRange){a.low >> count.low, a.high >> count.low},
                       (IrRange){a.low >> count.high, a.high >> count.high});
}

static IrRange of_division(IrOp op, IrRange a, IrRange b) {
  if (b.low < 0 || (op != IR_MOD && op != IR_IDIV && a.low < 0)) return WHOLE;
  if (op == IR_IDIV || op == IR_UDIV)
    return (IrRange){smaller(a.low, 0), larger(a.high, 0) / larger(b.low, 1)};
  return (IrRange){0, smaller(larger(b.high - 1, 0), a.low >= 0 ? a.high : INT64_MAX)};
}

static IrRange of_operation(const IrFunction *ir, const IrValue *value) {
  const IrValue *first = ir_at(ir, value->args[0]);
  IrRange a = first->range, b = ir_at(ir, value->args[1])->range;
  switch (value->op) {
  case IR_CONST: return (IrRange){value->imm.i, value->imm.i};
  case IR_INDEX: return (IrRange){0, LARGEST_INDEX};
  case IR_THREAD: return (IrRange){0, value->imm.i - 1};
  case IR_COPY: return a;
  case IR_CONVERT: return ir_is_float(first->type) ? WHOLE : a;
  case IR_CAST: return ir_range_of_dtype((DType)value->imm.i);
  case IR_SELECT: return ir_range_join(b, ir_at(ir, value->args[2])->range);
  case IR_ADD: return add(a, b);
  case IR_SUB: return add(a, negate(b));
  case IR_MUL: return multiply(a, b);
  case IR_NEG: return negate(a);
  case IR_ABS: return a.low == INT64_MIN ? WHOLE : (IrRange){0, larger(-a.low, a.high)};
  case IR_MINIMUM: return (IrRange){smaller(a.low, b.low), smaller(a.high, b.high)};
  case IR_MAXIMUM: return (IrRange){larger(a.low, b.low), larger(a.high, b.high)};
  case IR_NOT: return (IrRange){~a.high, ~a.low};
  case IR_AND:
  case IR_OR:
  case IR_XOR: return of_bits(value->op, a, b);
  case IR_SHL:
  case IR_SHR:
  case IR_SAR: return of_shift(value->op, a, b);
  case IR_IDIV:
  case IR_UDIV:
  case IR_MOD:
  case IR_UMOD:
  case IR_FMOD: return of_division(value->op, a, b);
  default: return WHOLE;
  }
}

IrRange ir_infer_range(const IrFunction *ir, const IrValue *value) {
  if (value->type == TYPE_BOOL)
    return value->op == IR_CONST ? (IrRange){value->imm.i, value->imm.i} : (IrRange){0, 1};
  if (!ir_is_integer(value->type)) return WHOLE;
  IrRange range = of_operation(ir, value);
  if (value->type == TYPE_I32 && (range.low < INT32_MIN || range.high > INT32_MAX))
    return ir_range_of_dtype(DTYPE_I32);
  return range;
}
