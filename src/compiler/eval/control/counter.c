/* The counter of a numeric for. Its three registers hold the current value, the last value (or, for
 * floats, the limit) and the step. Data may decide whether the counter is an integer, so both
 * versions are emitted, and an impossible one is removed by constant folding. */
#include "compiler/eval/control/frame.h"

#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"

enum { NARROW_BOUND = 1 << 30 };

static Value control_value(Evaluator *ev, int index, const char *name) {
  Value value = to_number(ev, register_get(ev, index));
  fail_unless(ev, value_has_kind(ev, value, NUMBERS), "'for' %s must be a number", name);
  value = ev->alive ? value_only(ev, value, NUMBERS) : value_of_int(ev, 1);
  if (value.kind == V_INTEGER)
    assume_within(ev, value.parts[INTEGER_PART], (IrRange){-NARROW_BOUND, NARROW_BOUND});
  return value;
}

static IrRef is_rising(Evaluator *ev, Value step) {
  if (step.kind == V_FLOAT && has_only_doubles(ev)) /* a step of 0 is allowed, and has a sign */
    step =
        value_float(ir_binary(ev->ir, IR_COPYSIGN, float_constant(ev, 1), step.parts[FLOAT_PART]));
  return number_compare(ev, EVENT_LT, value_of_int(ev, 0), step);
}

static IrRef is_nan(Evaluator *ev, Value number) {
  if (number.kind == V_INTEGER) return ir_bool(ev->ir, false);
  IrRef x = number.parts[FLOAT_PART];
  return ir_unary(ev->ir, IR_NOT, ir_binary(ev->ir, IR_EQ, x, x));
}

static IrRef integer_limit(Evaluator *ev, Value limit, IrRef rising) {
  IrFunction *ir = ev->ir;
  if (limit.kind == V_INTEGER) return limit.parts[INTEGER_PART];
  IrRef x = limit.parts[FLOAT_PART];
  x = ir_select(ir, rising, ir_unary(ir, IR_FLOOR, x), ir_unary(ir, IR_CEIL, x));
  IrRef clipped =
      ir_select(ir, is_nan(ev, limit), ir_int(ir, INT64_MIN), ir_convert(ir, TYPE_I64, x));
  if (limit.kind == V_MIXED)
    clipped = ir_select(ir, limit.parts[0], limit.parts[INTEGER_PART], clipped);
  assume_within(ev, clipped, (IrRange){-NARROW_BOUND, NARROW_BOUND});
  return clipped;
}

/* The loop goes on while the counter is short of this. So where each element would have to divide,
 * any value within a step before the true last one will do. */
static IrRef last_integer(Evaluator *ev, IrRef first, IrRef limit, IrRef step, IrRef rising) {
  IrFunction *ir = ev->ir;
  if (step == ir_int(ir, 1) || step == ir_int(ir, -1)) return limit;
  if (!ev->stager && !ir_at(ir, first)->uniform && ir_at(ir, limit)->uniform &&
      ir_is_const(ir, step) && ir_within(ir, step, 1, NARROW_BOUND) &&
      ir_within(ir, limit, -NARROW_BOUND, NARROW_BOUND))
    return ir_binary(ir, IR_SUB, limit, ir_int(ir, ir_at(ir, step)->imm.i - 1));
  IrRef distance = ir_select(ir, rising, ir_binary(ir, IR_SUB, limit, first),
                             ir_binary(ir, IR_SUB, first, limit));
  IrRef trips = ir_binary(ir, IR_UDIV, distance, ir_unary(ir, IR_ABS, step));
  return ir_binary(ir, IR_ADD, first, ir_binary(ir, IR_MUL, trips, step));
}

static IrRef floats_start(Evaluator *ev, Value first, Value limit, IrRef rising) {
  IrFunction *ir = ev->ir;
  IrRef from = number_as_float(ev, first), to = number_as_float(ev, limit);
  if (has_only_doubles(ev)) /* a NaN gives no trip */
    return ir_select(ir, rising, ir_binary(ir, IR_LE, from, to), ir_binary(ir, IR_LE, to, from));
  IrRef is_past =
      ir_select(ir, rising, ir_binary(ir, IR_LT, to, from), ir_binary(ir, IR_LT, from, to));
  return ir_unary(ir, IR_NOT, is_past);
}

static IrRef integers_start(Evaluator *ev, Value first, Value limit, IrRef rising) {
  IrRef falls = number_compare(ev, EVENT_LE, limit, first);
  if (!has_only_doubles(ev)) falls = ir_binary(ev->ir, IR_OR, falls, is_nan(ev, limit));
  return ir_select(ev->ir, rising, number_compare(ev, EVENT_LE, first, limit), falls);
}

static IrRange range_of(const IrFunction *ir, IrRef first, IrRef limit, IrRef rising) {
  IrRange from = ir_at(ir, first)->range, to = ir_at(ir, limit)->range,
          way = ir_at(ir, rising)->range;
  IrRange range = from;
  if (way.high && to.high > range.high) range.high = to.high;
  if (!way.low && to.low < range.low) range.low = to.low;
  return range;
}

/* Whether counting in integers gives the same numbers as counting in doubles. */
static bool counts_exactly(Evaluator *ev, Value first, Value limit, Value step) {
  if (first.kind != V_INTEGER || step.kind != V_INTEGER) return false;
  IrRef is_zero = ir_binary(ev->ir, IR_EQ, step.parts[INTEGER_PART], ir_int(ev->ir, 0));
  if (!assume_within(ev, is_zero, (IrRange){0, 0}) && !double_is_positive(ev, step, 1))
    return false;
  if (limit.kind == V_INTEGER || double_is_small(ev, step, SMALL_STEP)) return true;
  IrRef size = ir_unary(ev->ir, IR_ABS, limit.parts[FLOAT_PART]);
  IrRef is_held = ir_binary(ev->ir, IR_LE, size, float_constant(ev, LARGEST_HELD_INTEGER));
  return assume_within(ev, is_held, (IrRange){1, 1});
}

Counter counter_prepare(Evaluator *ev, int base, IrRef *starts) {
  IrFunction *ir = ev->ir;
  Value limit = control_value(ev, base + 1, "limit"), step = control_value(ev, base + 2, "step");
  Value first = control_value(ev, base, "initial value");
  if (!has_only_doubles(ev)) {
    fail_unless(ev, ir_unary(ir, IR_NOT, number_compare(ev, EVENT_EQ, step, value_of_int(ev, 0))),
                "'for' step is zero");
  } else if (!counts_exactly(ev, first, limit, step)) {
    first = double_as_float(ev, first);
    step = double_as_float(ev, step);
  }
  IrRef rising = is_rising(ev, step);
  IrRef integral = ir_binary(ir, IR_AND, number_is_integer(ev, first), number_is_integer(ev, step));
  Counter counter = {.range = {INT64_MIN, INT64_MAX}};
  IrRef last = 0;
  *starts = floats_start(ev, first, limit, rising);
  if (!is_false(ev, integral)) {
    IrRef from = first.parts[INTEGER_PART], to = integer_limit(ev, limit, rising);
    last = last_integer(ev, from, to, step.parts[INTEGER_PART], rising);
    *starts =
        ir_select(ir, integral, integers_start(ev, value_integer(from), limit, rising), *starts);
    if (is_true(ev, integral)) {
      IrRef end = ir_at(ir, last)->uniform && ir_at(ir, from)->uniform ? last : to;
      counter = (Counter){range_of(ir, from, to, rising), ir_select(ir, rising, from, end),
                          ir_select(ir, rising, end, from), 0};
      IrRef distance = ir_binary(ir, IR_SUB, counter.highest, counter.lowest);
      counter.further_trips =
          ir_binary(ir, IR_UDIV, distance, ir_unary(ir, IR_ABS, step.parts[INTEGER_PART]));
    }
  }
  Value start = value_mixed(ev, integral, first.parts[INTEGER_PART], number_as_float(ev, first));
  if (has_only_doubles(ev)) start = number_made_from(start, first, step);
  register_set(ev, base, integral_if(number_is_integral(first) && number_is_integral(step), start));
  register_set(ev, base + 1, value_mixed(ev, integral, last, number_as_float(ev, limit)));
  register_set(ev, base + 2,
               value_mixed(ev, integral, step.parts[INTEGER_PART], number_as_float(ev, step)));
  return counter;
}

IrRef counter_advance(Evaluator *ev, int base) {
  IrFunction *ir = ev->ir;
  Value now = register_get(ev, base), last = register_get(ev, base + 1),
        step = register_get(ev, base + 2);
  IrRef integral = number_is_integer(ev, step), rising = is_rising(ev, step);
  IrRef goes_on = 0, next_integer = 0, next_float = 0;
  if (step.kind != V_FLOAT) {
    IrRef at = now.parts[INTEGER_PART], end = last.parts[INTEGER_PART];
    next_integer = ir_binary(ir, IR_ADD, at, step.parts[INTEGER_PART]);
    goes_on = ir_select(ir, rising, ir_binary(ir, IR_LT, at, end), ir_binary(ir, IR_LT, end, at));
  }
  if (step.kind != V_INTEGER) {
    IrRef limit = number_as_float(ev, last);
    next_float = ir_binary(ir, IR_ADD, number_as_float(ev, now), step.parts[FLOAT_PART]);
    IrRef within = ir_select(ir, rising, ir_binary(ir, IR_LE, next_float, limit),
                             ir_binary(ir, IR_LE, limit, next_float));
    goes_on = goes_on ? ir_select(ir, integral, goes_on, within) : within;
  }
  Value next = next_integer ? number_either(ev, integral, next_integer, next_float)
                            : value_float(next_float);
  next = number_made_from(next, now, now);
  register_set(ev, base, integral_if(now.is_integral, next));
  return goes_on;
}
