/* Lua's basic functions. */
#include "compiler/eval/builtins/builtin.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/tables/table.h"

static Value table_argument(Evaluator *ev, const Builtin *self, Values args) {
  return argument_of_kind(ev, self, args, 0, TABLES, "table");
}

static Values do_type(Evaluator *ev, const Builtin *self, Values args) {
  Value value = any_argument(ev, self, args, 0), result = ABSENT;
  for (uint32_t i = 0; i < value_alternative_count(ev, value); i++) {
    Alternative one = value_alternative(ev, value, i);
    Value name = value_is(one.value, TABLES) ? type_of_tables(ev, one.value)
                                             : value_of_text(ev, type_name_of(ev, one.value));
    result = value_select(ev, one.guard, name, result);
  }
  return values_one(ev, result);
}

static Values do_tostring(Evaluator *ev, const Builtin *self, Values args) {
  Value value = any_argument(ev, self, args, 0);
  if (value.kind == V_UNION || (value.kind == V_BOOL && !ir_is_const(ev->ir, value.parts[0])))
    return for_each_alternative(ev, self, args, 0);
  Value handler = metamethod(ev, value, "__tostring");
  if (value_kinds(ev, handler) & KIND(V_NIL)) return values_one(ev, to_text(ev, value));
  return call(ev, handler, values_one(ev, value), 1, false);
}

static Values do_tonumber(Evaluator *ev, const Builtin *self, Values args) {
  if (values_at(args, 1).kind == V_NIL)
    return values_one(ev, to_number(ev, any_argument(ev, self, args, 0)));
  if (args.items[0].kind == V_UNION) return for_each_alternative(ev, self, args, 0);
  return call_pure(ev, self->name, VALUES(ev, args.items[0], pin_number(ev, args.items[1], pin)));
}

static void raise_value(Evaluator *ev, Value message, int level) {
  Cases cases = cases_of(ev, message);
  while (cases_next(ev, &cases, &message)) {
    if (message.kind == V_TABLE)
      message = or_default(ev, table_field(ev, message, "message"), message);
    const char *text =
        value_is(message, STRINGS | NUMBERS)
            ? string_text(ev, to_text(ev, message))
            : arena_format(ev->arena, "(error object is a %s value)", type_name_of(ev, message));
    fail_at_level(ev, level, text);
    if (message.kind == V_TEXT || (value_is(message, NUMBERS) && *text == '<')) note_shortfall(ev);
  }
}

static Values do_error(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  Key level;
  bool has_level = key_of(ev, values_at(args, 1), &level) && level.kind == KEY_INTEGER &&
                   level.bits > 0 && level.bits < MAX_NESTING;
  raise_value(ev, values_at(args, 0), has_level ? (int)level.bits : 1);
  return NO_VALUES;
}

static Values do_assert(Evaluator *ev, const Builtin *self, Values args) {
  Value value = any_argument(ev, self, args, 0);
  IrRef holds = decide(ev, value_truth(ev, value));
  assume_within(ev, holds, (IrRange){1, 1});
  Path passed = path_fork(ev, ir_unary(ev->ir, IR_NOT, holds));
  raise_value(ev, args.count > 1 ? args.items[1] : value_of_text(ev, "assertion failed!"), 1);
  path_resume(ev, passed);
  return values_prepend(ev, value_refine(ev, value), values_from(args, 1));
}

static Values do_select(Evaluator *ev, const Builtin *self, Values args) {
  int count = args.count - 1;
  if (values_at(args, 0).kind == V_STRING && *string_text(ev, args.items[0]) == '#')
    return values_one(ev, value_of_int(ev, count));
  IrFunction *ir = ev->ir;
  IrRef first = pin_by_choice(ev, integer_argument(ev, self, args, 0));
  IrRef from_end = ir_binary(ir, IR_ADD, first, ir_int(ir, count + 1));
  first = ir_select(ir, ir_binary(ir, IR_LT, first, ir_int(ir, 0)), from_end, first);
  fail_unless(ev, ir_binary(ir, IR_LT, ir_int(ir, 0), first),
              "bad argument #1 to 'select' (index out of range)");
  if (!ev->alive) return NO_VALUES;
  first = ir_binary(ir, IR_MINIMUM, first, ir_int(ir, count + 1));
  if (ir_is_const(ir, first)) return values_from(args, (int)ir_at(ir, first)->imm.i);
  ev->list_accesses++;
  Cases cases = cases_of_integer(ev, first, 1, count + 1);
  for (Value one; cases_next(ev, &cases, &one);)
    join_add(ev, &cases.join, values_from(args, (int)ir_at(ir, one.parts[INTEGER_PART])->imm.i));
  return join_finish(ev, &cases.join);
}

static Values do_ipairs(Evaluator *ev, const Builtin *self, Values args) {
  return VALUES(ev, builtin_named("ipairs iterator"), any_argument(ev, self, args, 0),
                value_of_int(ev, 0));
}

static Values do_ipairs_step(Evaluator *ev, const Builtin *self, Values args) {
  Value list = values_at(args, 0);
  if (value_kinds(ev, list) & KIND(V_ARRAY) && list.kind == V_UNION)
    return for_each_alternative(ev, self, args, 0);
  Value index = value_integer(
      ir_binary(ev->ir, IR_ADD, integer_argument(ev, self, args, 1), ir_int(ev->ir, 1)));
  ev->native_calls++;
  Value item = list.kind == V_ARRAY ? array_next(ev, list, index) : list_get(ev, list, index);
  ev->native_calls--;
  return VALUES(ev, value_select(ev, value_has_kind(ev, item, KIND(V_NIL)), NIL, index), item);
}

static Values do_next(Evaluator *ev, const Builtin *self, Values args) {
  Value table = table_argument(ev, self, args);
  return ev->alive ? table_next(ev, table, values_at(args, 1)) : NO_VALUES;
}

static Values do_pairs(Evaluator *ev, const Builtin *self, Values args) {
  Value table = table_argument(ev, self, args);
  Value handler =
      ev->inspector->host.ignores_len_and_pairs ? NIL : metamethod(ev, table, "__pairs");
  Cases cases = cases_by_kind(ev, handler, KIND(V_NIL));
  while (cases_next(ev, &cases, &handler))
    join_add(ev, &cases.join,
             handler.kind == V_NIL ? VALUES(ev, builtin_named("next"), table, NIL)
                                   : call(ev, handler, values_one(ev, table), 3, false));
  return join_finish(ev, &cases.join);
}

static Values do_rawget(Evaluator *ev, const Builtin *self, Values args) {
  Value table = table_argument(ev, self, args);
  return values_one(ev, table_get(ev, table, any_argument(ev, self, args, 1)));
}

static Values do_rawset(Evaluator *ev, const Builtin *self, Values args) {
  Value table = table_argument(ev, self, args);
  table_set(ev, table, values_at(args, 1), any_argument(ev, self, args, 2));
  return values_one(ev, table);
}

static Values do_rawequal(Evaluator *ev, const Builtin *self, Values args) {
  Value a = any_argument(ev, self, args, 0), b = any_argument(ev, self, args, 1);
  return values_one(ev, value_bool(raw_equal(ev, a, b)));
}

static Values do_rawlen(Evaluator *ev, const Builtin *self, Values args) {
  if (values_at(args, 0).kind == V_UNION) return for_each_alternative(ev, self, args, 0);
  if (value_is(values_at(args, 0), STRINGS)) return values_one(ev, length_of(ev, args.items[0]));
  Value table = table_argument(ev, self, args);
  return ev->alive ? values_one(ev, table_length(ev, table)) : NO_VALUES;
}

static Values do_getmetatable(Evaluator *ev, const Builtin *self, Values args) {
  Value value = any_argument(ev, self, args, 0);
  if (value.kind == V_UNION && value_kinds(ev, value) & STRINGS)
    return for_each_alternative(ev, self, args, 0);
  if (value_is(value, STRINGS)) return values_one(ev, library(ev, LIBRARY_STRING_METATABLE));
  refuse_foreign(ev, value, "the metatable of");
  return values_one(ev,
                    or_default(ev, metamethod(ev, value, "__metatable"), metatable_of(ev, value)));
}

static Values do_setmetatable(Evaluator *ev, const Builtin *self, Values args) {
  Value table = table_argument(ev, self, args);
  any_argument(ev, self, args, 1);
  Value metatable = argument_of_kind(ev, self, args, 1, TABLES | KIND(V_NIL), "nil or table");
  fail_unless(ev, value_has_kind(ev, metamethod(ev, table, "__metatable"), KIND(V_NIL)),
              "cannot change a protected metatable");
  Cases cases = cases_of_constants(ev, table);
  for (Value one; cases_next(ev, &cases, &one);) {
    if (one.kind == V_BOXED)
      boxed_set_field(ev, one, key_hidden(HIDDEN_HEADER), metatable);
    else
      field_set(ev, one.id, key_hidden(HIDDEN_HEADER), metatable);
    join_add(ev, &cases.join, NO_VALUES);
  }
  join_finish(ev, &cases.join);
  return values_one(ev, table);
}

/* The module must be loaded already, since only the interpreter can run its chunk. */
static Values do_require(Evaluator *ev, const Builtin *self, Values args) {
  Value name = argument_of_kind(ev, self, args, 0, STRINGS, "string");
  Value module = table_get(ev, library(ev, LIBRARY_LOADED), name);
  if (ev->alive && !is_true(ev, value_truth(ev, module)))
    refuse(ev, "require of the module '%s', which is not loaded yet",
           string_text(ev, to_text(ev, name)));
  return values_one(ev, module);
}

const Builtin base_builtins[] = {
    {"require", do_require, 0},
    {"type", do_type, 0},
    {"tostring", do_tostring, 0},
    {"tonumber", do_tonumber, 0},
    {"error", do_error, 0},
    {"assert", do_assert, 0},
    {"select", do_select, 0},
    {"ipairs", do_ipairs, 0},
    {"ipairs iterator", do_ipairs_step, 0},
    {"next", do_next, 0},
    {"pairs", do_pairs, 0},
    {"rawget", do_rawget, 0},
    {"rawset", do_rawset, 0},
    {"rawequal", do_rawequal, 0},
    {"rawlen", do_rawlen, 0},
    {"getmetatable", do_getmetatable, 0},
    {"setmetatable", do_setmetatable, 0},
    {NULL, NULL, 0},
};
