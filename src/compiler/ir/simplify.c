/* Algebraic identities. Each keeps every bit of the result, NaN and -0 included. */
#include "compiler/ir/ir.h"

#include <math.h>

static bool is_integer(const IrFunction *ir, IrRef ref, int64_t number) {
  return ir_is_const(ir, ref) && ir_at(ir, ref)->imm.i == number;
}

static bool is_float(const IrFunction *ir, IrRef ref, double number) {
  return is_integer(ir, ref, (Scalar){.f = number}.i);
}

static bool is_power_of_two(const IrFunction *ir, IrRef ref) {
  int64_t number = ir_at(ir, ref)->imm.i;
  return ir_is_const(ir, ref) && number > 0 && (number & (number - 1)) == 0;
}

static bool are_opposite(const IrFunction *ir, IrRef a, IrRef b) {
  return (ir_at(ir, a)->op == IR_NOT && ir_at(ir, a)->args[0] == b) ||
         (ir_at(ir, b)->op == IR_NOT && ir_at(ir, b)->args[0] == a);
}

static IrRef simplify_logic(IrFunction *ir, IrOp op, IrRef a, IrRef b) {
  if (op == IR_NOT) return ir_at(ir, a)->op == IR_NOT ? ir_at(ir, a)->args[0] : 0;
  if (op == IR_XOR && ir_is_const(ir, b)) return is_integer(ir, b, 0) ? a : ir_unary(ir, IR_NOT, a);
  if (op != IR_AND && op != IR_OR) return 0;
  if (a == b || is_integer(ir, b, op == IR_AND)) return a;
  if (ir_is_const(ir, b) || are_opposite(ir, a, b)) return ir_bool(ir, op == IR_OR);
  return 0;
}

static IrRef simplify_division(IrFunction *ir, IrOp op, IrRef a, IrRef b) {
  if (ir_at(ir, a)->type != TYPE_I64) return 0;
  int64_t divisor = ir_at(ir, b)->imm.i;
  if (op != IR_IDIV && ir_within(ir, b, 1, INT64_MAX) &&
      ir_within(ir, a, 0, ir_at(ir, b)->range.low - 1))
    return a;
  if (op == IR_MOD && is_power_of_two(ir, b))
    return ir_binary(ir, IR_AND, a, ir_int(ir, divisor - 1));
  if (op == IR_IDIV && is_power_of_two(ir, b))
    return ir_binary(ir, IR_SAR, a, ir_int(ir, __builtin_ctzll((uint64_t)divisor)));
  if (ir_within(ir, a, 0, INT64_MAX) && ir_within(ir, b, 0, INT64_MAX))
    return ir_binary(ir, op == IR_IDIV ? IR_UDIV : IR_UMOD, a, b);
  return 0;
}

static IrRef simplify_integer(IrFunction *ir, IrOp op, IrRef a, IrRef b) {
  IrValue first = *ir_at(ir, a);
  switch (op) {
  case IR_ADD:
    if (first.op == IR_ADD && ir_is_const(ir, first.args[1]) && ir_is_const(ir, b))
      return ir_binary(ir, IR_ADD, first.args[0], ir_binary(ir, IR_ADD, first.args[1], b));
    return is_integer(ir, b, 0) ? a : 0;
  case IR_SUB:
    if (a == b) return ir_const(ir, first.type, (Scalar){0});
    if (first.op == IR_ADD && first.args[0] == b) return first.args[1];
    return ir_is_const(ir, b) ? ir_binary(ir, IR_ADD, a, ir_unary(ir, IR_NEG, b)) : 0;
  case IR_MUL: return is_integer(ir, b, 1) ? a : is_integer(ir, b, 0) ? b : 0;
  case IR_AND: {
    uint64_t mask = (uint64_t)ir_at(ir, b)->imm.i;
    bool low_bits = ir_is_const(ir, b) && (mask & (mask + 1)) == 0;
    return low_bits && ir_within(ir, a, 0, (int64_t)mask) ? a : 0;
  }
  case IR_OR:
  case IR_XOR:
  case IR_SHL:
  case IR_SHR:
  case IR_SAR: return is_integer(ir, b, 0) ? a : 0;
  case IR_IDIV:
  case IR_MOD:
  case IR_FMOD: return simplify_division(ir, op, a, b);
  default: return 0;
  }
}

static IrRef simplify_float(IrFunction *ir, IrOp op, IrRef a, IrRef b) {
  IrValue first = *ir_at(ir, a), second = *ir_at(ir, b);
  int exponent = 0;
  switch (op) {
  case IR_ADD: return is_float(ir, b, -0.0) ? a : 0;
  case IR_SUB: return is_float(ir, b, 0.0) ? a : 0;
  case IR_MUL: return is_float(ir, b, 1.0) ? a : 0;
  case IR_NEG: return first.op == IR_NEG ? first.args[0] : 0;
  case IR_DIV:
    if (second.op != IR_CONST || fabs(frexp(second.imm.f, &exponent)) != 0.5) return 0;
    if (exponent < -100 || exponent > 100) return 0;
    return ir_binary(ir, IR_MUL, a, ir_float(ir, first.type, 1 / second.imm.f));
  default: return 0;
  }
}

static IrRef simplify_comparison(IrFunction *ir, IrOp op, IrRef a, IrRef b) {
  IrType type = ir_at(ir, a)->type;
  if (type == TYPE_BOOL && op == IR_EQ && ir_is_const(ir, b))
    return is_integer(ir, b, 1) ? a : ir_unary(ir, IR_NOT, a);
  if (!ir_is_integer(type)) return 0;
  IrValue choice = *ir_at(ir, a);
  if (choice.op == IR_SELECT && ir_is_const(ir, b) && ir_is_const(ir, choice.args[1]) &&
      ir_is_const(ir, choice.args[2])) {
    IrRef yes = ir_binary(ir, op, choice.args[1], b), no = ir_binary(ir, op, choice.args[2], b);
    return ir_select(ir, choice.args[0], yes, no);
  }
  IrRange x = ir_at(ir, a)->range, y = ir_at(ir, b)->range;
  if (a == b) return ir_bool(ir, op == IR_EQ || op == IR_LE);
  if (op == IR_ULT && (x.low < 0 || y.low < 0)) return 0;
  if (x.high < y.low) return ir_bool(ir, op != IR_EQ);
  if (x.low > y.high) return ir_bool(ir, false);
  if (op == IR_LE && x.high == y.low) return ir_bool(ir, true);
  if (op != IR_LE && op != IR_EQ && x.low == y.high) return ir_bool(ir, false);
  return 0;
}

static IrRef simplify_select(IrFunction *ir, IrRef condition, IrRef yes, IrRef no) {
  IrValue test = *ir_at(ir, condition);
  if (test.op == IR_CONST) return test.imm.i ? yes : no;
  if (yes == no) return yes;
  if (test.op == IR_NOT) return ir_select(ir, test.args[0], no, yes);
  if (ir_at(ir, yes)->type != TYPE_BOOL) return 0;
  if (is_integer(ir, yes, 1)) return ir_binary(ir, IR_OR, condition, no);
  if (is_integer(ir, no, 0)) return ir_binary(ir, IR_AND, condition, yes);
  if (is_integer(ir, yes, 0)) return ir_binary(ir, IR_AND, ir_unary(ir, IR_NOT, condition), no);
  if (is_integer(ir, no, 1)) return ir_binary(ir, IR_OR, ir_unary(ir, IR_NOT, condition), yes);
  return 0;
}

static IrRef simplify_cast(IrFunction *ir, DType dtype, IrRef a) {
  const IrValue *from = ir_at(ir, a);
  if (dtype == DTYPE_BOOL || dtype == DTYPE_I64 || dtype == DTYPE_F32 || dtype == DTYPE_F64)
    return ir_convert(ir, ir_type_of(dtype), a);
  if (from->op == IR_CAST && from->imm.i == dtype) return a;
  if (!dtype_is_integer(dtype) || ir_is_float(from->type)) return 0;
  IrRange kept = ir_range_of_dtype(dtype);
  return ir_within(ir, a, kept.low, kept.high) ? ir_convert(ir, TYPE_I64, a) : 0;
}

static IrRef simplify_conversion(IrFunction *ir, IrType type, IrRef a) {
  IrValue from = *ir_at(ir, a);
  if (from.type == type) return a;
  IrType narrower = from.type == TYPE_I64 ? TYPE_I32 : from.type == TYPE_F64 ? TYPE_F32 : TYPE_VOID;
  bool widened = from.op == IR_CONVERT && ir_at(ir, from.args[0])->type == narrower;
  return widened ? ir_convert(ir, type, from.args[0]) : 0;
}

static bool is_choice_of_uniforms(const IrFunction *ir, IrRef ref, int depth) {
  const IrValue *value = ir_at(ir, ref);
  return value->uniform || (value->op == IR_SELECT && depth > 0 &&
                            is_choice_of_uniforms(ir, value->args[1], depth - 1) &&
                            is_choice_of_uniforms(ir, value->args[2], depth - 1));
}

/* Rewrites (c ? a : b) * k as c ? a * k : b * k, where a, b and k are uniform. The host then does
 * the f64 arithmetic. */
static IrRef hoist_through_choice(IrFunction *ir, IrValue value) {
  enum { DEEPEST_CHOICE = 2 };
  int side = ir_at(ir, value.args[0])->uniform;
  IrValue choice = *ir_at(ir, value.args[side]);
  if (choice.uniform || !ir_at(ir, value.args[!side])->uniform || value.args[2] ||
      !ir_is_float(choice.type) || !is_choice_of_uniforms(ir, value.args[side], DEEPEST_CHOICE))
    return 0;
  value.args[side] = choice.args[1];
  IrRef if_true = ir_emit(ir, value);
  value.args[side] = choice.args[2];
  return ir_select(ir, choice.args[0], if_true, ir_emit(ir, value));
}

IrRef ir_simplify(IrFunction *ir, const IrValue *value) {
  IrRef a = value->args[0], b = value->args[1];
  if (value->op == IR_SELECT) return simplify_select(ir, a, b, value->args[2]);
  if (value->op == IR_CONVERT) return simplify_conversion(ir, value->type, a);
  if (value->op == IR_CAST) return simplify_cast(ir, (DType)value->imm.i, a);
  if (ir_commutes(value->op) && ir_is_const(ir, a)) return ir_binary(ir, value->op, b, a);
  if (ir_ops[value->op].class == CLASS_COMPARE) return simplify_comparison(ir, value->op, a, b);
  if (value->type == TYPE_BOOL) return simplify_logic(ir, value->op, a, b);
  if (ir_is_float(value->type)) {
    IrRef simpler = simplify_float(ir, value->op, a, b);
    return simpler || !ir->hoists ? simpler : hoist_through_choice(ir, *value);
  }
  return simplify_integer(ir, value->op, a, b);
}
