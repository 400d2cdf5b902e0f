/* math.random and math.randomseed. The generator is counter-based, so elements are independent. An
 * element that calls math.randomseed gets a private copy of the interpreter's generator instead,
 * which is written in internal/prelude.lua, or for LuaJIT in internal/luajit.lua. */
#include "compiler/eval/builtins/builtin.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"

#include <float.h>
#include <math.h>

/* Some releases of Lua convert a seed to a float, so a larger seed would not be portable. */
static const int64_t LARGEST_SEED = (int64_t)1 << 53;

/* The counter is the element, the number of draws that it has made, and the call's stream. */
static IrRef draw_by_counter(Evaluator *ev) {
  IrFunction *ir = ev->ir;
  Known unknown = {.must_vary = true};
  IrRef draws = cell_get(ev, ev->draw_cell).parts[INTEGER_PART];
  cell_set(ev, ev->draw_cell, value_integer(ir_binary(ir, IR_ADD, draws, ir_int(ir, 1))));
  ev->draws = true;
  IrRef stream =
      ir_binary(ir, IR_SHL, word_value(ev, WORD_STREAM, TYPE_I64, unknown), ir_int(ir, 32));
  return ir_emit(ir,
                 (IrValue){.op = IR_RANDOM,
                           .type = TYPE_I64,
                           .args = {word_value(ev, WORD_SEED, TYPE_I64, unknown),
                                    launch_position(ev), ir_binary(ir, IR_ADD, stream, draws)}});
}

static IrRef draw_bits(Evaluator *ev, Value generator) {
  if (generator.kind == V_NIL) return draw_by_counter(ev);
  return call_one(ev, prelude(ev, "next_bits"), values_one(ev, generator)).parts[INTEGER_PART];
}

static Value draw_float(Evaluator *ev, IrRef bits) {
  IrFunction *ir = ev->ir;
  int digits = significand_bits(ev);
  IrRef top = ir_convert(ir, ev->precision, ir_binary(ir, IR_SHR, bits, ir_int(ir, 64 - digits)));
  IrRef drawn = ir_binary(ir, IR_MUL, top, ir_float(ir, ev->precision, ldexp(1, -digits)));
  return value_float(ir_convert(ir, TYPE_F64, drawn));
}

static Value draw(Evaluator *ev, const Builtin *self, Values args, Value generator) {
  IrFunction *ir = ev->ir;
  IrRef bits = draw_bits(ev, generator);
  if (args.count > 2 || !ev->alive) return fail(ev, "wrong number of arguments to 'random'");
  if (args.count == 0) return draw_float(ev, bits);
  IrRef low = args.count == 2 ? integer_argument(ev, self, args, 0) : ir_int(ir, 1);
  IrRef high = integer_argument(ev, self, args, args.count - 1);
  IrRef is_raw = ir_binary(ir, IR_AND, ir_bool(ir, args.count == 1),
                           ir_binary(ir, IR_EQ, high, ir_int(ir, 0)));
  fail_unless(ev, ir_binary(ir, IR_OR, is_raw, ir_binary(ir, IR_LE, low, high)),
              "bad argument #%d to 'random' (interval is empty)", args.count);
  if (is_true(ev, is_raw) || !ev->alive) return value_integer(bits);
  IrRef span = ir_binary(ir, IR_SUB, high, low);
  Value offset = call_one(ev, prelude(ev, generator.kind == V_NIL ? "scale_bits" : "fit_bits"),
                          VALUES(ev, value_integer(bits), value_integer(span), generator));
  if (!ev->alive) return NIL;
  IrRef drawn = ir_binary(ir, IR_ADD, low, offset.parts[INTEGER_PART]);
  if (ir_is_const(ir, low) && ir_is_const(ir, high) && !ir_at(ir, drawn)->uniform)
    ir_at(ir, drawn)->range = (IrRange){ir_at(ir, low)->imm.i, ir_at(ir, high)->imm.i};
  return value_integer(ir_select(ir, is_raw, bits, drawn));
}

typedef Value Drawer(Evaluator *ev, const Builtin *self, Values args, Value generator);

static Values draw_with(Evaluator *ev, const Builtin *self, Values args, Drawer *drawer) {
  if (ev->request->purpose == PURPOSE_COMBINE) reject(ev, "math.random in a reduction or scan");
  Cases cases = cases_by_kind(ev, cell_get(ev, ev->generator_cell), KIND(V_NIL));
  for (Value generator; cases_next(ev, &cases, &generator);)
    join_add_one(ev, &cases.join, drawer(ev, self, args, generator));
  return join_finish(ev, &cases.join);
}

static Values do_random(Evaluator *ev, const Builtin *self, Values args) {
  return draw_with(ev, self, args, draw);
}

static Values do_randomseed(Evaluator *ev, const Builtin *self, Values args) {
  IrFunction *ir = ev->ir;
  if (args.count == 0) {
    refuse_if_reached(ev, false, "math.randomseed without a seed, which runs only on the host");
    return NO_VALUES;
  }
  args = with_default(ev, args, 1, value_of_int(ev, 0));
  IrRef first = integer_argument(ev, self, args, 0), second = integer_argument(ev, self, args, 1);
  IrRef shifted = ir_binary(ir, IR_ADD, first, ir_int(ir, LARGEST_SEED));
  fail_unless(ev, ir_binary(ir, IR_ULT, shifted, ir_int(ir, 2 * LARGEST_SEED + 1)),
              "bad argument #1 to 'randomseed' (past the limit of 2^53)");
  Values seeds = VALUES(ev, value_integer(first), value_integer(second));
  cell_set(ev, ev->generator_cell, call_one(ev, prelude(ev, "new_generator"), seeds));
  return seeds;
}

static IrRef draw_fraction(Evaluator *ev, Value generator, bool is_scaled) {
  IrFunction *ir = ev->ir;
  if (generator.kind != V_NIL)
    return call_one(ev, luajit_part(ev, "draw"), values_one(ev, generator)).parts[FLOAT_PART];
  if (!is_scaled) return draw_float(ev, draw_by_counter(ev)).parts[FLOAT_PART];
  IrRef top = ir_binary(ir, IR_SHR, draw_by_counter(ev), ir_int(ir, 64 - DBL_MANT_DIG));
  return ir_binary(ir, IR_MUL, ir_convert(ir, TYPE_F64, top),
                   float_constant(ev, ldexp(1, -DBL_MANT_DIG)));
}

/* LuaJIT scales a fraction and rounds it down, whatever the bounds are. */
static Value draw_double(Evaluator *ev, const Builtin *self, Values args, Value generator) {
  IrFunction *ir = ev->ir;
  IrRef fraction = draw_fraction(ev, generator, args.count > 0);
  if (args.count == 0 || !ev->alive) return value_float(fraction);
  Value one = value_of_int(ev, 1), low = one, count = number_argument(ev, self, args, 0);
  if (args.count > 1) {
    low = count;
    count = double_arithmetic(ev, EVENT_SUB, number_argument(ev, self, args, 1), low);
    count = double_arithmetic(ev, EVENT_ADD, count, one);
  }
  Value offset =
      double_round(ev, IR_FLOOR, double_arithmetic(ev, EVENT_MUL, value_float(fraction), count));
  if (double_is_positive(ev, count, 1) && double_is_small(ev, count, INT32_MAX)) {
    offset = value_integer(ir_convert(ir, TYPE_I64, offset.parts[FLOAT_PART]));
    int64_t most = ir_at(ir, count.parts[INTEGER_PART])->range.high;
    if (!ir_at(ir, offset.parts[INTEGER_PART])->uniform)
      ir_at(ir, offset.parts[INTEGER_PART])->range = (IrRange){0, most - 1};
  }
  return double_arithmetic(ev, EVENT_ADD, offset, low);
}

Values builtin_random_double(Evaluator *ev, const Builtin *self, Values args) {
  return draw_with(ev, self, args, draw_double);
}

Values builtin_seed_double(Evaluator *ev, const Builtin *self, Values args) {
  if (args.count == 0) return do_randomseed(ev, self, args);
  Value seed = value_float(float_argument(ev, self, args, 0));
  ev->needs_f64 = true; /* every bit of the seed's arithmetic counts */
  cell_set(ev, ev->generator_cell,
           call_one(ev, luajit_part(ev, "new_generator"), values_one(ev, seed)));
  return NO_VALUES;
}

const Builtin random_builtins[] = {
    {"math.random", do_random, 0},
    {"math.randomseed", do_randomseed, 0},
    {NULL, NULL, 0},
};
