/* The order of a table's entries, and `next`. */
#include "compiler/eval/tables/table.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/passes/passes.h"

#include <stdlib.h>

enum { MOST_SHARED_KEYS = 64 };

typedef struct {
  int64_t rank;
  uint32_t cell;
} Ranked;

static int by_rank(const void *a, const void *b) {
  const Ranked *x = a, *y = b;
  if (x->rank != y->rank) return x->rank < y->rank ? -1 : 1;
  return x->cell < y->cell ? -1 : x->cell > y->cell;
}

/* A captured table's original entries keep the interpreter's order. Positive integer keys follow in
 * ascending order, and then the other keys in order of insertion. */
Ids table_order(Evaluator *ev, uint32_t table) {
  capture_entries(ev, table);
  Object *object = object_at(ev, table);
  object->was_measured = true;
  if (object->ordered_count == object->cells.count) return object->order;
  spend(ev, object->cells.count);
  int64_t first_listed = host_language(ev)->follows_51 ? 0 : 1; /* LuaJIT's lists start at 0 */
  VEC(Ranked) rest = {0};
  Ids order = {0};
  VEC_EACH (cell, object->cells) cell_at(ev, *cell)->position = 0;
  VEC_EACH (cell, object->listing) {
    VEC_PUSH(ev->arena, order, *cell);
    cell_at(ev, *cell)->position = order.count;
  }
  VEC_EACH (id, object->cells) {
    const Cell *cell = cell_at(ev, *id);
    bool is_listed = cell->key.kind == KEY_INTEGER && cell->key.bits >= first_listed;
    if (!cell->position && cell->key.kind != KEY_HIDDEN)
      VEC_PUSH(ev->arena, rest, (Ranked){is_listed ? cell->key.bits : INT64_MAX, *id});
  }
  if (rest.count) qsort(rest.items, rest.count, sizeof *rest.items, by_rank);
  VEC_EACH (ranked, rest) {
    VEC_PUSH(ev->arena, order, ranked->cell);
    cell_at(ev, ranked->cell)->position = order.count;
  }
  object->ordered_count = object->cells.count;
  return object->order = order;
}

static void yield_if_present(Evaluator *ev, Join *join, Value key, Value value) {
  if (value.kind == V_NIL) return;
  Path absent = path_fork(ev, value_has_kind(ev, value, ~KIND(V_NIL)));
  join_add(ev, join,
           VALUES(ev, value_only(ev, key, ~KIND(V_NIL)), value_only(ev, value, ~KIND(V_NIL))));
  path_resume(ev, absent);
}

void next_among(Evaluator *ev, Join *join, Pairs pairs, Value key) {
  for (uint32_t position = 0; position <= pairs.count && ev->alive; position++) {
    Path other = path_fork(ev, raw_equal(ev, key, position ? pairs.items[position - 1].key : NIL));
    for (uint32_t i = position; i < pairs.count && ev->alive; i++) {
      spend(ev, 1);
      yield_if_present(ev, join, pairs.items[i].key, pairs.items[i].value);
    }
    join_add_one(ev, join, NIL);
    path_resume(ev, other);
  }
  fail(ev, "invalid key to 'next'");
}

/* Returns a table whose keys are in the same order as those of every table that `table` may be, or
 * else 0. */
static uint32_t common_order(Evaluator *ev, Value table) {
  if (table.kind != V_PICK) return table.kind == V_TABLE ? table.id : 0;
  Ids tables = tables_of(ev, table), first = table_order(ev, tables.items[0]);
  if (ev->has_object_keys || !first.items || first.count > MOST_SHARED_KEYS) return 0;
  spend(ev, (uint64_t)tables.count * first.count / 64);
  VEC_EACH (id, tables) {
    Ids order = table_order(ev, *id);
    if (object_at(ev, *id)->memory.capacity || order.count != first.count) return 0;
    for (uint32_t i = 0; i < order.count; i++)
      if (!key_equal(cell_at(ev, order.items[i])->key, cell_at(ev, first.items[i])->key)) return 0;
  }
  return tables.items[0];
}

/* Ends the path at `join`, with the first entry at or after `position` that is not nil. `model` is
 * the common_order of `table`. */
static void next_from(Evaluator *ev, Join *join, Value table, uint32_t model, uint32_t position) {
  Ids order = object_at(ev, model)->order;
  for (; position < order.count && ev->alive; position++) {
    Key key = cell_at(ev, order.items[position])->key;
    Value value =
        table.kind == V_PICK ? table_get_key(ev, table, key) : cell_get(ev, order.items[position]);
    spend(ev, 1);
    yield_if_present(ev, join, key_value(ev, key), value);
  }
  if (ev->alive) next_among(ev, join, object_keyed_pairs(ev, model), NIL);
}

static Values next_in_memory(Evaluator *ev, Value table, Value key) {
  if (object_at(ev, table.id)->is_captured) /* it may hold earlier elements' entries */
    refuse(ev, "pairs over a captured table that the function writes by data");
  Ids order = table_order(ev, table.id);
  bool has_fields = object_keyed_pairs(ev, table.id).count > 0;
  VEC_EACH (cell, order) has_fields |= cell_get(ev, *cell).kind != V_NIL;
  if (has_fields)
    box_or_refuse(ev, table.id,
                  "pairs over a table that has both named fields and entries indexed by data");
  Value top = value_integer(memory_top(ev, table.id));
  return call(ev, prelude(ev, "next_below"), VALUES(ev, table, key, top), MANY, false);
}

Values table_next(Evaluator *ev, Value table, Value key) {
  if (table.kind == V_BOXED) return boxed_next(ev, table, key);
  uint32_t model = common_order(ev, table);
  if (!model) {
    Cases cases = cases_of_constants(ev, table);
    while (cases_next(ev, &cases, &table)) join_add(ev, &cases.join, table_next(ev, table, key));
    return join_finish(ev, &cases.join);
  }
  if (object_at(ev, model)->memory.capacity) return next_in_memory(ev, table, key);
  ev->list_accesses++;
  Ids order = table_order(ev, model);
  Join join = join_here(ev);
  Key constant;
  uint32_t cell = key_of(ev, key, &constant) ? cell_find(ev, model, constant) : 0;
  if (cell) next_from(ev, &join, table, model, cell_at(ev, cell)->position);
  for (uint32_t position = 0; position <= order.count && ev->alive; position++) {
    Value candidate = position ? key_value(ev, cell_at(ev, order.items[position - 1])->key) : NIL;
    Path other = path_fork(ev, raw_equal(ev, key, candidate));
    next_from(ev, &join, table, model, position);
    path_resume(ev, other);
  }
  if (ev->alive) next_among(ev, &join, object_keyed_pairs(ev, model), key);
  return join_finish(ev, &join);
}
