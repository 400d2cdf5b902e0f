/* Raw access to tables. An entry with a constant key is a cell, and costs nothing at run time. */
#include "compiler/eval/tables/table.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"

#include <stdlib.h>

enum { WIDEST_SELECTED_WRITE = 32, MOST_UNKNOWN_ENTRIES = 64 };

Value table_new(Evaluator *ev) {
  uint32_t id = object_new(ev, V_TABLE);
  object_at(ev, id)->site = current_site(ev);
  cell_set(ev, object_at(ev, id)->header, NIL);
  memory_attach(ev, id);
  return value_named(V_TABLE, id);
}

static Value get_one(Evaluator *ev, uint32_t table, Key key) {
  ev->list_accesses += key.kind == KEY_INTEGER;
  if (memory_holds(object_at(ev, table), key))
    return memory_get(ev, table, ir_int(ev->ir, key.bits));
  Value entry = key.kind == KEY_INTEGER && column_is_resized(ev, table)
                    ? column_get_number(ev, value_named(V_TABLE, table), key_value(ev, key))
                    : ABSENT;
  return entry.kind != V_ABSENT ? entry : field_get(ev, table, key);
}

static bool has_memory(Evaluator *ev, Value table) {
  Ids tables = tables_of(ev, table);
  VEC_EACH (id, tables)
    if (object_at(ev, *id)->memory.capacity) return true;
  return false;
}

Value table_get_key(Evaluator *ev, Value table, Key key) {
  if (table.kind == V_TABLE) return get_one(ev, table.id, key);
  if (table.kind == V_BOXED) return boxed_get_key(ev, table, key);
  if (table.kind == V_GATHERED) return column_get_key(ev, table, key);
  if (table.kind == V_PICK && (key.kind != KEY_INTEGER || !has_memory(ev, table))) {
    Ids tables = tables_of(ev, table);
    Value *values = ARENA_NEW(ev->arena, Value, tables.count);
    for (uint32_t i = 0; i < tables.count; i++) values[i] = get_one(ev, tables.items[i], key);
    return pick_among(ev, table, values);
  }
  if (value_kinds(ev, table) == KIND(V_TABLE) && key.kind != KEY_INTEGER) {
    Value result = ABSENT;
    for (uint32_t i = value_alternative_count(ev, table); i-- > 0;) {
      Alternative one = value_alternative(ev, table, i);
      result = value_select(ev, one.guard, field_get(ev, one.value.id, key), result);
    }
    return result;
  }
  Cases cases = table.kind == V_PICK ? cases_of_constants(ev, table) : cases_of(ev, table);
  while (cases_next(ev, &cases, &table))
    join_add_one(ev, &cases.join, table_get_key(ev, table, key));
  return join_finish_one(ev, &cases.join);
}

Value table_field(Evaluator *ev, Value table, const char *name) {
  return table_get(ev, table, value_of_text(ev, name));
}

/* Sets *constant if the key is a constant, or can be pinned as one. Otherwise it returns false. */
static bool settle_key(Evaluator *ev, Value *key, Key *constant) {
  if (key->kind == V_TEXT) refuse(ev, "a key that is a string built from run-time values");
  *key = pin_number(ev, *key, pin_by_choice);
  ev->relies_on_identity |= value_is(*key, TABLES | KIND(V_CLOSURE));
  if (value_is(*key, KIND(V_ARRAY) | KIND(V_VIEW))) refuse(ev, "a key that is an array");
  return key_of(ev, *key, constant);
}

static Value get_by_object(Evaluator *ev, Value table, Value key) {
  Cases cases = cases_of_constants(ev, table);
  while (cases_next(ev, &cases, &table))
    join_add_one(ev, &cases.join, table.kind == V_TABLE ? object_key_get(ev, table.id, key) : NIL);
  return join_finish_one(ev, &cases.join);
}

static bool holds_all_of(Evaluator *ev, uint32_t table, uint32_t other) {
  Ids cells = object_at(ev, other)->cells;
  spend(ev, cells.count / 8);
  VEC_EACH (cell, cells)
    if (!value_identical(cell_get(ev, *cell), field_get(ev, table, cell_at(ev, *cell)->key)))
      return false;
  return true;
}

/* If a union's tables all have identical entries, returns the first, since a read may use any of
 * them. This happens when a table is built on demand, by this element or an earlier one. */
static Value one_of_identical(Evaluator *ev, Value tables) {
  if (tables.kind != V_UNION || value_kinds(ev, tables) != KIND(V_TABLE)) return tables;
  Value first = value_alternative(ev, tables, 0).value;
  for (uint32_t i = 0; i < value_alternative_count(ev, tables); i++) {
    uint32_t other = value_alternative(ev, tables, i).value.id;
    if (object_at(ev, other)->is_captured || object_at(ev, other)->memory.capacity) return tables;
    if (i > 0 && !(holds_all_of(ev, first.id, other) && holds_all_of(ev, other, first.id)))
      return tables;
  }
  return first;
}

Value table_get(Evaluator *ev, Value table, Value key) {
  Key constant;
  if (!ev->alive || key.kind == V_NIL) return NIL;
  if (is_made_by_function(ev, key)) return get_by_object(ev, table, key);
  if (settle_key(ev, &key, &constant)) return table_get_key(ev, table, constant);
  bool by_number = value_is(key, NUMBERS);
  if (by_number) table = one_of_identical(ev, table);
  if (by_number && table.kind == V_BOXED) return boxed_get_number(ev, table, key);
  if (by_number &&
      (table.kind == V_GATHERED || (table.kind == V_TABLE && column_is_worthwhile(ev, table.id)))) {
    Value entry = column_get_number(ev, table, key);
    if (entry.kind != V_ABSENT) return entry;
  }
  if (by_number && (table.kind == V_TABLE || (table.kind == V_PICK && !has_memory(ev, table))))
    return lookup_number(ev, table, key);
  Cases cases = by_number && table.kind == V_UNION
                    ? cases_of(ev, table)
                    : cases_of_constants(ev, by_number ? table : key);
  while (cases_next(ev, &cases, by_number ? &table : &key))
    join_add_one(ev, &cases.join, table_get(ev, table, key));
  return join_finish_one(ev, &cases.join);
}

void table_set_key(Evaluator *ev, uint32_t table, Key key, Value value) {
  Object *object = object_at(ev, table);
  ev->list_accesses += key.kind == KEY_INTEGER;
  if (object->memory.capacity && key.kind == KEY_INTEGER && key.bits <= MAX_TABLE_IN_MEMORY) {
    if (key.bits > object->memory.capacity) memory_request(ev, table, key.bits);
    if (key.bits > object->border) object->border = key.bits;
  }
  if (memory_holds(object, key))
    memory_set(ev, table, ir_int(ev->ir, key.bits), value);
  else
    field_set(ev, table, key, value);
}

/* A key with few possible values needs no memory: each candidate entry selects between the new
 * value and its old one. Returns false if that does not apply. */
static bool set_by_selecting(Evaluator *ev, uint32_t table, IrRef key, Value value) {
  IrRange range = ir_at(ev->ir, key)->range;
  if (object_at(ev, table)->memory.capacity ||
      (uint64_t)range.high - (uint64_t)range.low >= WIDEST_SELECTED_WRITE ||
      range.high == INT64_MAX)
    return false;
  bool may_grow_for_ever = loop_is_rolling(ev) && range.low >= 0;
  for (int64_t number = range.low; number <= range.high; number++)
    if (may_grow_for_ever && field_get(ev, table, key_integer(number)).kind == V_NIL) return false;
  for (int64_t number = range.low; number <= range.high; number++) {
    IrRef is_hit = ir_binary(ev->ir, IR_EQ, key, ir_int(ev->ir, number));
    Value old = field_get(ev, table, key_integer(number));
    field_set(ev, table, key_integer(number), value_select(ev, is_hit, value, old));
  }
  return true;
}

static void set_by_number(Evaluator *ev, uint32_t table, Value key, Value value) {
  IrRef is_exact, integer = number_as_integer(ev, key, &is_exact);
  ev->list_accesses++;
  fall_short_unless(ev, is_exact, "a table index that is computed from data must be an integer");
  object_at(ev, table)->was_written_by_data = true;
  if (!ev->alive || set_by_selecting(ev, table, integer, value)) return;
  int64_t largest = ir_at(ev->ir, integer)->range.high;
  if (largest > MAX_TABLE_IN_MEMORY) largest = loop_longest_count(ev, MAX_TABLE_IN_MEMORY);
  uint32_t capacity = object_at(ev, table)->memory.capacity;
  if (!capacity || largest > capacity) memory_request(ev, table, largest);
  memory_set(ev, table, integer, value);
}

void table_set(Evaluator *ev, Value table, Value key, Value value) {
  Key constant;
  if (!ev->alive) return;
  bool is_object = is_made_by_function(ev, key);
  bool is_constant = !is_object && settle_key(ev, &key, &constant);
  if (key.kind == V_NIL) {
    fail(ev, "table index is nil");
  } else if (table.kind == V_BOXED && is_object) {
    refuse(ev, "a table, made as often as data decides, whose key is a table or a closure");
  } else if (table.kind == V_BOXED && value_is(key, NUMBERS)) {
    boxed_set_number(ev, table, key, value);
  } else if (table.kind == V_BOXED && is_constant) {
    boxed_set_field(ev, table, constant, value);
  } else if (table.kind == V_TABLE && is_object) {
    object_key_set(ev, table.id, key, value);
  } else if (table.kind == V_TABLE && is_constant) {
    if (constant.kind == KEY_FLOAT)
      fail_unless(ev, number_compare(ev, EVENT_EQ, key, key), "table index is NaN");
    table_set_key(ev, table.id, constant, value);
  } else if (table.kind == V_TABLE && value_is(key, NUMBERS)) {
    set_by_number(ev, table.id, key, value);
  } else {
    bool by_table = table.kind != V_TABLE && table.kind != V_BOXED;
    Cases cases = cases_of_constants(ev, by_table ? table : key);
    while (cases_next(ev, &cases, by_table ? &table : &key)) {
      table_set(ev, table, key, value);
      join_add(ev, &cases.join, NO_VALUES);
    }
    join_finish(ev, &cases.join);
  }
}

static Kinds kinds_at(Evaluator *ev, uint32_t table, int64_t number) {
  return value_kinds(ev, field_get(ev, table, key_integer(number)));
}

static IrRef is_nil_at(Evaluator *ev, uint32_t table, int64_t number) {
  return value_has_kind(ev, field_get(ev, table, key_integer(number)), KIND(V_NIL));
}

/* The search starts from the last border found, so that appending in a loop takes linear time. */
static Value length_of_one(Evaluator *ev, uint32_t table) {
  IrFunction *ir = ev->ir;
  Object *object = object_at(ev, table);
  if (object->memory.capacity) return value_integer(memory_length(ev, table));
  Value gathered =
      column_is_resized(ev, table) ? column_length(ev, value_named(V_TABLE, table)) : ABSENT;
  if (gathered.kind != V_ABSENT) return gathered;
  if (object->is_captured && !object->has_length) {
    object->border = ev->inspector->length(ev->inspector, object->concrete->handle);
    object->has_length = object->was_measured = true;
  }
  if (object->is_captured && !object->has_written_number_key)
    return value_of_int(ev, object->border);
  int64_t sure = object->border, last;
  while (sure > 0 && kinds_at(ev, table, sure) & KIND(V_NIL)) sure--;
  while (!(kinds_at(ev, table, sure + 1) & KIND(V_NIL))) sure++;
  for (last = sure; kinds_at(ev, table, last + 1) != KIND(V_NIL);) last++;
  spend(ev, (uint64_t)(llabs(sure - object->border) + last - sure));
  object->border = sure;
  IrRef length = ir_int(ir, last);
  for (; last > sure; last--) {
    IrRef ends = is_nil_at(ev, table, last);
    Flag here = flag_of(ev, ends),
         below = last - 1 > sure ? flag_of(ev, is_nil_at(ev, table, last - 1)) : (Flag){0};
    if (here.root && here.root == below.root && here.is_negated == below.is_negated) continue;
    length = ir_select(ir, ends, ir_int(ir, last - 1), length);
  }
  return value_integer(length);
}

Value table_length(Evaluator *ev, Value table) {
  if (table.kind == V_UNION) {
    Cases cases = cases_of(ev, table);
    while (cases_next(ev, &cases, &table)) join_add_one(ev, &cases.join, table_length(ev, table));
    return join_finish_one(ev, &cases.join);
  }
  if (table.kind == V_BOXED) return value_integer(boxed_length(ev, table));
  if (table.kind == V_GATHERED) return column_length(ev, table);
  Ids tables = tables_of(ev, table);
  Value *lengths = ARENA_NEW(ev->arena, Value, tables.count);
  for (uint32_t i = 0; i < tables.count; i++) lengths[i] = length_of_one(ev, tables.items[i]);
  return pick_among(ev, table, lengths);
}

int64_t table_longest(Evaluator *ev, Value table, IrRef length, int64_t if_unknown) {
  int64_t longest = ir_at(ev->ir, length)->range.high;
  if (longest <= MOST_UNKNOWN_ENTRIES) return longest;
  longest = table.kind == V_TABLE ? object_at(ev, table.id)->border : 0;
  if (table.kind == V_BOXED) longest = boxed_usual_length(ev, table);
  if (longest < if_unknown) longest = if_unknown;
  if (longest == 0) refuse(ev, "a list of values whose length is decided by data");
  fall_short_unless(ev, ir_binary(ev->ir, IR_LE, length, ir_int(ev->ir, longest)),
                    "a list of values whose length is decided by data went past the limit of %lld",
                    (long long)longest);
  return longest;
}
