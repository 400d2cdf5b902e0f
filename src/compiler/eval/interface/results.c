/* Turns what the function returns into the program's outputs. */
#include "compiler/eval/interface/interface.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/tables/table.h"

static void add_output(Evaluator *ev, Interface *interface, DType dtype, Value value) {
  IrRef parts[2];
  element_cast(ev, dtype, value, parts);
  VEC_PUSH(ev->arena, interface->output_dtypes, dtype);
  VEC_PUSH(ev->arena, interface->outputs, parts[0]);
  if (dtypes[dtype].kind == KIND_COMPLEX) VEC_PUSH(ev->arena, interface->outputs, parts[1]);
}

/* Numbers that are all doubles give floats, and whole ones stay exact. Only cdata give integers. */
static DType dtype_of_doubles(Evaluator *ev, Value value, bool is_narrow) {
  DType of_cdata = cdata_dtype(ev, value);
  if (of_cdata == DTYPE_NONE)
    return is_narrow && double_acts_as_whole(ev, value) ? DTYPE_F64 : DTYPE_NONE;
  if (!(value_kinds(ev, value) & NUMBERS)) return of_cdata;
  Value is_exact = call_one(ev, luajit_part(ev, "fits_double"), values_one(ev, value));
  fall_short_unless(ev, value_truth(ev, is_exact),
                    "a result is a cdata that f64 cannot hold: give the function a dtype");
  return DTYPE_F64;
}

/* Infers the result's dtype. It converts an integral *result, such as that of math.floor, to an
 * integer. */
static DType natural_dtype(Evaluator *ev, const Interface *interface, Value *result) {
  Value value = *result;
  bool is_narrow = ev->precision == TYPE_F32;
  Kinds kinds = value_kinds(ev, value);
  if (kinds & KIND(V_BOOL) && kinds != KIND(V_BOOL))
    refuse(ev, "a result that is sometimes a boolean and sometimes a number");
  DType of_doubles =
      has_only_doubles(ev)
          ? dtype_of_doubles(ev, value, is_narrow || interface->float_dtype < DTYPE_F64)
          : DTYPE_NONE;
  if (of_doubles != DTYPE_NONE) return of_doubles;
  if (kinds & TABLES) return is_narrow ? DTYPE_C64 : DTYPE_C128;
  if (value.kind == V_BOOL) return DTYPE_BOOL;
  if (number_is_integral(value) && !has_only_doubles(ev)) {
    IrRef is_exact;
    *result = value_integer(number_as_integer(ev, value, &is_exact));
    fail_unless(ev, is_exact, "a result of math.floor or math.ceil has no integer representation");
    return DTYPE_I64;
  }
  if (interface->float_dtype != DTYPE_NONE) return interface->float_dtype;
  return is_narrow ? DTYPE_F32 : DTYPE_F64;
}

static void add_keys(Evaluator *ev, uint32_t table, Keys *keys, bool may_repeat) {
  Keys found = {0};
  Value whole = value_named(V_TABLE, table);
  if (object_at(ev, table)->memory.capacity) {
    int64_t length = table_longest(ev, whole, memory_length(ev, table), 0);
    for (int64_t i = 1; i <= length; i++) VEC_PUSH(ev->arena, found, key_integer(i));
  }
  Pairs pairs = object_keyed_pairs(ev, table);
  VEC_EACH (pair, pairs)
    if (pair->value.kind != V_NIL)
      refuse(ev, "a result whose key is a table or closure made by the function");
  Ids order = table_order(ev, table);
  VEC_EACH (cell, order)
    if (cell_get(ev, *cell).kind != V_NIL) VEC_PUSH(ev->arena, found, cell_at(ev, *cell)->key);
  VEC_EACH (key, found) {
    bool is_new = true;
    for (uint32_t i = 0; may_repeat && i < keys->count; i++)
      is_new &= !key_equal(keys->items[i], *key);
    if (is_new) VEC_PUSH(ev->arena, *keys, *key);
  }
  if (keys->count > MAX_VALUE_LIST)
    reject(ev, "a result with more than the limit of %d fields", MAX_VALUE_LIST);
}

Keys record_keys(Evaluator *ev, Value tables) {
  Keys keys = {0};
  for (uint32_t i = 0; i < value_alternative_count(ev, tables); i++) {
    Ids ids = tables_of(ev, value_alternative(ev, tables, i).value);
    VEC_EACH (id, ids) add_keys(ev, *id, &keys, keys.count > 0);
  }
  return keys;
}

static bool is_plain_data(Evaluator *ev, Value value, int depth) {
  if (value.kind != V_TABLE)
    return !(value_kinds(ev, value) & (FUNCTIONS | KIND(V_FOREIGN) | KIND(V_WRAPPED)));
  if (depth > MAX_RECORD_DEPTH) return false;
  Ids order = table_order(ev, value.id);
  spend(ev, order.count);
  VEC_EACH (cell, order)
    if (!is_plain_data(ev, cell_get(ev, *cell), depth + 1)) return false;
  return true;
}

/* Whether a field is a captured table, such as a class, that the result should refer to and not
 * copy. */
static bool is_shared_object(Evaluator *ev, Value value, int depth) {
  if (depth == 0 || value.kind != V_TABLE || !object_at(ev, value.id)->is_captured) return false;
  VEC_EACH (cell, object_at(ev, value.id)->cells)
    if (cell_at(ev, *cell)->write) return false;
  return !is_plain_data(ev, value, depth);
}

static void add_result(Evaluator *ev, Interface *interface, Concrete key, Value value, int depth);

static void add_record(Evaluator *ev, Interface *interface, Concrete key, Value table, int depth) {
  if (depth > MAX_RECORD_DEPTH)
    reject(ev, "a result whose tables have a cycle, or nest deeper than the limit of %d",
           MAX_RECORD_DEPTH);
  Keys keys = record_keys(ev, table);
  ResultNode node = {.kind = RESULT_RECORD, .key = key, .field_count = keys.count};
  if (!concrete_of_constant(ev, metatable_of(ev, table), &node.value))
    refuse(ev, "a result whose metatable depends on data, or is made by the function");
  VEC_PUSH(ev->arena, interface->results, node);
  VEC_EACH (field, keys) {
    if (!concrete_of_constant(ev, key_value(ev, *field), &key))
      refuse(ev, "a result with an array as a key");
    add_result(ev, interface, key, table_get_key(ev, table, *field), depth + 1);
  }
}

static void add_result(Evaluator *ev, Interface *interface, Concrete key, Value value, int depth) {
  ResultNode node = {.kind = RESULT_CONSTANT, .key = key};
  spend(ev, 8);
  if (value.kind == V_NIL && depth == 0) reject(ev, "a result that is always nil");
  fail_unless(ev, value_has_kind(ev, value, ~KIND(V_NIL)),
              "a result is nil, which an array cannot hold");
  if (!ev->alive) return;
  value = unbox(ev, value_only(ev, value, ~KIND(V_NIL)));
  if (!ev->alive) return;
  Kinds kinds = value_kinds(ev, value);
  bool is_numeric = is_complex(ev, value) || cdata_dtype(ev, value) != DTYPE_NONE;
  if (!(kinds & ~(NUMBERS | KIND(V_BOOL) | (is_numeric ? TABLES : 0)))) {
    node.kind = RESULT_OUTPUT;
    DType dtype = ev->request->dtype;
    if (dtype == DTYPE_NONE) dtype = natural_dtype(ev, interface, &value);
    add_output(ev, interface, dtype, value);
  } else if (!(kinds & ~TABLES) && !is_shared_object(ev, value, depth)) {
    add_record(ev, interface, key, value, depth);
    return;
  } else if (value.kind == V_UNION && kinds & (NUMBERS | TABLES | KIND(V_BOOL))) {
    refuse(
        ev, "a result that is sometimes a %s and sometimes a %s", type_name_of(ev, value),
        type_name_of(ev, value_only(ev, value, ~KIND(value_alternative(ev, value, 0).value.kind))));
  } else if (depth == 0 || !concrete_of_constant(ev, value, &node.value)) {
    refuse(ev, "a result that is a %s, which an array cannot hold",
           kinds & KIND(V_ARRAY) ? "whole array" : type_name_of(ev, value));
  }
  VEC_PUSH(ev->arena, interface->results, node);
}

Values results_that_count(Evaluator *ev, Values results) {
  /* Drops trailing results that are nil or a message, as in `return nil, "why"`. An element that
   * succeeds does not have them. */
  while (results.count > 0) {
    Kinds last = value_kinds(ev, results.items[results.count - 1]);
    if (!(last & KIND(V_NIL)) || last & ~(KIND(V_NIL) | STRINGS)) break;
    results.count--;
  }
  if (results.count == 0) reject(ev, "a function that returns nothing, or only nil");
  return results;
}

static void add_results(Evaluator *ev, Interface *interface, Values results) {
  results = results_that_count(ev, results);
  for (int i = 0; i < results.count && ev->alive; i++)
    add_result(ev, interface, (Concrete){.kind = CONCRETE_NIL}, value_refine(ev, results.items[i]),
               0);
}

static bool was_changed(Evaluator *ev, const Interface *interface, Value before, Value after) {
  if (!value_identical(before, after)) return true;
  if (before.kind != V_TABLE || object_at(ev, before.id)->is_captured) return false;
  VEC_EACH (cell, object_at(ev, before.id)->cells)
    if (!value_identical(state_get(&interface->start, *cell), state_get(&ev->state, *cell)))
      return true;
  return false;
}

/* A field of apply's target: the operand there, the value that the function received, and its final
 * value. */
typedef struct {
  Value given, seen, now;
} Place;

static Value field_at_start(Evaluator *ev, const Interface *interface, Value table, Key key) {
  uint32_t cell = table.kind == V_TABLE ? cell_find(ev, table.id, key) : 0;
  if (memory_holds(object_at(ev, table.id), key)) return ABSENT;
  return cell ? cell_value(ev, &interface->start, cell) : NIL;
}

/* Adds the outputs that update `place`. Where `returned` is not nil, it overrides place.now. */
static void update(Evaluator *ev, Interface *interface, Place place, Value returned, int depth) {
  if (place.given.kind == V_ARRAY) {
    const Concrete *array = object_at(ev, place.given.id)->concrete;
    Value value = or_default(ev, returned, place.now);
    if (!was_changed(ev, interface, place.seen, value)) return;
    VEC_PUSH(ev->arena, interface->targets, array->handle);
    add_output(ev, interface, array->dtype, value);
    return;
  }
  fail_unless(ev, value_has_kind(ev, returned, TABLES | KIND(V_NIL)),
              "cannot store a %s value in a record",
              type_name_of(ev, value_only(ev, returned, ~(TABLES | KIND(V_NIL)))));
  fail_unless(ev, value_has_kind(ev, place.now, TABLES),
              "a record was replaced by another kind of value");
  if (!ev->alive || depth > MAX_RECORD_DEPTH) return;
  Value now = unbox(ev, value_only(ev, place.now, TABLES));
  returned = or_default(ev, unbox(ev, value_only(ev, returned, TABLES | KIND(V_NIL))), now);
  if (!ev->alive) return;
  Keys keys = record_keys(ev, returned);
  add_keys(ev, place.given.id, &keys, true);
  VEC_EACH (key, keys) {
    Place field = {field_get(ev, place.given.id, *key),
                   field_at_start(ev, interface, place.seen, *key), table_get_key(ev, now, *key)};
    Value value = table_get_key(ev, returned, *key);
    bool is_record = field.given.kind == V_TABLE && field.seen.kind == V_TABLE &&
                     !object_at(ev, field.seen.id)->is_captured;
    if (field.given.kind == V_ARRAY || is_record)
      update(ev, interface, field, value, depth + 1);
    else if (ev->alive && !value_identical(field.seen, or_default(ev, value, field.now)))
      reject(ev, "an assignment to the field '%s', for which the target has no array",
             key_text(ev, *key));
    if (!ev->alive) return;
  }
}

/* If a function of i64 elements may return a float, its output is f64, so that it is not
 * truncated. */
static void add_combined(Evaluator *ev, Interface *interface, Value value) {
  DType dtype = ev->request->dtype;
  bool may_be_float =
      value_kinds(ev, value) & (KIND(V_FLOAT) | KIND(V_MIXED)) && !value.is_integral;
  if (dtype == DTYPE_I64 && value.kind != V_INTEGER && double_acts_as_whole(ev, value)) {
    IrRef fits;
    value = value_integer(number_as_integer(ev, value, &fits));
    fall_short_unless(ev, fits, "a result is too large for i64");
    may_be_float = false;
  }
  add_output(ev, interface, dtype == DTYPE_I64 && may_be_float ? DTYPE_F64 : dtype, value);
}

void bind_results(Evaluator *ev, Interface *interface, Values results) {
  Value seen = values_at(interface->args, 0);
  switch (ev->request->purpose) {
  case PURPOSE_STENCIL:
  case PURPOSE_MAP: add_results(ev, interface, results); break;
  case PURPOSE_COMBINE: add_combined(ev, interface, values_at(results, 0)); break;
  case PURPOSE_APPLY:
    if (interface->target.kind != V_ARRAY &&
        (seen.kind != V_TABLE || object_at(ev, seen.id)->is_captured))
      arena_raise(ev->arena, "the target of apply must be an array or a table of arrays");
    update(ev, interface, (Place){interface->target, seen, seen}, values_at(results, 0), 0);
    break;
  case PURPOSE_KERNEL:
  case PURPOSE_PULLBACK: break;
  }
}
