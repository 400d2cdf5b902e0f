/* A table that is written with a run-time key keeps its integer keys as entries in the element's
 * local memory. Strings, functions and unboxed local tables cannot be stored there. Each of those
 * gets a hidden cell, called a slot, and the entry holds the slot's number.
 *
 * The first such write to a table without memory restarts the translation, with advice to allocate
 * it. */
#include "compiler/eval/tables/table.h"

#include "compiler/eval/paths/path.h"
#include "compiler/eval/stager.h"
#include "compiler/eval/tables/entry.h"

enum { LONGEST_INLINE_GAP = 2 };

void memory_request(Evaluator *ev, uint32_t table, int64_t largest_key) {
  uint32_t capacity = TABLE_GROWTH;
  while (capacity < largest_key && capacity < MAX_TABLE_IN_MEMORY) capacity *= 2;
  advise(ev, ADVICE_MEMORY, object_at(ev, table)->site, capacity);
  start_again(ev);
}

Memory memory_new(Evaluator *ev, uint32_t capacity) {
  return (Memory){capacity, ir_new_local(ev->ir, TYPE_I32, capacity + 1),
                  ir_new_local(ev->ir, TYPE_I64, capacity + 1),
                  ir_new_local(ev->ir, TYPE_F64, capacity + 1)};
}

void memory_attach(Evaluator *ev, uint32_t table) {
  Object *object = object_at(ev, table);
  uint32_t capacity = advice_for(ev, ADVICE_MEMORY, object->site);
  if (!capacity) return;
  if (ev->stager) {
    object->memory.capacity = INT32_MAX;
    ev->stager->log_attach(ev, table);
    return;
  }
  if (!ev->strategy->limits_table_growth && capacity < ROOMY_TABLE_GROWTH)
    capacity = ROOMY_TABLE_GROWTH;
  object->memory = memory_new(ev, capacity);
  if (object->is_captured) return;
  field_set(ev, table, key_hidden(HIDDEN_TOP), value_of_int(ev, 0));
  field_set(ev, table, key_hidden(HIDDEN_BORDER), value_of_int(ev, 0));
}

bool memory_holds(const Object *table, Key key) {
  return table->memory.capacity && key.kind == KEY_INTEGER && key.bits >= 0 &&
         key.bits <= table->memory.capacity;
}

static IrRef hidden_count(Evaluator *ev, uint32_t table, Hidden hidden) {
  IrRef count = field_get(ev, table, key_hidden(hidden)).parts[INTEGER_PART];
  if (!count) return ir_int(ev->ir, 0);
  if (!ir_within(ev->ir, count, 0, LOOSE_BOUND))
    ir_at(ev->ir, count)->range = (IrRange){0, LOOSE_BOUND};
  return count;
}

IrRef memory_top(Evaluator *ev, uint32_t table) {
  if (ev->stager) refuse(ev, "a read of a list that is written with run-time keys");
  return hidden_count(ev, table, HIDDEN_TOP);
}

void memory_copy(Evaluator *ev, Memory to, Memory from, IrRef top) {
  IrFunction *ir = ev->ir;
  EntryLoop loop = entry_loop_begin(ir, ir_int(ir, 0));
  entry_loop_while(ir, loop, ir_binary(ir, IR_LT, loop.index, top));
  ir_store_local(ir, to.tags, loop.index, ir_load_local(ir, from.tags, loop.index));
  ir_store_local(ir, to.integers, loop.index, ir_load_local(ir, from.integers, loop.index));
  ir_store_local(ir, to.floats, loop.index, ir_load_local(ir, from.floats, loop.index));
  entry_loop_end(ir, loop, 1);
}

/* Returns the tag at `key`. Sets *index to an index that is in bounds whatever the key is. */
static IrRef tag_at(Evaluator *ev, uint32_t table, IrRef key, IrRef *index) {
  IrFunction *ir = ev->ir;
  IrRef inside = ir_binary(ir, IR_ULT, key, memory_top(ev, table));
  *index = ir_select(ir, inside, key, ir_int(ir, 0));
  IrRef tag = entry_load_tag(ir, object_at(ev, table)->memory, *index);
  return ir_select(ir, inside, tag, ir_int(ir, TAG_UNWRITTEN));
}

static Value slot_value(Evaluator *ev, uint32_t table, uint32_t slot) {
  Value value = field_get(ev, table, key_hidden(HIDDEN_COUNT + slot));
  return value.kind == V_NIL ? ABSENT : value_only(ev, value, ~KIND(V_NIL));
}

static void check_written(Evaluator *ev, uint32_t table, Entry entry) {
  static const char WHAT[] =
      "a read from a captured table that the function writes by data, before "
      "this element has written the entry";
  if (!object_at(ev, table)->is_captured) return;
  IrRef is_written = ir_unary(ev->ir, IR_NOT, entry_has_tag(ev->ir, entry, TAG_UNWRITTEN));
  if (is_false(ev, is_written) || memory_top(ev, table) == ir_int(ev->ir, 0))
    refuse(ev, "%s", WHAT);
  fall_short_unless(ev, is_written, "%s", WHAT);
}

Value memory_get(Evaluator *ev, uint32_t table, IrRef key) {
  IrFunction *ir = ev->ir;
  const Object *object = object_at(ev, table);
  if (!ev->alive) return NIL;
  object_at(ev, table)->was_read_in_memory = true;
  IrRef index;
  Entry entry = {.tag = tag_at(ev, table, key, &index)};
  entry.integer = ir_load_local(ir, object->memory.integers, index);
  entry.real = ir_load_local(ir, object->memory.floats, index);
  check_written(ev, table, entry);
  Value result = entry_decode(ev, cell_for(ev, table, key_hidden(HIDDEN_SAMPLE)), entry);
  if (object->slots == 0) return result;
  Value *slots = ARENA_NEW(ev->arena, Value, object->slots);
  for (uint32_t slot = 0; slot < object->slots; slot++) slots[slot] = slot_value(ev, table, slot);
  IrRef in_slot = entry_has_tag(ir, entry, TAG_SLOT);
  Value chosen =
      value_choose(ev, ir_select(ir, in_slot, entry.integer, ir_int(ir, 0)), slots, object->slots);
  return chosen.kind == V_ABSENT ? result : value_select(ev, in_slot, chosen, result);
}

/* A slot never changes once it is filled, since entries may still refer to it. */
static uint32_t slot_for(Evaluator *ev, uint32_t table, Value value) {
  Object *object = object_at(ev, table);
  uint32_t slot = 0;
  while (slot < object->slots && !value_identical(slot_value(ev, table, slot), value)) slot++;
  spend(ev, slot);
  if (slot == object->slots) object->slots++;
  field_set(ev, table, key_hidden(HIDDEN_COUNT + slot), value);
  return slot;
}

static Entry encode(Evaluator *ev, uint32_t table, Value value) {
  enum { PLAIN = KIND(V_NIL) | KIND(V_BOOL) | NUMBERS | KIND(V_PICK) | KIND(V_BOXED) };
  if (value_is(value, PLAIN) || (value.kind == V_TABLE && object_at(ev, value.id)->is_captured))
    return entry_encode(ev, cell_for(ev, table, key_hidden(HIDDEN_SAMPLE)), value);
  return (Entry){ir_int(ev->ir, TAG_SLOT), ir_int(ev->ir, slot_for(ev, table, value)), 0};
}

static void clear_gap(Evaluator *ev, Memory memory, IrRef top, IrRef key) {
  IrFunction *ir = ev->ir;
  IrRef unwritten = ir_const(ir, TYPE_I32, (Scalar){TAG_UNWRITTEN});
  int64_t first = ir_at(ir, top)->range.low, end = ir_at(ir, key)->range.high;
  if (end <= first) return;
  if (ir_is_const(ir, top) && end - first <= LONGEST_INLINE_GAP) {
    for (; first < end; first++) ir_store_local(ir, memory.tags, ir_int(ir, first), unwritten);
    return;
  }
  EntryLoop loop = entry_loop_begin(ir, top);
  entry_loop_while(ir, loop, ir_binary(ir, IR_LT, loop.index, key));
  ir_store_local(ir, memory.tags, loop.index, unwritten);
  entry_loop_end(ir, loop, 1);
}

void memory_set(Evaluator *ev, uint32_t table, IrRef key, Value value) {
  IrFunction *ir = ev->ir;
  Memory memory = object_at(ev, table)->memory;
  if (ev->stager) {
    ev->stager->log_set(ev, table, key, value);
    return;
  }
  fall_short_unless(ev, ir_binary(ir, IR_ULT, key, ir_int(ir, memory.capacity + 1)),
                    "a table that is written by data went past the limit of keys 0 to %u",
                    memory.capacity);
  if (!ev->alive) return;
  key = ir_binary(ir, IR_MAXIMUM, ir_binary(ir, IR_MINIMUM, key, ir_int(ir, memory.capacity)),
                  ir_int(ir, 0)); /* only narrows the key's range */
  Entry entry = {0};
  for (uint32_t i = 0; i < value_alternative_count(ev, value); i++) {
    Alternative one = value_alternative(ev, value, i);
    entry = entry_select(ir, one.guard, encode(ev, table, one.value), entry);
  }
  IrRef top = memory_top(ev, table);
  clear_gap(ev, memory, top, key);
  entry_store(ir, memory, key, entry);
  top = ir_binary(ir, IR_MAXIMUM, top, ir_binary(ir, IR_ADD, key, ir_int(ir, 1)));
  field_set(ev, table, key_hidden(HIDDEN_TOP), value_integer(top));
}

static IrRef is_filled(Evaluator *ev, uint32_t table, IrRef key) {
  IrRef index;
  return ir_binary(ev->ir, IR_LT, ir_int(ev->ir, TAG_NIL), tag_at(ev, table, key, &index));
}

/* Emits a search for a border, upwards and then downwards from the last one found. */
IrRef memory_length(Evaluator *ev, uint32_t table) {
  IrFunction *ir = ev->ir;
  if (ev->stager) return ev->stager->log_length(ev, table);
  if (object_at(ev, table)->is_captured)
    refuse(ev, "the length of a captured table that the function writes by data");
  EntryLoop up = entry_loop_begin(ir, hidden_count(ev, table, HIDDEN_BORDER));
  entry_loop_while(ir, up, is_filled(ev, table, ir_binary(ir, IR_ADD, up.index, ir_int(ir, 1))));
  entry_loop_end(ir, up, 1);
  EntryLoop down = entry_loop_begin(ir, up.index);
  IrRef is_gap = ir_unary(ir, IR_NOT, is_filled(ev, table, down.index));
  entry_loop_while(ir, down,
                   ir_binary(ir, IR_AND, is_gap, ir_binary(ir, IR_LT, ir_int(ir, 0), down.index)));
  entry_loop_end(ir, down, -1);
  field_set(ev, table, key_hidden(HIDDEN_BORDER), value_integer(down.index));
  return down.index;
}
