/* Lua's operators on values of any kind, with their metamethods. */
#include "compiler/eval/operators/operator.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/stager.h"
#include "compiler/eval/tables/table.h"

#include <string.h>

static const char *const METAMETHODS[] = {
    [EVENT_ADD] = "__add",   [EVENT_SUB] = "__sub",   [EVENT_MUL] = "__mul",
    [EVENT_MOD] = "__mod",   [EVENT_POW] = "__pow",   [EVENT_DIV] = "__div",
    [EVENT_IDIV] = "__idiv", [EVENT_BAND] = "__band", [EVENT_BOR] = "__bor",
    [EVENT_BXOR] = "__bxor", [EVENT_SHL] = "__shl",   [EVENT_SHR] = "__shr",
    [EVENT_UNM] = "__unm",   [EVENT_BNOT] = "__bnot", [EVENT_SUB_BY_ADDING] = "__sub",
    [EVENT_EQ] = "__eq",     [EVENT_LT] = "__lt",     [EVENT_LE] = "__le",
};

Value metatable_of(Evaluator *ev, Value value) {
  if (!(value_kinds(ev, value) & TABLES)) return NIL;
  if (!(value_kinds(ev, value) & ~TABLES))
    return table_get_key(ev, value, key_hidden(HIDDEN_HEADER));
  Cases cases = cases_by_kind(ev, value, TABLES);
  while (cases_next(ev, &cases, &value)) join_add_one(ev, &cases.join, metatable_of(ev, value));
  return join_finish_one(ev, &cases.join);
}

Value metamethod(Evaluator *ev, Value value, const char *name) {
  Value metatable = metatable_of(ev, value);
  if (metatable.kind == V_NIL) return NIL;
  if (!(value_kinds(ev, metatable) & KIND(V_NIL))) return table_field(ev, metatable, name);
  Cases cases = cases_by_kind(ev, metatable, TABLES);
  while (cases_next(ev, &cases, &metatable))
    join_add_one(ev, &cases.join, metatable.kind == V_NIL ? NIL : table_field(ev, metatable, name));
  return join_finish_one(ev, &cases.join);
}

Value binary_metamethod(Evaluator *ev, Value a, Value b, const char *name) {
  Value first = metamethod(ev, a, name);
  if (!(value_kinds(ev, first) & KIND(V_NIL))) return first;
  return or_default(ev, first, metamethod(ev, b, name));
}

void refuse_foreign(Evaluator *ev, Value value, const char *use) {
  Kinds kinds = ev->alive ? value_kinds(ev, value) : 0;
  if (kinds & KIND(V_VIEW)) refuse(ev, "%s an array", use);
  if (kinds & KIND(V_ARRAY)) refuse(ev, "%s a whole array; index it instead", use);
  if (kinds & KIND(V_TEXT)) refuse(ev, "%s a string that is built from run-time values", use);
  Value foreign = value_only(ev, value, KIND(V_FOREIGN) | KIND(V_WRAPPED));
  if (kinds && !strcmp(type_name_of(ev, foreign), "cdata"))
    reject(ev, "%s a cdata%s that is neither a 64-bit integer nor an array of numbers", use,
           variable_info(ev, 0));
  if (kinds && !strcmp(type_name_of(ev, foreign), "userdata"))
    refuse(ev, "%s a userdata%s", use, variable_info(ev, 0));
}

const char *wrong_operand(Evaluator *ev, Value value, int operand) {
  const char *type = type_name_of(ev, value), *name = variable_info(ev, operand);
  if (!*name || !host_language(ev)->follows_51)
    return arena_format(ev->arena, "a %s value%s", type, name);
  return arena_format(ev->arena, "%.*s (a %s value)", (int)strlen(name) - 3, name + 2, type);
}

static Value arithmetic(Evaluator *ev, Event event, Value a, Value b) {
  return (has_only_doubles(ev) ? double_arithmetic : number_arithmetic)(ev, event, a, b);
}

static Value operate_without_metamethod(Evaluator *ev, Event event, Value a, Value b) {
  bool is_bitwise = (event >= EVENT_BAND && event <= EVENT_SHR) || event == EVENT_BNOT;
  Value x = is_bitwise ? a : to_number(ev, a), y = is_bitwise ? b : to_number(ev, b);
  refuse_foreign(ev, value_only(ev, a, ~(Kinds)STRINGS), "arithmetic on");
  refuse_foreign(ev, value_only(ev, b, ~(Kinds)STRINGS), "arithmetic on");
  for (int side = 0; side < 2; side++)
    fail_unless(ev, value_has_kind(ev, side ? y : x, NUMBERS), "attempt to perform %s on %s",
                is_bitwise ? "bitwise operation" : "arithmetic",
                wrong_operand(ev, value_only(ev, side ? b : a, ~(Kinds)NUMBERS), side));
  if (!ev->alive) return NIL;
  return arithmetic(ev, event == EVENT_SUB_BY_ADDING && !value_is(a, NUMBERS) ? EVENT_SUB : event,
                    value_only(ev, x, NUMBERS), value_only(ev, y, NUMBERS));
}

Value operate(Evaluator *ev, Event event, Value a, Value b) {
  if (value_is(a, NUMBERS) && value_is(b, NUMBERS)) return arithmetic(ev, event, a, b);
  if ((value_kinds(ev, a) | value_kinds(ev, b)) & KIND(V_VIEW))
    return ev->stager->operate(ev, event, a, b);
  Value handler = binary_metamethod(ev, a, b, METAMETHODS[event]);
  if (handler.kind == V_CLOSURE) return call_one(ev, handler, VALUES(ev, a, b));
  Cases cases = cases_by_kind(ev, handler, KIND(V_NIL));
  while (cases_next(ev, &cases, &handler)) {
    Value x = value_refine(ev, a), y = value_refine(ev, b);
    join_add_one(ev, &cases.join,
                 handler.kind == V_NIL ? operate_without_metamethod(ev, event, x, y)
                                       : call_one(ev, handler, VALUES(ev, x, y)));
  }
  return join_finish_one(ev, &cases.join);
}

static IrRef same_object(Evaluator *ev, Value a, Value b) {
  if (a.id == b.id) return ir_bool(ev->ir, true);
  const Object *x = object_at(ev, a.id), *y = object_at(ev, b.id);
  if (x->is_copy && y->is_copy)
    box_or_refuse(ev, a.id,
                  "a comparison of tables that have been passed through a run-time recursion");
  ev->relies_on_identity |= x->is_captured && y->is_captured;
  return ir_bool(ev->ir, false);
}

static IrRef table_identity(Evaluator *ev, Value table) {
  return table.kind == V_PICK ? table.parts[INTEGER_PART] : ir_int(ev->ir, table.id);
}

static IrRef single_equal(Evaluator *ev, Value a, Value b) {
  IrFunction *ir = ev->ir;
  Kinds kinds = KIND(a.kind) | KIND(b.kind);
  if (!(kinds & ~NUMBERS)) return number_compare(ev, EVENT_EQ, a, b);
  if (!(kinds & ~STRINGS) && kinds & KIND(V_TEXT))
    refuse(ev, "a comparison with a string that is built from run-time values");
  if (kinds & KIND(V_GATHERED)) {
    if (!(kinds & ~TABLES)) avoid_columns(ev);
    return ir_bool(ir, false);
  }
  if (kinds & KIND(V_BOXED))
    return kinds == KIND(V_BOXED) && a.id == b.id
               ? ir_binary(ir, IR_EQ, a.parts[INTEGER_PART], b.parts[INTEGER_PART])
               : ir_bool(ir, false);
  if (!(kinds & ~TABLES) && kinds & KIND(V_PICK)) {
    ev->relies_on_identity = true;
    return ir_binary(ir, IR_EQ, table_identity(ev, a), table_identity(ev, b));
  }
  if (a.kind != b.kind) return ir_bool(ir, false);
  if (a.kind == V_BOOL) return ir_binary(ir, IR_EQ, a.parts[0], b.parts[0]);
  if (a.kind == V_ARRAY && !value_identical(a, b)) refuse(ev, "a comparison of two arrays");
  if (a.kind == V_VIEW) {
    /* Two captured arrays may be one, and so may an array and another from an earlier trip. */
    IrRef x = a.parts[FLOAT_PART], y = b.parts[FLOAT_PART];
    if (x != y && !(ir_is_const(ir, x) && ir_is_const(ir, y) &&
                    (ir_at(ir, x)->imm.f < 0 || ir_at(ir, y)->imm.f < 0)))
      refuse(ev, "a comparison of two arrays");
    return ir_bool(ir, x == y);
  }
  if (value_is(a, KIND(V_NIL) | KIND(V_STRING) | KIND(V_BUILTIN) | KIND(V_METHOD)))
    return ir_bool(ir, a.id == b.id);
  return same_object(ev, a, b);
}

IrRef raw_equal(Evaluator *ev, Value a, Value b) {
  IrFunction *ir = ev->ir;
  IrRef equal = ir_bool(ir, false);
  for (uint32_t i = 0; i < value_alternative_count(ev, a); i++) {
    for (uint32_t j = 0; j < value_alternative_count(ev, b); j++) {
      Alternative x = value_alternative(ev, a, i), y = value_alternative(ev, b, j);
      IrRef same = ir_binary(ir, IR_AND, single_equal(ev, x.value, y.value), x.guard);
      equal = ir_binary(ir, IR_OR, equal, ir_binary(ir, IR_AND, same, y.guard));
    }
  }
  return equal;
}

static Value truth_of_call(Evaluator *ev, Value handler, Value a, Value b) {
  return value_bool(value_truth(ev, call_one(ev, handler, VALUES(ev, a, b))));
}

/* In Lua 5.1, two tables must have the same __eq. A cdata is also compared with a number. */
static IrRef asks_in_51(Evaluator *ev, Value a, Value b, IrRef are_tables) {
  IrFunction *ir = ev->ir;
  IrRef agree = raw_equal(ev, metamethod(ev, a, "__eq"), metamethod(ev, b, "__eq"));
  IrRef asks = ir_binary(ir, IR_AND, are_tables, agree);
  for (int side = 0; side < 2; side++) {
    IrRef is_cdata = value_has_kind(ev, metamethod(ev, side ? b : a, "__dtype"), ~KIND(V_NIL));
    asks = ir_binary(ir, IR_OR, asks,
                     ir_binary(ir, IR_AND, is_cdata, value_has_kind(ev, side ? a : b, NUMBERS)));
  }
  return asks;
}

static Value equal(Evaluator *ev, Value a, Value b) {
  IrFunction *ir = ev->ir;
  IrRef same = raw_equal(ev, a, b);
  bool follows_51 = host_language(ev)->follows_51;
  Kinds asked = follows_51 ? TABLES | NUMBERS : TABLES;
  Kinds first = value_kinds(ev, a) & asked, second = value_kinds(ev, b) & asked;
  if (is_true(ev, same) || !first || !second || !((first | second) & TABLES))
    return value_bool(same);
  Value handler = binary_metamethod(ev, a, b, "__eq");
  IrRef asks = ir_binary(ir, IR_AND, value_has_kind(ev, a, TABLES), value_has_kind(ev, b, TABLES));
  if (follows_51) asks = asks_in_51(ev, a, b, asks);
  asks = ir_binary(ir, IR_AND, asks, value_has_kind(ev, handler, ~KIND(V_NIL)));
  Join join = join_here(ev);
  Path settled = path_fork(ev, ir_binary(ir, IR_AND, asks, ir_unary(ir, IR_NOT, same)));
  join_add_one(ev, &join,
               truth_of_call(ev, value_only(ev, handler, ~KIND(V_NIL)), value_only(ev, a, asked),
                             value_only(ev, b, asked)));
  path_resume(ev, settled);
  join_add_one(ev, &join, value_bool(same));
  return join_finish_one(ev, &join);
}

static Value order_singles(Evaluator *ev, Event event, Value a, Value b) {
  if (value_is(a, NUMBERS) && value_is(b, NUMBERS))
    return value_bool(number_compare(ev, event, a, b));
  if (a.kind == V_STRING && b.kind == V_STRING) {
    int order = strcoll(string_text(ev, a), string_text(ev, b));
    if (order == 0)
      order = (ev->strings.items[a.id].length > ev->strings.items[b.id].length) -
              (ev->strings.items[a.id].length < ev->strings.items[b.id].length);
    return value_of_bool(ev, event == EVENT_LT ? order < 0 : order <= 0);
  }
  refuse_foreign(ev, a, "a comparison with");
  refuse_foreign(ev, b, "a comparison with");
  const char *first = type_name_of(ev, a), *second = type_name_of(ev, b);
  if (!strcmp(first, second)) return fail(ev, "attempt to compare two %s values", first);
  return fail(ev, "attempt to compare %s with %s", first, second);
}

static Value order_without_metamethod(Evaluator *ev, Event event, Value a, Value b) {
  if (a.kind != V_UNION && b.kind != V_UNION) return order_singles(ev, event, a, b);
  bool splits_first = a.kind == V_UNION;
  Cases cases = cases_of(ev, splits_first ? a : b);
  while (cases_next(ev, &cases, splits_first ? &a : &b))
    join_add_one(ev, &cases.join, order_without_metamethod(ev, event, a, b));
  return join_finish_one(ev, &cases.join);
}

static Value order(Evaluator *ev, Event event, Value a, Value b, bool by_opposite) {
  if (!((value_kinds(ev, a) | value_kinds(ev, b)) & TABLES))
    return order_without_metamethod(ev, event, a, b);
  Value handler = by_opposite ? binary_metamethod(ev, b, a, "__lt")
                              : binary_metamethod(ev, a, b, METAMETHODS[event]);
  Cases cases = cases_by_kind(ev, handler, KIND(V_NIL));
  while (cases_next(ev, &cases, &handler)) {
    Value x = value_refine(ev, a), y = value_refine(ev, b), result;
    if (handler.kind != V_NIL && by_opposite)
      result = value_bool(ir_unary(ev->ir, IR_NOT, truth_of_call(ev, handler, y, x).parts[0]));
    else if (handler.kind != V_NIL)
      result = truth_of_call(ev, handler, x, y);
    else if (event == EVENT_LE && !by_opposite && ev->inspector->host.le_falls_back_to_lt)
      result = order(ev, event, x, y, true);
    else
      result = order_without_metamethod(ev, event, x, y);
    join_add_one(ev, &cases.join, result);
  }
  return join_finish_one(ev, &cases.join);
}

IrRef compare(Evaluator *ev, Event event, Value a, Value b) {
  return value_truth(ev, event == EVENT_EQ ? equal(ev, a, b) : order(ev, event, a, b, false));
}
