/* Indexing and length, on values of any kind, with their metamethods. */
#include "compiler/eval/operators/operator.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/builtins/builtin.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/stager.h"
#include "compiler/eval/tables/table.h"

static const char *operand_hint(const Evaluator *ev, Value value) {
  if (!value_is(value, KIND(V_INTEGER) | KIND(V_FLOAT) | KIND(V_BOOL))) return "";
  const IrValue *part = ir_at(ev->ir, value.parts[0] | value.parts[1] | value.parts[2]);
  while (part->op == IR_CONVERT || part->op == IR_COPY) part = ir_at(ev->ir, part->args[0]);
  return part->op != IR_INPUT ? ""
                              : ": operands arrive one element at a time, so to index an array, "
                                "capture it instead of passing it";
}

static Value cannot_index(Evaluator *ev, Value object) {
  if (object.kind == V_FOREIGN && object_at(ev, object.id)->concrete->kind == CONCRETE_USERDATA)
    refuse_if_reached(ev, false, "indexing a userdata%s",
                      variable_info(ev, 0)); /* as in io.stderr:write */
  refuse_foreign(ev, object, "indexing");
  return fail(ev, "attempt to index %s%s", wrong_operand(ev, object, 0), operand_hint(ev, object));
}

static Value get_through(Evaluator *ev, Value handler, Value object, Value key) {
  if (handler.kind == V_NIL) return NIL;
  if (!(value_kinds(ev, handler) & ~FUNCTIONS))
    return call_one(ev, handler, VALUES(ev, object, key));
  if (value_kinds(ev, handler) & (FUNCTIONS | KIND(V_NIL))) {
    Cases cases = cases_of(ev, handler);
    while (cases_next(ev, &cases, &handler))
      join_add_one(ev, &cases.join, get_through(ev, handler, object, key));
    return join_finish_one(ev, &cases.join);
  }
  nesting_enter(ev);
  Value result = index_get(ev, handler, key);
  nesting_leave(ev);
  return result;
}

static Value get_from_table(Evaluator *ev, Value table, Value key) {
  Value found = table_get(ev, table, key);
  if (!ev->alive || !(value_kinds(ev, found) & KIND(V_NIL))) return found;
  Value handler = metamethod(ev, table, "__index");
  if (handler.kind == V_NIL) return found;
  if (found.kind == V_NIL) return get_through(ev, handler, table, key);
  Cases cases = cases_by_kind(ev, found, KIND(V_NIL));
  while (cases_next(ev, &cases, &found))
    join_add_one(ev, &cases.join,
                 found.kind == V_NIL ? get_through(ev, handler, table, key) : found);
  return join_finish_one(ev, &cases.join);
}

/* Splits a union into cases. Its tables stay in one case, since table.c can read several at
 * once. */
static Cases cases_for_access(Evaluator *ev, Value object) {
  return value_kinds(ev, object) & TABLES ? cases_by_kind(ev, object, TABLES)
                                          : cases_of(ev, object);
}

static bool is_table(Evaluator *ev, Value value) {
  return !(value_kinds(ev, value) & ~TABLES);
}

Value index_get(Evaluator *ev, Value object, Value key) {
  if (!ev->alive) return NIL;
  if (is_table(ev, object)) return get_from_table(ev, object, key);
  if (object.kind == V_ARRAY) return array_get(ev, object, key);
  if (ev->stager && value_is(object, KIND(V_VIEW) | KIND(V_WRAPPED)))
    return ev->stager->get(ev, object, key);
  if (object.kind == V_WRAPPED && value_identical(key, value_of_text(ev, "grad")))
    return builtin_named("function.grad");
  if (value_is(object, STRINGS) && library(ev, LIBRARY_STRING_METATABLE).kind == V_TABLE)
    return get_through(ev, table_field(ev, library(ev, LIBRARY_STRING_METATABLE), "__index"),
                       object, key);
  if (object.kind != V_UNION) return cannot_index(ev, object);
  Cases cases = cases_for_access(ev, object);
  while (cases_next(ev, &cases, &object)) join_add_one(ev, &cases.join, index_get(ev, object, key));
  return join_finish_one(ev, &cases.join);
}

Value list_get(Evaluator *ev, Value list, Value index) {
  bool is_raw = host_language(ev)->follows_51 && is_table(ev, list);
  return (is_raw ? table_get : index_get)(ev, list, index);
}

static void set_in_table(Evaluator *ev, Value table, Value key, Value value) {
  Value handler = metamethod(ev, table, "__newindex");
  if (host_language(ev)->has_only_doubles && metamethod(ev, table, "__userdata").kind != V_NIL)
    reject(ev, "a write to a cdata%s", variable_info(ev, 0));
  if (handler.kind != V_NIL) {
    IrRef is_absent = value_has_kind(ev, table_get(ev, table, key), KIND(V_NIL));
    handler = value_select(ev, is_absent, handler, NIL);
  }
  if (handler.kind == V_NIL) {
    table_set(ev, table, key, value);
    return;
  }
  nesting_enter(ev);
  Cases cases = cases_of(ev, handler);
  while (cases_next(ev, &cases, &handler)) {
    if (handler.kind == V_NIL)
      table_set(ev, table, key, value);
    else if (value_is(handler, FUNCTIONS))
      call(ev, handler, VALUES(ev, table, key, value), 0, false);
    else
      index_set(ev, handler, key, value);
    join_add(ev, &cases.join, NO_VALUES);
  }
  join_finish(ev, &cases.join);
  nesting_leave(ev);
}

void index_set(Evaluator *ev, Value object, Value key, Value value) {
  if (!ev->alive) return;
  if (is_table(ev, object)) {
    set_in_table(ev, object, key, value);
  } else if (object.kind == V_ARRAY) {
    array_set(ev, object, values_one(ev, key), value);
  } else if (object.kind == V_VIEW) {
    ev->stager->set(ev, object, key, value);
  } else if (object.kind != V_UNION) {
    cannot_index(ev, object);
  } else {
    Cases cases = cases_for_access(ev, object);
    while (cases_next(ev, &cases, &object)) {
      index_set(ev, object, key, value);
      join_add(ev, &cases.join, NO_VALUES);
    }
    join_finish(ev, &cases.join);
  }
}

static Value length_of_table(Evaluator *ev, Value table) {
  Value handler = ev->inspector->host.ignores_len_and_pairs ? NIL : metamethod(ev, table, "__len");
  Cases cases = cases_by_kind(ev, handler, KIND(V_NIL));
  while (cases_next(ev, &cases, &handler))
    join_add_one(ev, &cases.join,
                 handler.kind == V_NIL ? table_length(ev, table)
                                       : call_one(ev, handler, VALUES(ev, table, table)));
  return join_finish_one(ev, &cases.join);
}

Value length_of(Evaluator *ev, Value value) {
  if (!ev->alive) return NIL;
  if (is_table(ev, value)) return length_of_table(ev, value);
  if (value.kind == V_STRING) return value_of_int(ev, (int64_t)ev->strings.items[value.id].length);
  if (value.kind == V_ARRAY) return array_length(ev, value);
  if (value.kind == V_VIEW) return ev->stager->length(ev, value);
  if (value.kind != V_UNION) {
    refuse_foreign(ev, value, "the length of");
    return fail(ev, "attempt to get length of %s%s", wrong_operand(ev, value, 0),
                operand_hint(ev, value));
  }
  Cases cases = cases_for_access(ev, value);
  while (cases_next(ev, &cases, &value)) join_add_one(ev, &cases.join, length_of(ev, value));
  return join_finish_one(ev, &cases.join);
}
