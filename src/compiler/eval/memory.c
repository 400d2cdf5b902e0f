/* A table that is written by a run-time key keeps its list in the element's own memory: a tag, an
 * integer and a float for each entry. Strings, functions and local tables cannot be stored there,
 * so each gets a hidden cell, a slot, and the entry holds the slot's number.
 *
 * Which tables need this is found by trying: the first such write starts the translation again. */
#include "compiler/eval/evaluator.h"

#include "compiler/simplify.h"

enum { TAG_UNWRITTEN, TAG_NIL, TAG_FALSE, TAG_TRUE, TAG_INTEGER, TAG_FLOAT, TAG_PICK, TAG_SLOT };
enum { LONGEST_INLINE_GAP = 2 };

/* Of lengths. A tight bound would make `t[#t + 1]` look like a reason for more room. */
enum { LOOSE_BOUND = 1 << 20 };

typedef struct {
  IrRef tag, integer, real;
} Entry;

typedef struct {
  IrRef index;
  uint32_t header, exit;
} IrLoop;

static IrLoop begin_loop(IrFunction *ir, IrRef first) {
  IrLoop loop = {.header = ir_new_block(ir), .exit = ir_new_block(ir)};
  loop.index = ir_new_phi(ir, loop.header, TYPE_I64);
  ir_at(ir, loop.index)->range = (IrRange){0, LOOSE_BOUND};
  ir_jump(ir, loop.header, &first, 1);
  ir->current = loop.header;
  return loop;
}

static void continue_while(IrFunction *ir, IrLoop loop, IrRef condition) {
  uint32_t body = ir_new_block(ir);
  ir_branch(ir, condition, body, loop.exit);
  ir->current = body;
}

static void end_loop(IrFunction *ir, IrLoop loop, int step) {
  IrRef next = ir_binary(ir, IR_ADD, loop.index, ir_int(ir, step));
  ir_jump(ir, loop.header, &next, 1);
  ir->current = loop.exit;
}

static IrRef tag_is(IrFunction *ir, IrRef tag, int expected) {
  return ir_binary(ir, IR_EQ, tag, ir_int(ir, expected));
}

void memory_request(Evaluator *ev, uint32_t table, int64_t largest_key) {
  uint32_t capacity = TABLE_GROWTH;
  while (capacity < largest_key && capacity < MAX_TABLE_IN_MEMORY) capacity *= 2;
  advise(ev, ADVICE_MEMORY, object_at(ev, table)->site, capacity);
  start_again(ev);
}

Memory memory_new(Evaluator *ev, uint32_t capacity) {
  return (Memory){capacity, ir_new_local(ev->ir, TYPE_I32, capacity + 1),
                  ir_new_local(ev->ir, TYPE_I64, capacity + 1),
                  ir_new_local(ev->ir, ev->width, capacity + 1)};
}

void memory_attach(Evaluator *ev, uint32_t table) {
  Object *object = object_at(ev, table);
  uint32_t capacity = advice_for(ev, ADVICE_MEMORY, object->site);
  if (!capacity) return;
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
  return hidden_count(ev, table, HIDDEN_TOP);
}

void memory_copy(Evaluator *ev, Memory to, Memory from, IrRef top) {
  IrFunction *ir = ev->ir;
  IrLoop loop = begin_loop(ir, ir_int(ir, 0));
  continue_while(ir, loop, ir_binary(ir, IR_LT, loop.index, top));
  ir_store_local(ir, to.tags, loop.index, ir_load_local(ir, from.tags, loop.index));
  ir_store_local(ir, to.integers, loop.index, ir_load_local(ir, from.integers, loop.index));
  ir_store_local(ir, to.floats, loop.index, ir_load_local(ir, from.floats, loop.index));
  end_loop(ir, loop, 1);
}

/* Also gives an index that is safe to load from, whatever the key. */
static IrRef tag_at(Evaluator *ev, uint32_t table, IrRef key, IrRef *index) {
  IrFunction *ir = ev->ir;
  IrRef inside = ir_binary(ir, IR_ULT, key, memory_top(ev, table));
  *index = ir_select(ir, inside, key, ir_int(ir, 0));
  IrRef tag =
      ir_convert(ir, TYPE_I64, ir_load_local(ir, object_at(ev, table)->memory.tags, *index));
  return ir_select(ir, inside, tag, ir_int(ir, TAG_UNWRITTEN));
}

static Value slot_value(Evaluator *ev, uint32_t table, uint32_t slot) {
  Value value = field_get(ev, table, key_hidden(HIDDEN_COUNT + slot));
  return value.kind == V_NIL ? ABSENT : value_only(ev, value, ~KIND(V_NIL));
}

static Value decode(Evaluator *ev, Value sample, Entry entry, IrRef *matches) {
  IrFunction *ir = ev->ir;
  IrRef is_integer = tag_is(ir, entry.tag, TAG_INTEGER), is_on = tag_is(ir, entry.tag, TAG_TRUE);
  if (sample.kind == V_BOOL) {
    *matches = ir_binary(ir, IR_OR, is_on, tag_is(ir, entry.tag, TAG_FALSE));
    return value_bool(is_on);
  }
  if (value_is(sample, TABLES)) {
    *matches = tag_is(ir, entry.tag, TAG_PICK);
    if (sample.kind == V_PICK) sample.parts[INTEGER_PART] = entry.integer;
    return sample;
  }
  *matches = ir_binary(ir, IR_OR, is_integer, tag_is(ir, entry.tag, TAG_FLOAT));
  if (sample.kind == V_INTEGER) return value_integer(entry.integer);
  if (sample.kind == V_FLOAT) return value_float(entry.real);
  Value number = number_either(ev, is_integer, entry.integer, entry.real);
  number.is_whole = number.kind == V_MIXED && sample.is_whole;
  return number;
}

static void check_written(Evaluator *ev, uint32_t table, IrRef tag) {
  static const char WHAT[] =
      "a read from a captured table that the function writes by data, before "
      "this element has written the entry";
  if (!object_at(ev, table)->is_captured) return;
  IrRef is_written = ir_unary(ev->ir, IR_NOT, tag_is(ev->ir, tag, TAG_UNWRITTEN));
  if (is_false(ev, is_written) || memory_top(ev, table) == ir_int(ev->ir, 0))
    refuse(ev, "%s", WHAT);
  fail_unless(ev, is_written, "%s", WHAT);
}

Value memory_get(Evaluator *ev, uint32_t table, IrRef key) {
  IrFunction *ir = ev->ir;
  const Object *object = object_at(ev, table);
  if (!ev->alive) return NIL;
  IrRef index;
  Entry entry = {.tag = tag_at(ev, table, key, &index)};
  entry.integer = ir_load_local(ir, object->memory.integers, index);
  entry.real = ir_load_local(ir, object->memory.floats, index);
  check_written(ev, table, entry.tag);
  Value result = NIL;
  Value samples = cell_value(ev, &ev->state, cell_for(ev, table, key_hidden(HIDDEN_SAMPLE)));
  for (uint32_t i = 0; i < value_alternative_count(ev, samples); i++) {
    Value sample = value_alternative(ev, samples, i).value;
    if (sample.kind == V_NIL) continue;
    IrRef matches;
    Value decoded = decode(ev, sample, entry, &matches);
    result = value_select(ev, matches, decoded, result);
  }
  if (object->slots == 0) return result;
  Value *slots = ARENA_NEW(ev->arena, Value, object->slots);
  for (uint32_t slot = 0; slot < object->slots; slot++) slots[slot] = slot_value(ev, table, slot);
  IrRef in_slot = tag_is(ir, entry.tag, TAG_SLOT);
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

/* Only the kinds of the sample matter, so it is chosen by a condition that is never computed. */
static void add_sample(Evaluator *ev, uint32_t table, Value value) {
  uint32_t cell = cell_for(ev, table, key_hidden(HIDDEN_SAMPLE));
  Value samples = cell_value(ev, &ev->state, cell);
  Form form = {0};
  form_add(ev, &form, samples);
  if (!form_add(ev, &form, value)) return;
  uint32_t width = form_width(&form);
  IrType *types = ARENA_NEW(ev->arena, IrType, width);
  IrRef *unknowns = ARENA_NEW(ev->arena, IrRef, width);
  form_types(ev, &form, types);
  for (uint32_t i = 0; i < width; i++)
    unknowns[i] = ir_leaf(ev->ir, IR_INPUT, types[i], -(int64_t)ev->ir->values.count);
  cell_set(ev, cell, form_join(ev, &form, unknowns));
}

static Entry encode(Evaluator *ev, uint32_t table, Value value) {
  IrFunction *ir = ev->ir;
  if (value.kind == V_NIL) return (Entry){.tag = ir_int(ir, TAG_NIL)};
  bool is_pick =
      value.kind == V_PICK || (value.kind == V_TABLE && object_at(ev, value.id)->is_captured);
  if (!is_pick && !value_is(value, NUMBERS | KIND(V_BOOL)))
    return (Entry){ir_int(ir, TAG_SLOT), ir_int(ir, slot_for(ev, table, value)), 0};
  add_sample(ev, table, value);
  if (value.kind == V_BOOL)
    return (Entry){.tag =
                       ir_select(ir, value.parts[0], ir_int(ir, TAG_TRUE), ir_int(ir, TAG_FALSE))};
  if (is_pick)
    return (Entry){ir_int(ir, TAG_PICK),
                   value.kind == V_PICK ? value.parts[INTEGER_PART] : ir_int(ir, value.id), 0};
  IrRef tag =
      ir_select(ir, number_is_integer(ev, value), ir_int(ir, TAG_INTEGER), ir_int(ir, TAG_FLOAT));
  return (Entry){tag, value.parts[INTEGER_PART], value.parts[FLOAT_PART]};
}

static IrRef either(IrFunction *ir, IrRef condition, IrRef yes, IrRef no) {
  return yes && no ? ir_select(ir, condition, yes, no) : yes | no;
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
  IrLoop loop = begin_loop(ir, top);
  continue_while(ir, loop, ir_binary(ir, IR_LT, loop.index, key));
  ir_store_local(ir, memory.tags, loop.index, unwritten);
  end_loop(ir, loop, 1);
}

void memory_set(Evaluator *ev, uint32_t table, IrRef key, Value value) {
  IrFunction *ir = ev->ir;
  Memory memory = object_at(ev, table)->memory;
  fail_unless(ev, ir_binary(ir, IR_ULT, key, ir_int(ir, memory.capacity + 1)),
              "a table that is written by data went past the limit of keys 0 to %u",
              memory.capacity);
  if (!ev->alive) return;
  key = ir_binary(ir, IR_MAXIMUM, ir_binary(ir, IR_MINIMUM, key, ir_int(ir, memory.capacity)),
                  ir_int(ir, 0)); /* for the range */
  Entry entry = {0};
  for (uint32_t i = 0; i < value_alternative_count(ev, value); i++) {
    Alternative one = value_alternative(ev, value, i);
    Entry part = encode(ev, table, one.value);
    entry = (Entry){either(ir, one.guard, part.tag, entry.tag),
                    either(ir, one.guard, part.integer, entry.integer),
                    either(ir, one.guard, part.real, entry.real)};
  }
  IrRef top = memory_top(ev, table);
  clear_gap(ev, memory, top, key);
  ir_store_local(ir, memory.tags, key, ir_convert(ir, TYPE_I32, entry.tag));
  if (entry.integer) ir_store_local(ir, memory.integers, key, entry.integer);
  if (entry.real) ir_store_local(ir, memory.floats, key, entry.real);
  top = ir_binary(ir, IR_MAXIMUM, top, ir_binary(ir, IR_ADD, key, ir_int(ir, 1)));
  field_set(ev, table, key_hidden(HIDDEN_TOP), value_integer(top));
}

static IrRef is_filled(Evaluator *ev, uint32_t table, IrRef key) {
  IrRef index;
  return ir_binary(ev->ir, IR_LT, ir_int(ev->ir, TAG_NIL), tag_at(ev, table, key, &index));
}

/* Walks up and then down from the last border found. */
IrRef memory_length(Evaluator *ev, uint32_t table) {
  IrFunction *ir = ev->ir;
  if (object_at(ev, table)->is_captured)
    refuse(ev, "the length of a captured table that the function writes by data");
  IrLoop up = begin_loop(ir, hidden_count(ev, table, HIDDEN_BORDER));
  continue_while(ir, up, is_filled(ev, table, ir_binary(ir, IR_ADD, up.index, ir_int(ir, 1))));
  end_loop(ir, up, 1);
  IrLoop down = begin_loop(ir, up.index);
  IrRef is_gap = ir_unary(ir, IR_NOT, is_filled(ev, table, down.index));
  continue_while(ir, down,
                 ir_binary(ir, IR_AND, is_gap, ir_binary(ir, IR_LT, ir_int(ir, 0), down.index)));
  end_loop(ir, down, -1);
  field_set(ev, table, key_hidden(HIDDEN_BORDER), value_integer(down.index));
  return down.index;
}
