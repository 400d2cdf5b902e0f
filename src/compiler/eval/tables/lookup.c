/* Reads a table with a run-time number as the key, by searching the table's constant keys. */
#include "compiler/eval/tables/table.h"

#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"

#include <stdlib.h>

enum { MOST_SELECTED_ENTRIES = 32, MOST_COMPARED_KEYS = 8 };

typedef struct {
  Keys keys; /* by position */
  IrRef position, found;
} Search;

Ids tables_of(Evaluator *ev, Value table) {
  if (table.kind == V_GATHERED) avoid_columns(ev);
  if (table.kind == V_PICK) return ev->sets.items[table.id];
  return (Ids){arena_copy(ev->arena, &table.id, sizeof table.id), 1, 1};
}

static int by_bits(const void *a, const void *b) {
  int64_t x = ((const Key *)a)->bits, y = ((const Key *)b)->bits;
  return x < y ? -1 : x > y;
}

/* Returns the sorted keys of this kind that are held in cells. It skips the keys that memory now
 * holds. */
static Keys keys_of_kind(Evaluator *ev, Ids tables, unsigned kind, IrRange range) {
  Keys keys = {0};
  VEC_EACH (table, tables) {
    Ids order = table_order(ev, *table);
    spend(ev, order.count / 8);
    VEC_EACH (cell, order) {
      Key key = cell_at(ev, *cell)->key;
      if (key.kind == kind && key.bits >= range.low && key.bits <= range.high &&
          !memory_holds(object_at(ev, *table), key) && cell_get(ev, *cell).kind != V_NIL)
        VEC_PUSH(ev->arena, keys, key);
    }
  }
  if (keys.count == 0) return keys;
  qsort(keys.items, keys.count, sizeof *keys.items, by_bits);
  uint32_t kept = 1;
  VEC_EACH (key, keys)
    if (key->bits != keys.items[kept - 1].bits) keys.items[kept++] = *key;
  keys.count = kept;
  return keys;
}

static void compare_with(Evaluator *ev, Search *search, Key key, IrRef is_equal) {
  search->position =
      ir_select(ev->ir, is_equal, ir_int(ev->ir, search->keys.count), search->position);
  search->found = ir_binary(ev->ir, IR_OR, search->found, is_equal);
  VEC_PUSH(ev->arena, search->keys, key);
}

static Search search_dense(Evaluator *ev, IrRef key, int64_t low, uint32_t span) {
  IrFunction *ir = ev->ir;
  Search search = {.position = ir_binary(ir, IR_SUB, key, ir_int(ir, low))};
  search.found = ir_binary(ir, IR_ULT, search.position, ir_int(ir, span));
  search.position = ir_select(ir, search.found, search.position, ir_int(ir, 0));
  if (!ir_at(ir, search.position)->uniform && !is_true(ev, search.found))
    ir_at(ir, search.position)->range = (IrRange){0, span - 1};
  for (uint32_t i = 0; i < span; i++) VEC_PUSH(ev->arena, search.keys, key_integer(low + i));
  return search;
}

static Search search_by_halving(Evaluator *ev, IrRef key, Keys keys) {
  IrFunction *ir = ev->ir;
  Value *sorted = ARENA_NEW(ev->arena, Value, keys.count);
  for (uint32_t i = 0; i < keys.count; i++) sorted[i] = key_value(ev, keys.items[i]);
  IrRef position = ir_int(ir, 0);
  for (uint32_t left = keys.count; left > 1; left -= left / 2) {
    IrRef middle = ir_binary(ir, IR_ADD, position, ir_int(ir, left / 2));
    IrRef there = value_choose(ev, middle, sorted, keys.count).parts[INTEGER_PART];
    position = ir_select(ir, ir_binary(ir, IR_LE, there, key), middle, position);
  }
  IrRef there = value_choose(ev, position, sorted, keys.count).parts[INTEGER_PART];
  return (Search){keys, position, ir_binary(ir, IR_EQ, there, key)};
}

static Search search_integers(Evaluator *ev, IrRef key, Keys keys) {
  Search search = {.position = ir_int(ev->ir, 0), .found = ir_bool(ev->ir, false)};
  if (keys.count == 0) return search;
  uint64_t gap = (uint64_t)keys.items[keys.count - 1].bits - (uint64_t)keys.items[0].bits;
  if (gap < 3 * (uint64_t)keys.count + MOST_COMPARED_KEYS)
    return search_dense(ev, key, keys.items[0].bits, (uint32_t)gap + 1);
  if (keys.count > MOST_COMPARED_KEYS) return search_by_halving(ev, key, keys);
  VEC_EACH (known, keys)
    compare_with(ev, &search, *known, ir_binary(ev->ir, IR_EQ, key, ir_int(ev->ir, known->bits)));
  return search;
}

/* Returns the index of `table` among `tables`. */
static IrRef rank_of(Evaluator *ev, Value table, Ids tables) {
  if (table.kind == V_TABLE) return ir_int(ev->ir, 0);
  uint32_t first = tables.items[0], span = tables.items[tables.count - 1] - first + 1;
  IrRef offset = ir_binary(ev->ir, IR_SUB, table.parts[INTEGER_PART], ir_int(ev->ir, first));
  if (span == tables.count) return offset;
  Value *ranks = ARENA_NEW(ev->arena, Value, span);
  for (uint32_t i = 0; i < tables.count; i++) ranks[tables.items[i] - first] = value_of_int(ev, i);
  return value_choose(ev, offset, ranks, span).parts[INTEGER_PART];
}

Value pick_among(Evaluator *ev, Value table, const Value *values) {
  Ids tables = tables_of(ev, table);
  uint32_t same = 1;
  while (same < tables.count && value_identical(values[same], values[0])) same++;
  if (same == tables.count) return values[0];
  return value_choose(ev, rank_of(ev, table, tables), values, tables.count);
}

static Value choose_entry(Evaluator *ev, Value table, Ids tables, const Search *search) {
  IrFunction *ir = ev->ir;
  uint32_t key_count = search->keys.count;
  if ((uint64_t)key_count * tables.count > 4 * (uint64_t)MAX_TABLE_ENTRIES)
    refuse(ev, "nested tables with more than the limit of %d entries; make them an array",
           MAX_TABLE_ENTRIES);
  uint32_t count = key_count * tables.count;
  Value *values = ARENA_NEW(ev->arena, Value, count);
  for (uint32_t i = 0; i < count; i++)
    values[i] = field_get(ev, tables.items[i / key_count], search->keys.items[i % key_count]);
  const Object *first = object_at(ev, tables.items[0]);
  if (!first->is_captured && !first->memory.capacity && !first->holds_seeds &&
      count > MOST_SELECTED_ENTRIES && !values_are_uniform(ev, values, count))
    memory_request(ev, table.id, 0);
  IrRef start = ir_binary(ir, IR_MUL, rank_of(ev, table, tables), ir_int(ir, key_count));
  return value_choose(ev, ir_binary(ir, IR_ADD, start, search->position), values, count);
}

Value lookup_number(Evaluator *ev, Value table, Value key) {
  Ids tables = tables_of(ev, table);
  IrRef is_exact, integer = number_as_integer(ev, key, &is_exact);
  ev->list_accesses++;
  Search search = search_integers(
      ev, integer, keys_of_kind(ev, tables, KEY_INTEGER, ir_at(ev->ir, integer)->range));
  search.found = ir_binary(ev->ir, IR_AND, search.found, is_exact);
  if (key.kind != V_INTEGER) {
    Keys floats = keys_of_kind(ev, tables, KEY_FLOAT, (IrRange){INT64_MIN, INT64_MAX});
    VEC_EACH (known, floats)
      compare_with(ev, &search, *known, number_compare(ev, EVENT_EQ, key, key_value(ev, *known)));
  }
  Value elsewhere = NIL;
  if (object_at(ev, tables.items[0])->memory.capacity)
    elsewhere = memory_get(ev, table.id, ir_select(ev->ir, is_exact, integer, ir_int(ev->ir, -1)));
  if (search.keys.count == 0) return elsewhere;
  return value_select(ev, search.found, choose_entry(ev, table, tables, &search), elsewhere);
}
