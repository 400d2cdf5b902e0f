/* Arithmetic where every number is a double.
 *
 * Indices and counters are much faster as integers, so a number is held as one wherever that is
 * proven to give the same result: it is at most LARGEST_HELD_INTEGER, and is not -0. Anything else
 * is a float, marked `is_whole_double` if only whole numbers went into it.
 *
 * One step is not proven. Adding a small amount to an integer of unknown range, as in n = n + 1,
 * gives an integer. It would take 2^48 such steps to reach a number that a double cannot hold. */
#include "compiler/eval/luajit/luajit.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/operators/operator.h"

#include <math.h>

static const int64_t HELD = (int64_t)LARGEST_HELD_INTEGER;

bool has_only_doubles(const Evaluator *ev) {
  return (ev->frame ? ev->frame->proto->language : ev->language)->has_only_doubles;
}

static bool is_within(Evaluator *ev, Value number, int64_t low, int64_t high) {
  return number.kind == V_INTEGER &&
         is_proven_within(ev, number.parts[INTEGER_PART], (IrRange){low, high});
}

bool double_is_positive(Evaluator *ev, Value number, int64_t least) {
  return is_within(ev, number, least, INT64_MAX);
}

bool double_is_small(Evaluator *ev, Value number, int64_t most) {
  return is_within(ev, number, -most, most);
}

static bool is_nonzero(Evaluator *ev, Value number) {
  return double_is_positive(ev, number, 1) || is_within(ev, number, INT64_MIN, -1);
}

static Value whole_float(IrRef number) {
  Value value = value_float(number);
  value.is_whole_double = true;
  return value;
}

Value double_as_float(Evaluator *ev, Value number) {
  return number_made_from(value_float(number_as_float(ev, number)), number, number);
}

/* Among fractions, a rounded number has the precision of what it came from. */
static Value as_fraction(Evaluator *ev, Value number) {
  if (number.kind == V_INTEGER) return number;
  const IrValue *value = ir_at(ev->ir, number.parts[FLOAT_PART]);
  bool is_marked = value->op == IR_COPY && value->imm.i == IR_WHOLE;
  return value_float(is_marked ? value->args[0] : number.parts[FLOAT_PART]);
}

static bool is_small_step(const Evaluator *ev, Value number) {
  return ir_within(ev->ir, number.parts[INTEGER_PART], -SMALL_STEP, SMALL_STEP);
}

/* A product is -0 if one factor is 0 and the other is negative. */
static bool may_give_negative_zero(Evaluator *ev, Value a, Value b) {
  if (value_identical(a, b)) return false;
  if (double_is_positive(ev, a, 0) && double_is_positive(ev, b, 0)) return false;
  if (double_is_positive(ev, b, 1) || double_is_positive(ev, a, 1)) return false;
  return !is_nonzero(ev, a) || !is_nonzero(ev, b);
}

/* The tighter range leaves room for small sums to have 32 bits too. */
static bool assume_narrow(Evaluator *ev, IrRef integer) {
  return assume_within(ev, integer, (IrRange){INT32_MIN / 2, INT32_MAX / 2}) ||
         assume_within(ev, integer, (IrRange){INT32_MIN, INT32_MAX});
}

/* Returns ABSENT unless the result can be held as an integer. */
static Value of_integers(Evaluator *ev, IrOp op, Value a, Value b) {
  if (a.kind != V_INTEGER || b.kind != V_INTEGER) return ABSENT;
  IrRef x = a.parts[INTEGER_PART], y = b.parts[INTEGER_PART];
  if (op == IR_MOD)
    return is_within(ev, b, 1, UINT32_MAX + (int64_t)1) ? value_integer(ir_binary(ev->ir, op, x, y))
                                                        : ABSENT;
  /* An operand's assumed range gives the result one, and keeps a uniform product from wrapping. */
  bool are_narrow = assume_narrow(ev, x);
  are_narrow &= assume_narrow(ev, y);
  if (op == IR_MUL && may_give_negative_zero(ev, a, b)) return ABSENT;
  if (op == IR_MUL && !are_narrow && ir_at(ev->ir, x)->uniform && ir_at(ev->ir, y)->uniform) {
    IrRef product = ir_binary(ev->ir, op, number_as_float(ev, a), number_as_float(ev, b));
    IrRef fits = ir_binary(ev->ir, IR_LE, ir_unary(ev->ir, IR_ABS, product),
                           float_constant(ev, LARGEST_HELD_INTEGER));
    if (!assume_within(ev, fits, (IrRange){1, 1})) return ABSENT;
  }
  Value result = value_integer(ir_binary(ev->ir, op, x, y));
  bool is_step = op != IR_MUL && (is_small_step(ev, a) || is_small_step(ev, b));
  if (is_step || ir_within(ev->ir, result.parts[INTEGER_PART], -HELD, HELD)) return result;
  return double_is_small(ev, result, INT32_MAX) || double_is_small(ev, result, HELD) ? result
                                                                                     : ABSENT;
}

/* LuaJIT's formula, which rounds, unlike C's fmod. */
static IrRef modulo(IrFunction *ir, IrRef a, IrRef b) {
  IrRef quotient = ir_unary(ir, IR_FLOOR, ir_binary(ir, IR_DIV, a, b));
  return ir_binary(ir, IR_SUB, a, ir_binary(ir, IR_MUL, quotient, b));
}

static Value negate(Evaluator *ev, Value a) {
  if (is_nonzero(ev, a)) return number_negate(ev, IR_NEG, a);
  return number_made_from(value_float(ir_unary(ev->ir, IR_NEG, number_as_float(ev, a))), a, a);
}

Value double_arithmetic(Evaluator *ev, Event event, Value a, Value b) {
  static const IrOp OPS[] = {
      [EVENT_ADD] = IR_ADD, [EVENT_SUB] = IR_SUB, [EVENT_MUL] = IR_MUL, [EVENT_MOD] = IR_MOD};
  if (event == EVENT_UNM) return negate(ev, a);
  if (event > EVENT_MOD)
    return number_arithmetic(ev, event, as_fraction(ev, a), as_fraction(ev, b));
  Value integer = of_integers(ev, OPS[event], a, b);
  if (integer.kind != V_ABSENT) return integer;
  bool is_whole = number_is_whole_double(a) && number_is_whole_double(b);
  IrRef x = number_as_float(ev, is_whole ? a : as_fraction(ev, a));
  IrRef y = number_as_float(ev, is_whole ? b : as_fraction(ev, b));
  /* In f32, the formula's rounding could give a remainder of the wrong sign. */
  bool by_formula = event == EVENT_MOD && (is_whole || ev->precision == TYPE_F64);
  IrRef result = by_formula ? modulo(ev->ir, x, y) : ir_binary(ev->ir, OPS[event], x, y);
  return number_made_from(value_float(result), a, b);
}

/* Returns the integer that a float was made from, or ABSENT. */
static Value integer_behind(Evaluator *ev, IrRef number) {
  IrValue value = *ir_at(ev->ir, number);
  if (value.op == IR_CONST && value.imm.f == floor(value.imm.f) && fabs(value.imm.f) <= INT32_MAX)
    return value.imm.f == 0 ? ABSENT : value_of_int(ev, (int64_t)value.imm.f);
  bool is_converted = value.op == IR_CONVERT && ir_at(ev->ir, value.args[0])->type == TYPE_I64;
  return is_converted ? value_integer(value.args[0]) : ABSENT;
}

/* math.floor(a / b) is how LuaJIT's programs divide integers. The quotient's rounding cannot reach
 * the next whole number while a + b is below 2^53. */
static Value round_quotient(Evaluator *ev, IrOp op, IrRef number) {
  IrFunction *ir = ev->ir;
  IrValue quotient = *ir_at(ir, number);
  IrRef divisor = quotient.args[1];
  int exponent;
  if (quotient.op == IR_MUL && ir_is_const(ir, divisor) &&
      frexp(ir_at(ir, divisor)->imm.f, &exponent) == 0.5)
    divisor = float_constant(ev, 1 / ir_at(ir, divisor)->imm.f);
  else if (quotient.op != IR_DIV)
    return ABSENT;
  Value a = integer_behind(ev, quotient.args[0]), b = integer_behind(ev, divisor);
  if (!is_within(ev, a, op == IR_FLOOR ? -HELD : 0, HELD) || !is_within(ev, b, 1, INT32_MAX))
    return ABSENT;
  IrRef x = a.parts[INTEGER_PART], y = b.parts[INTEGER_PART];
  if (op == IR_CEIL) x = ir_binary(ir, IR_ADD, x, ir_binary(ir, IR_SUB, y, ir_int(ir, 1)));
  return value_integer(ir_binary(ir, IR_IDIV, x, y));
}

IrRef double_can_be_held(Evaluator *ev, IrRef whole) {
  IrFunction *ir = ev->ir;
  IrRef zero = float_constant(ev, 0), size = ir_unary(ir, IR_ABS, whole);
  IrRef sign = ir_binary(ir, IR_COPYSIGN, float_constant(ev, 1), whole);
  IrRef is_plain =
      ir_binary(ir, IR_OR, ir_binary(ir, IR_LT, zero, size), ir_binary(ir, IR_LT, zero, sign));
  IrRef fits = ir_binary(ir, IR_LE, size, float_constant(ev, LARGEST_HELD_INTEGER));
  return ir_binary(ir, IR_AND, fits, is_plain);
}

/* A guard lets a captured float be whole at a later call. Where that would change the answer, the
 * later call must get a translation of its own. */
bool double_acts_as_whole(Evaluator *ev, Value number) {
  IrFunction *ir = ev->ir;
  for (IrRef ref = 1, end = ir->values.count; number.may_be_whole && ref < end; ref++) {
    const IrValue *value = ir_at(ir, ref);
    if (value->op != IR_PARAM || value->type != TYPE_F64 || !value->uniform) continue;
    if (known_now(ev, ref).must_vary) continue; /* a whole program checks its own numbers */
    IrRef is_whole = ir_binary(ir, IR_EQ, ir_unary(ir, IR_FLOOR, ref), ref);
    pin(ev, ir_binary(ir, IR_AND, is_whole, double_can_be_held(ev, ref)));
  }
  return number_is_whole_double(number);
}

Value double_round(Evaluator *ev, IrOp op, Value a) {
  IrFunction *ir = ev->ir;
  if (number_is_whole_double(a)) return a;
  Value quotient = round_quotient(ev, op, a.parts[FLOAT_PART]);
  if (quotient.kind != V_ABSENT) return quotient;
  IrRef whole = ir_unary(ir, op, a.parts[FLOAT_PART]);
  if (ir_at(ir, whole)->uniform)
    return assume_within(ev, double_can_be_held(ev, whole), (IrRange){1, 1})
               ? value_integer(ir_convert(ir, TYPE_I64, whole))
               : whole_float(whole);
  if (ev->precision == TYPE_F32)
    whole = ir_emit(ir, (IrValue){IR_COPY, TYPE_F64, {whole}, .imm.i = IR_WHOLE});
  return whole_float(whole);
}
