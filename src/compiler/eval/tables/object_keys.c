/* Entries whose key is a table or a closure that the function made. Merges rename such objects, so
 * their ids cannot be part of a Key. Each key is stored as a value instead, in a hidden cell next
 * to that of its entry. */
#include "compiler/eval/tables/table.h"

#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"

enum { UNION_STEPS = 32 }; /* the cost of a read, which searches the path's facts */

bool is_made_by_function(const Evaluator *ev, Value value) {
  return value.kind == V_BOXED || (value_is(value, KIND(V_TABLE) | KIND(V_CLOSURE)) &&
                                   !object_at(ev, value.id)->is_captured);
}

static bool holds_key(Key key) {
  return key.kind == KEY_HIDDEN && key.bits >= HIDDEN_PAIRS && key.bits % 2 == 0;
}

static Key key_place(uint32_t pair) {
  return key_hidden(HIDDEN_PAIRS + 2 * pair);
}

static Key value_place(uint32_t pair) {
  return key_hidden(HIDDEN_PAIRS + 2 * pair + 1);
}

/* A pair that is unused on this path has nil as its key and its value. */
Pairs object_keyed_pairs(Evaluator *ev, uint32_t table) {
  Pairs pairs = {0};
  uint32_t count = 0;
  if (!ev->has_object_keys) return pairs;
  VEC_EACH (cell, object_at(ev, table)->cells) {
    Key key = cell_at(ev, *cell)->key;
    uint32_t end = holds_key(key) ? (uint32_t)(key.bits - HIDDEN_PAIRS) / 2 + 1 : 0;
    if (end > count) count = end;
  }
  spend(ev, object_at(ev, table)->cells.count / 8 + count);
  for (uint32_t i = 0; i < count; i++) {
    Pair pair = {field_get(ev, table, key_place(i)), field_get(ev, table, value_place(i))};
    if (pair.key.kind == V_UNION) spend(ev, UNION_STEPS);
    VEC_PUSH(ev->arena, pairs, pair);
  }
  return pairs;
}

Value object_key_get(Evaluator *ev, uint32_t table, Value key) {
  Pairs pairs = object_keyed_pairs(ev, table);
  Value found = NIL;
  VEC_EACH (pair, pairs)
    found = value_select(ev, raw_equal(ev, key, pair->key), pair->value, found);
  return found;
}

void object_key_set(Evaluator *ev, uint32_t table, Value key, Value value) {
  IrFunction *ir = ev->ir;
  ev->has_object_keys = true;
  Pairs pairs = object_keyed_pairs(ev, table);
  IrRef is_known = ir_bool(ir, false);
  uint32_t unused = pairs.count;
  for (uint32_t i = pairs.count; i-- > 0;) {
    IrRef is_hit = raw_equal(ev, key, pairs.items[i].key);
    is_known = ir_binary(ir, IR_OR, is_known, is_hit);
    if (pairs.items[i].key.kind == V_NIL) unused = i;
    if (!is_false(ev, is_hit))
      field_set(ev, table, value_place(i), value_select(ev, is_hit, value, pairs.items[i].value));
  }
  if (is_true(ev, is_known) || value.kind == V_NIL) return;
  field_set(ev, table, key_place(unused), value_select(ev, is_known, NIL, key));
  field_set(ev, table, value_place(unused), value_select(ev, is_known, NIL, value));
}
