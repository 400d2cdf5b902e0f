/* The standard functions that only LuaJIT has, or that differ from Lua 5.4's. */
#include "compiler/eval/builtins/builtin.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/tables/table.h"

#include <math.h>

static Values do_round(Evaluator *ev, const Builtin *self, Values args) {
  return values_one(ev, double_round(ev, self->detail, number_argument(ev, self, args, 0)));
}

static Values do_abs(Evaluator *ev, const Builtin *self, Values args) {
  Value number = number_argument(ev, self, args, 0);
  if (number.kind == V_INTEGER) return values_one(ev, number_negate(ev, IR_ABS, number));
  number = double_as_float(ev, number);
  number.parts[FLOAT_PART] = ir_unary(ev->ir, IR_ABS, number.parts[FLOAT_PART]);
  return values_one(ev, number);
}

/* Both parts keep the sign, and an infinity's fraction is 0. */
static Values do_modf(Evaluator *ev, const Builtin *self, Values args) {
  IrFunction *ir = ev->ir;
  Value number = number_argument(ev, self, args, 0);
  IrRef x = number_as_float(ev, number), whole = ir_unary(ir, IR_TRUNC, x);
  /* A fraction of 0 has the sign of x, and still has the derivative 1. */
  IrRef sign = ir_binary(ir, IR_COPYSIGN, float_constant(ev, 1), x);
  IrRef size =
      ir_binary(ir, IR_SUB, ir_binary(ir, IR_MUL, sign, x), ir_binary(ir, IR_MUL, sign, whole));
  IrRef is_infinite = ir_binary(ir, IR_EQ, ir_unary(ir, IR_ABS, x), float_constant(ev, INFINITY));
  IrRef rest = ir_binary(ir, IR_MUL, sign, ir_select(ir, is_infinite, float_constant(ev, 0), size));
  return VALUES(ev, double_round(ev, IR_TRUNC, number), value_float(rest));
}

static Values do_fmod(Evaluator *ev, const Builtin *self, Values args) {
  Value a = number_argument(ev, self, args, 0), b = number_argument(ev, self, args, 1);
  if (double_is_positive(ev, a, 0) && double_is_positive(ev, b, 1))
    return values_one(ev, number_divide(ev, IR_FMOD, a, b, ""));
  Value rest =
      value_float(ir_binary(ev->ir, IR_FMOD, number_as_float(ev, a), number_as_float(ev, b)));
  return values_one(ev, number_made_from(rest, a, b));
}

/* These take only numbers, and give the later one unless the earlier is strictly better. */
static Values do_extreme(Evaluator *ev, const Builtin *self, Values args) {
  Value best = number_argument(ev, self, args, 0);
  for (int i = 1; i < args.count && ev->alive; i++) {
    Value next = number_argument(ev, self, args, i);
    if (best.kind == V_INTEGER && next.kind == V_INTEGER) {
      best = value_integer(
          ir_binary(ev->ir, self->detail, best.parts[INTEGER_PART], next.parts[INTEGER_PART]));
      continue;
    }
    best = double_as_float(ev, best);
    next = double_as_float(ev, next);
    IrRef stays = self->detail == IR_MAXIMUM ? number_compare(ev, EVENT_LT, next, best)
                                             : number_compare(ev, EVENT_LT, best, next);
    best = value_select(ev, stays, best, next);
  }
  return values_one(ev, best);
}

static Values do_atan(Evaluator *ev, const Builtin *self, Values args) {
  return one_float(ev, ir_unary(ev->ir, IR_ATAN, float_argument(ev, self, args, 0)));
}

static Values do_log(Evaluator *ev, const Builtin *self, Values args) {
  IrFunction *ir = ev->ir;
  IrRef x = float_argument(ev, self, args, 0);
  if (args.count < 2) return one_float(ev, ir_unary(ir, IR_LOG, x));
  IrRef of_base = ir_unary(ir, IR_LOG2, float_argument(ev, self, args, 1));
  IrRef factor = ir_binary(ir, IR_DIV, float_constant(ev, 1), of_base);
  return one_float(ev, ir_binary(ir, IR_MUL, ir_unary(ir, IR_LOG2, x), factor));
}

static Values do_tonumber(Evaluator *ev, const Builtin *self, Values args) {
  return builtin_call_as_in_54(
      ev, self,
      values_with(ev, args, 0, cdata_unwrap(ev, any_argument(ev, self, args, 0), DTYPE_F64)));
}

static Values do_ipairs(Evaluator *ev, const Builtin *self, Values args) {
  Value list = argument_of_kind(ev, self, args, 0, TABLES | KIND(V_ARRAY) | KIND(V_VIEW), "table");
  Value handler = ev->inspector->host.honours_ipairs ? metamethod(ev, list, "__ipairs") : NIL;
  Cases cases = cases_by_kind(ev, handler, KIND(V_NIL));
  while (cases_next(ev, &cases, &handler))
    join_add(ev, &cases.join,
             handler.kind == V_NIL ? builtin_call_as_in_54(ev, self, args)
                                   : call(ev, handler, values_one(ev, list), 3, false));
  return join_finish(ev, &cases.join);
}

static Values do_unpack(Evaluator *ev, const Builtin *self, Values args) {
  argument_of_kind(ev, self, args, 0, TABLES, "table");
  return builtin_call(ev, builtin_named("table.unpack"), args);
}

/* The sizes are only hints. */
static Values do_new_table(Evaluator *ev, const Builtin *self, Values args) {
  for (int i = 0; i < 2; i++) number_argument(ev, self, args, i);
  return values_one(ev, table_construct(ev));
}

static Values do_in_lua(Evaluator *ev, const Builtin *self, Values args) {
  if (self->detail) note_cdata(ev);
  return call(ev, table_field(ev, luajit_part(ev, "functions"), self->name), args, MANY, false);
}

const Builtin luajit_builtins[] = {
    {"math.floor", do_round, IR_FLOOR},
    {"math.ceil", do_round, IR_CEIL},
    {"math.abs", do_abs, 0},
    {"math.modf", do_modf, 0},
    {"math.fmod", do_fmod, 0},
    {"math.max", do_extreme, IR_MAXIMUM},
    {"math.min", do_extreme, IR_MINIMUM},
    {"math.atan", do_atan, 0},
    {"math.log", do_log, 0},
    {"math.random", builtin_random_double, 0},
    {"math.randomseed", builtin_seed_double, 0},
    {"tonumber", do_tonumber, 0},
    {"ipairs", do_ipairs, 0},
    {"unpack", do_unpack, 0},
    {"table.new", do_new_table, 0},
    {"table.getn", do_in_lua, false},
    {"table.insert", do_in_lua, false},
    {"table.remove", do_in_lua, false},
    {"bit.tobit", do_in_lua, false},
    {"bit.bnot", do_in_lua, false},
    {"bit.band", do_in_lua, false},
    {"bit.bor", do_in_lua, false},
    {"bit.bxor", do_in_lua, false},
    {"bit.lshift", do_in_lua, false},
    {"bit.rshift", do_in_lua, false},
    {"bit.arshift", do_in_lua, false},
    {"bit.rol", do_in_lua, false},
    {"bit.ror", do_in_lua, false},
    {"bit.bswap", do_in_lua, false},
    {"bit.tohex", do_in_lua, false},
    {"ffi.new", do_in_lua, true},
    {"ffi.cast", do_in_lua, true},
    {NULL, NULL, 0},
};
