/* Lua's math library, with the functions that builds for 5.3 compatibility keep. */
#include "compiler/eval/builtins/builtin.h"

#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"

#include <math.h>

static const double PI = 3.141592653589793238462643383279502884;

Values one_float(Evaluator *ev, IrRef ref) {
  return values_one(ev, value_float(ref));
}

static Values do_unary(Evaluator *ev, const Builtin *self, Values args) {
  return one_float(ev, ir_unary(ev->ir, self->detail, float_argument(ev, self, args, 0)));
}

static Values do_atan(Evaluator *ev, const Builtin *self, Values args) {
  args = with_default(ev, args, 1, value_of_int(ev, 1));
  IrRef y = float_argument(ev, self, args, 0), x = float_argument(ev, self, args, 1);
  return one_float(ev, x == float_constant(ev, 1) ? ir_unary(ev->ir, IR_ATAN, y)
                                                  : ir_binary(ev->ir, IR_ATAN2, y, x));
}

static Values do_log(Evaluator *ev, const Builtin *self, Values args) {
  IrFunction *ir = ev->ir;
  if (values_at(args, 1).kind == V_UNION) return for_each_alternative(ev, self, args, 1);
  IrRef x = float_argument(ev, self, args, 0), result = ir_unary(ir, IR_LOG, x);
  if (values_at(args, 1).kind == V_NIL) return one_float(ev, result);
  IrRef base = float_argument(ev, self, args, 1);
  result = ir_binary(ir, IR_DIV, result, ir_unary(ir, IR_LOG, base));
  if (may_have_derivative(ev, base)) return one_float(ev, result);
  result = ir_select(ir, ir_binary(ir, IR_EQ, base, float_constant(ev, 10)),
                     ir_unary(ir, IR_LOG10, x), result);
  result = ir_select(ir, ir_binary(ir, IR_EQ, base, float_constant(ev, 2)),
                     ir_unary(ir, IR_LOG2, x), result);
  return one_float(ev, result);
}

static Values do_angle(Evaluator *ev, const Builtin *self, Values args) {
  IrRef factor = float_constant(ev, self->detail ? 180 / PI : PI / 180);
  return one_float(ev, ir_binary(ev->ir, IR_MUL, float_argument(ev, self, args, 0), factor));
}

/* A string argument is converted to a float, even if it spells an integer. */
static Value numeral_argument(Evaluator *ev, const Builtin *self, Values args, int index) {
  Value number = number_argument(ev, self, args, index);
  return value_is(values_at(args, index), STRINGS) ? value_float(number_as_float(ev, number))
                                                   : number;
}

static Values do_abs(Evaluator *ev, const Builtin *self, Values args) {
  return values_one(ev, number_negate(ev, IR_ABS, numeral_argument(ev, self, args, 0)));
}

static Values do_round(Evaluator *ev, const Builtin *self, Values args) {
  return values_one(ev, number_round(ev, self->detail, numeral_argument(ev, self, args, 0)));
}

static Values do_modf(Evaluator *ev, const Builtin *self, Values args) {
  IrFunction *ir = ev->ir;
  Value number = numeral_argument(ev, self, args, 0);
  IrRef x = number_as_float(ev, number), whole = ir_unary(ir, IR_TRUNC, x);
  IrRef is_infinite = ir_binary(ir, IR_EQ, ir_unary(ir, IR_ABS, x), float_constant(ev, INFINITY));
  IrRef rest = ir_select(ir, is_infinite, float_constant(ev, 0), ir_binary(ir, IR_SUB, x, whole));
  return VALUES(ev, number_round(ev, IR_TRUNC, number), value_float(rest));
}

static Values do_fmod(Evaluator *ev, const Builtin *self, Values args) {
  Value a = numeral_argument(ev, self, args, 0), b = numeral_argument(ev, self, args, 1);
  return values_one(ev, number_divide(ev, IR_FMOD, a, b, "bad argument #2 to 'fmod' (zero)"));
}

static Values do_pow(Evaluator *ev, const Builtin *self, Values args) {
  Value a = number_argument(ev, self, args, 0), b = number_argument(ev, self, args, 1);
  return values_one(ev, number_arithmetic(ev, EVENT_POW, a, b));
}

/* These compare with `<`, so they take anything that can be ordered. */
static Values do_extreme(Evaluator *ev, const Builtin *self, Values args) {
  Value best = any_argument(ev, self, args, 0);
  for (int i = 1; i < args.count && ev->alive; i++) {
    Value next = args.items[i];
    if (best.kind == V_INTEGER && next.kind == V_INTEGER) {
      best = value_integer(
          ir_binary(ev->ir, self->detail, best.parts[INTEGER_PART], next.parts[INTEGER_PART]));
      continue;
    }
    ev->native_calls++;
    IrRef wins = self->detail == IR_MAXIMUM ? compare(ev, EVENT_LT, best, next)
                                            : compare(ev, EVENT_LT, next, best);
    ev->native_calls--;
    best = value_select(ev, wins, value_refine(ev, next), value_refine(ev, best));
  }
  return values_one(ev, best);
}

static Values do_tointeger(Evaluator *ev, const Builtin *self, Values args) {
  Value number = to_number(ev, any_argument(ev, self, args, 0));
  if (number.kind == V_NIL) return values_one(ev, NIL);
  IrRef is_exact, integer = number_as_integer(ev, value_only(ev, number, NUMBERS), &is_exact);
  is_exact = ir_binary(ev->ir, IR_AND, is_exact, value_has_kind(ev, number, NUMBERS));
  return values_one(ev, value_select(ev, is_exact, value_integer(integer), NIL));
}

static Values do_type(Evaluator *ev, const Builtin *self, Values args) {
  Value value = any_argument(ev, self, args, 0);
  Value name = value_select(ev, number_is_integer(ev, value_only(ev, value, NUMBERS)),
                            value_of_text(ev, "integer"), value_of_text(ev, "float"));
  return values_one(ev, value_select(ev, value_has_kind(ev, value, NUMBERS), name, NIL));
}

static Values do_ult(Evaluator *ev, const Builtin *self, Values args) {
  IrRef a = integer_argument(ev, self, args, 0), b = integer_argument(ev, self, args, 1);
  return values_one(ev, value_bool(ir_binary(ev->ir, IR_ULT, a, b)));
}

static Values do_ldexp(Evaluator *ev, const Builtin *self, Values args) {
  IrRef x = float_argument(ev, self, args, 0);
  IrRef exponent = ir_cast(ev->ir, DTYPE_I32, integer_argument(ev, self, args, 1));
  return one_float(ev, number_scale(ev, x, exponent));
}

static Values do_frexp(Evaluator *ev, const Builtin *self, Values args) {
  IrFunction *ir = ev->ir;
  IrRef x = float_argument(ev, self, args, 0), below = ir_unary(ir, IR_LOGB, x);
  IrRef is_ordinary =
      ir_binary(ir, IR_LT, ir_unary(ir, IR_ABS, below), float_constant(ev, INFINITY));
  IrRef exponent = ir_binary(ir, IR_ADD, ir_convert(ir, TYPE_I64, below), ir_int(ir, 1));
  exponent = ir_select(ir, is_ordinary, exponent, ir_int(ir, 0));
  return VALUES(ev, value_float(number_scale(ev, x, ir_unary(ir, IR_NEG, exponent))),
                value_integer(exponent));
}

const Builtin math_builtins[] = {
    {"math.sqrt", do_unary, IR_SQRT},
    {"math.exp", do_unary, IR_EXP},
    {"math.sin", do_unary, IR_SIN},
    {"math.cos", do_unary, IR_COS},
    {"math.tan", do_unary, IR_TAN},
    {"math.asin", do_unary, IR_ASIN},
    {"math.acos", do_unary, IR_ACOS},
    {"math.sinh", do_unary, IR_SINH},
    {"math.cosh", do_unary, IR_COSH},
    {"math.tanh", do_unary, IR_TANH},
    {"math.log10", do_unary, IR_LOG10},
    {"math.atan", do_atan, 0},
    {"math.atan2", do_atan, 0},
    {"math.log", do_log, 0},
    {"math.deg", do_angle, true},
    {"math.rad", do_angle, false},
    {"math.abs", do_abs, 0},
    {"math.floor", do_round, IR_FLOOR},
    {"math.ceil", do_round, IR_CEIL},
    {"math.modf", do_modf, 0},
    {"math.fmod", do_fmod, 0},
    {"math.pow", do_pow, 0},
    {"math.max", do_extreme, IR_MAXIMUM},
    {"math.min", do_extreme, IR_MINIMUM},
    {"math.tointeger", do_tointeger, 0},
    {"math.type", do_type, 0},
    {"math.ult", do_ult, 0},
    {"math.ldexp", do_ldexp, 0},
    {"math.frexp", do_frexp, 0},
    {NULL, NULL, 0},
};
