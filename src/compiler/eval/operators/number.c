/* Lua's rules for integers and floats, as IR. */
#include "compiler/eval/operators/operator.h"

#include "compiler/eval/paths/path.h"

#include <math.h>

enum { LARGEST_EXPANDED_POWER = 16, SMALLEST_EXPANDED_POWER = -4, BEYOND_EXPONENTS = 2200 };

static IrRef both(Evaluator *ev, IrRef a, IrRef b) {
  return ir_binary(ev->ir, IR_AND, a, b);
}

/* Every integer up to this magnitude converts to a float exactly. */
static int64_t exact_limit(const Evaluator *ev) {
  return (int64_t)1 << significand_bits(ev);
}

static bool is_small(const Evaluator *ev, IrRef integer) {
  return ir_within(ev->ir, integer, 1 - exact_limit(ev), exact_limit(ev) - 1);
}

IrRef number_is_integer(Evaluator *ev, Value number) {
  return number.kind == V_MIXED ? number.parts[0] : ir_bool(ev->ir, number.kind == V_INTEGER);
}

IrRef number_as_float(Evaluator *ev, Value number) {
  if (number.kind != V_INTEGER) return number.parts[FLOAT_PART];
  return ir_convert(ev->ir, TYPE_F64, number.parts[INTEGER_PART]);
}

IrRef float_if_not_integer(Evaluator *ev, Value number) {
  const IrValue *choice = ir_at(ev->ir, number.parts[FLOAT_PART]);
  if (number.kind == V_MIXED && choice->op == IR_SELECT && choice->args[0] == number.parts[0])
    return choice->args[2];
  return number_as_float(ev, number);
}

static IrRef fits_integer(Evaluator *ev, IrRef whole) {
  return both(ev, ir_binary(ev->ir, IR_LE, float_constant(ev, -0x1p63), whole),
              ir_binary(ev->ir, IR_LT, whole, float_constant(ev, 0x1p63)));
}

static IrRef nearest_integer(Evaluator *ev, Value number) {
  if (number.kind == V_INTEGER) return number.parts[INTEGER_PART];
  IrRef converted = ir_convert(ev->ir, TYPE_I64, float_if_not_integer(ev, number));
  if (number.kind == V_FLOAT) return converted;
  return ir_select(ev->ir, number.parts[0], number.parts[INTEGER_PART], converted);
}

IrRef number_as_integer(Evaluator *ev, Value number, IrRef *is_exact) {
  IrFunction *ir = ev->ir;
  *is_exact = number_is_integer(ev, number);
  if (number.kind == V_INTEGER || number.is_whole) return number.parts[INTEGER_PART];
  IrRef x = float_if_not_integer(ev, number);
  const IrValue *made = ir_at(ir, x);
  if (number.kind == V_FLOAT && made->op == IR_CONVERT &&
      ir_at(ir, made->args[0])->type == TYPE_I64 &&
      ir_within(ir, made->args[0], -((int64_t)1 << 53), (int64_t)1 << 53)) {
    IrRef integer = made->args[0];
    *is_exact = ir_bool(ir, true);
    return integer;
  }
  IrRef is_whole = number.is_whole_double ? ir_bool(ir, true)
                                          : ir_binary(ir, IR_EQ, ir_unary(ir, IR_FLOOR, x), x);
  *is_exact = ir_binary(ir, IR_OR, *is_exact, both(ev, is_whole, fits_integer(ev, x)));
  return nearest_integer(ev, number);
}

static IrRef number_to_integer(Evaluator *ev, Value a) {
  IrRef is_exact, integer = number_as_integer(ev, a, &is_exact);
  fail_unless(ev, is_exact, "number has no integer representation");
  return integer;
}

Value number_either(Evaluator *ev, IrRef is_integer, IrRef integer, IrRef otherwise) {
  if (is_true(ev, is_integer)) return value_integer(integer);
  IrRef converted = ir_convert(ev->ir, TYPE_F64, integer);
  return value_mixed(ev, is_integer, integer, ir_select(ev->ir, is_integer, converted, otherwise));
}

static Value combine_parts(Evaluator *ev, IrOp op, Value a, Value b) {
  IrFunction *ir = ev->ir;
  IrRef x = a.parts[INTEGER_PART], y = b.parts[INTEGER_PART];
  if (a.kind == V_INTEGER && b.kind == V_INTEGER) return value_integer(ir_binary(ir, op, x, y));
  IrRef as_float = ir_binary(ir, op, number_as_float(ev, a), number_as_float(ev, b));
  if (a.kind == V_FLOAT || b.kind == V_FLOAT) return value_float(as_float);
  IrRef integer = ir_binary(ir, op, x, y);
  IrRef is_integer = both(ev, number_is_integer(ev, a), number_is_integer(ev, b));
  bool may_give_negative_zero =
      op == IR_MUL && !(ir_within(ir, x, 0, INT64_MAX) && ir_within(ir, y, 0, INT64_MAX));
  if (is_small(ev, x) && is_small(ev, y) && is_small(ev, integer) && !may_give_negative_zero)
    return value_mixed(ev, is_integer, integer, as_float);
  /* `as_float` is used only where an operand is a float. An integral operand is a float only beyond
   * the range of the integers, so its approximate float value is accurate enough there. */
  if (a.kind == V_INTEGER || b.kind == V_INTEGER || (a.is_integral && b.is_integral))
    as_float = ir_binary(ir, op, float_if_not_integer(ev, a), float_if_not_integer(ev, b));
  return number_either(ev, is_integer, integer, as_float);
}

static Value add_or_multiply(Evaluator *ev, IrOp op, Value a, Value b) {
  return integral_if(number_is_integral(a) && number_is_integral(b), combine_parts(ev, op, a, b));
}

Value number_divide(Evaluator *ev, IrOp op, Value a, Value b, const char *if_zero) {
  IrFunction *ir = ev->ir;
  IrRef is_integer = both(ev, number_is_integer(ev, a), number_is_integer(ev, b));
  Join join = ir_is_const(ir, is_integer) ? (Join){0} : join_here(ev);
  Path floats = path_fork(ev, is_integer);
  if (ev->alive) {
    IrRef divisor = b.parts[INTEGER_PART];
    fail_unless(ev, ir_unary(ir, IR_NOT, ir_binary(ir, IR_EQ, divisor, ir_int(ir, 0))), "%s",
                if_zero);
    assume_within(ev, divisor, (IrRange){1, INT32_MAX});
    join_add_one(ev, &join, value_integer(ir_binary(ir, op, a.parts[INTEGER_PART], divisor)));
  }
  path_resume(ev, floats);
  if (ev->alive)
    join_add_one(ev, &join,
                 value_float(ir_binary(ir, op, number_as_float(ev, a), number_as_float(ev, b))));
  return integral_if(number_is_integral(a) && number_is_integral(b), join_finish_one(ev, &join));
}

static IrRef integer_power(IrFunction *ir, IrRef base, int exponent) {
  if (exponent == 1) return base;
  IrRef half = integer_power(ir, base, exponent / 2), square = ir_binary(ir, IR_MUL, half, half);
  return exponent % 2 ? ir_binary(ir, IR_MUL, square, base) : square;
}

static bool is_expanded_power(const Evaluator *ev, double exponent) {
  if (exponent == 0 || exponent == 1 || exponent == 2) return true;
  if (ev->request->math == MATH_EXACT) return false;
  return exponent == 0.5 || (exponent == floor(exponent) && exponent >= SMALLEST_EXPANDED_POWER &&
                             exponent <= LARGEST_EXPANDED_POWER);
}

static IrRef constant_power(Evaluator *ev, IrRef base, double exponent) {
  IrFunction *ir = ev->ir;
  if (exponent == 0) return float_constant(ev, 1);
  if (exponent == 0.5) { /* pow differs from sqrt at -0 and -inf */
    IrRef root = ir_binary(ir, IR_ADD, ir_unary(ir, IR_SQRT, base), float_constant(ev, 0));
    return ir_select(ir, ir_binary(ir, IR_EQ, base, float_constant(ev, -INFINITY)),
                     float_constant(ev, INFINITY), root);
  }
  IrRef product = integer_power(ir, base, (int)fabs(exponent));
  return exponent > 0 ? product : ir_binary(ir, IR_DIV, float_constant(ev, 1), product);
}

IrRef number_scale(Evaluator *ev, IrRef x, IrRef exponent) {
  IrFunction *ir = ev->ir;
  exponent = ir_binary(ir, IR_MAXIMUM, exponent, ir_int(ir, -BEYOND_EXPONENTS));
  exponent = ir_binary(ir, IR_MINIMUM, exponent, ir_int(ir, BEYOND_EXPONENTS));
  return ir_binary(ir, IR_LDEXP, x, ir_convert(ir, TYPE_I32, exponent));
}

static IrRef power(Evaluator *ev, Value a, Value b) {
  IrFunction *ir = ev->ir;
  IrRef base = number_as_float(ev, a), exponent = number_as_float(ev, b);
  if (!ir_at(ir, base)->uniform && ir_at(ir, exponent)->uniform &&
      is_expanded_power(ev, known_now(ev, exponent).now.f)) {
    exponent = pin_by_choice(ev, exponent);
    if (ir_is_const(ir, exponent)) return constant_power(ev, base, ir_at(ir, exponent)->imm.f);
  }
  if (base == float_constant(ev, 2))
    return b.kind == V_INTEGER ? number_scale(ev, float_constant(ev, 1), b.parts[INTEGER_PART])
                               : ir_unary(ir, IR_EXP2, exponent);
  IrRef general = ir_binary(ir, IR_POW, base, exponent);
  if (may_have_derivative(ev, exponent)) return general;
  /* Lua computes x ^ 2 as x * x. */
  return ir_select(ir, ir_binary(ir, IR_EQ, exponent, float_constant(ev, 2)),
                   ir_binary(ir, IR_MUL, base, base), general);
}

static IrRef shift(Evaluator *ev, IrOp op, IrRef bits, IrRef count) {
  IrFunction *ir = ev->ir;
  assume_within(ev, count, (IrRange){0, 63});
  IrRef forward = ir_binary(ir, op, bits, count);
  if (ir_within(ir, count, 0, INT64_MAX)) return forward;
  IrRef backward = ir_binary(ir, op == IR_SHL ? IR_SHR : IR_SHL, bits, ir_unary(ir, IR_NEG, count));
  return ir_binary(ir, IR_OR, forward, backward);
}

static Value bitwise(Evaluator *ev, IrOp op, Value a, Value b) {
  IrRef x = number_to_integer(ev, a);
  if (op == IR_NOT) return value_integer(ir_unary(ev->ir, op, x));
  IrRef y = number_to_integer(ev, b);
  return value_integer(op == IR_SHL || op == IR_SHR ? shift(ev, op, x, y)
                                                    : ir_binary(ev->ir, op, x, y));
}

Value number_negate(Evaluator *ev, IrOp op, Value a) {
  IrFunction *ir = ev->ir;
  if (a.kind == V_FLOAT) return value_float(ir_unary(ir, op, a.parts[FLOAT_PART]));
  IrRef integer = ir_unary(ir, op, a.parts[INTEGER_PART]);
  if (a.kind == V_INTEGER) return value_integer(integer);
  IrRef as_float = ir_unary(ir, op, a.parts[FLOAT_PART]);
  return integral_if(a.is_integral, op == IR_ABS && is_small(ev, integer)
                                        ? value_mixed(ev, a.parts[0], integer, as_float)
                                        : number_either(ev, a.parts[0], integer, as_float));
}

Value number_round(Evaluator *ev, IrOp op, Value a) {
  IrFunction *ir = ev->ir;
  if (a.kind == V_INTEGER || a.is_whole) return a;
  IrRef rounded = ir_unary(ir, op, a.parts[FLOAT_PART]);
  IrRef is_integer = ir_binary(ir, IR_OR, number_is_integer(ev, a), fits_integer(ev, rounded));
  a.parts[FLOAT_PART] = rounded;
  Value result =
      value_mixed(ev, is_integer, nearest_integer(ev, a),
                  ir_binary(ir, IR_ADD, rounded, float_constant(ev, 0))); /* no integer is -0 */
  result.is_whole = result.is_integral = result.kind == V_MIXED;
  return result;
}

Value number_arithmetic(Evaluator *ev, Event event, Value a, Value b) {
  switch (event) {
  case EVENT_ADD: return add_or_multiply(ev, IR_ADD, a, b);
  case EVENT_SUB: return add_or_multiply(ev, IR_SUB, a, b);
  case EVENT_SUB_BY_ADDING: return add_or_multiply(ev, IR_ADD, a, number_negate(ev, IR_NEG, b));
  case EVENT_MUL: return add_or_multiply(ev, IR_MUL, a, b);
  case EVENT_MOD:
    return number_divide(ev, IR_MOD, a, b, "attempt to perform 'n%0' (modulo by zero)");
  case EVENT_IDIV: return number_divide(ev, IR_IDIV, a, b, "attempt to divide by zero ('n//0')");
  case EVENT_DIV:
    return value_float(ir_binary(ev->ir, IR_DIV, number_as_float(ev, a), number_as_float(ev, b)));
  case EVENT_POW: return value_float(power(ev, a, b));
  case EVENT_UNM: return number_negate(ev, IR_NEG, a);
  case EVENT_BAND: return bitwise(ev, IR_AND, a, b);
  case EVENT_BOR: return bitwise(ev, IR_OR, a, b);
  case EVENT_BXOR: return bitwise(ev, IR_XOR, a, b);
  case EVENT_SHL: return bitwise(ev, IR_SHL, a, b);
  case EVENT_SHR: return bitwise(ev, IR_SHR, a, b);
  default: return bitwise(ev, IR_NOT, a, b);
  }
}

static bool converts_exactly(Evaluator *ev, Value number) {
  if (number.kind == V_FLOAT) return true;
  IrRef integer = number.parts[INTEGER_PART];
  const IrValue *value = ir_at(ev->ir, integer);
  if (value->op == IR_CONVERT && ir_is_float(ir_at(ev->ir, value->args[0])->type)) return true;
  return assume_within(ev, integer, (IrRange){1 - exact_limit(ev), exact_limit(ev) - 1});
}

/* Whether comparing with `number` as a float is exact: converting the other operand to a float
 * cannot round it onto or past this number. */
static bool is_clear_of_rounding(Evaluator *ev, Value number) {
  if (number.kind == V_INTEGER) return is_small(ev, number.parts[INTEGER_PART]);
  const IrValue *value = ir_at(ev->ir, number.parts[FLOAT_PART]);
  return number.kind == V_FLOAT && value->op == IR_CONST &&
         (fabs(value->imm.f) < (double)exact_limit(ev) || !isfinite(value->imm.f));
}

static IrRef is_beyond_integers(Evaluator *ev, Value number) {
  return both(ev, ir_unary(ev->ir, IR_NOT, number_is_integer(ev, number)),
              ir_binary(ev->ir, IR_LE, float_constant(ev, 0x1p63), number_as_float(ev, number)));
}

IrRef number_compare(Evaluator *ev, Event event, Value a, Value b) {
  IrFunction *ir = ev->ir;
  IrOp op = event == EVENT_EQ ? IR_EQ : event == EVENT_LT ? IR_LT : IR_LE;
  if (a.kind == V_INTEGER && b.kind == V_INTEGER)
    return ir_binary(ir, op, a.parts[INTEGER_PART], b.parts[INTEGER_PART]);
  IrRef x = number_as_float(ev, a), y = number_as_float(ev, b);
  if (is_clear_of_rounding(ev, a) || is_clear_of_rounding(ev, b) ||
      (converts_exactly(ev, a) && converts_exactly(ev, b)))
    return ir_binary(ir, op, x, y);
  /* Where the operands are equal as floats, compare them as integers, unless only one is too large
   * for that. */
  IrRef a_beyond = is_beyond_integers(ev, a), b_beyond = is_beyond_integers(ev, b);
  IrRef tie_break = ir_select(ir, ir_binary(ir, IR_XOR, a_beyond, b_beyond),
                              op == IR_EQ ? ir_bool(ir, false) : b_beyond,
                              ir_binary(ir, op, nearest_integer(ev, a), nearest_integer(ev, b)));
  IrRef by_tie = both(ev, ir_binary(ir, IR_EQ, x, y), tie_break);
  return op == IR_EQ ? by_tie : ir_binary(ir, IR_OR, ir_binary(ir, IR_LT, x, y), by_tie);
}
