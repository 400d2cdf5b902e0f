/* Boxed tables. When data decides how many tables there are, as in a list of points or a tree, the
 * evaluator cannot keep an object for each. Their constructors are then boxed: the tables live in a
 * heap in the element's local memory, and a value is an offset into it. Nothing is freed before the
 * element ends.
 *
 * If its family has integer keys, a table starts with a list header and the list's initial storage.
 * An entry for each named field follows. A list that outgrows its storage is reallocated. */
#include "compiler/eval/tables/table.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/tables/entry.h"
#include "compiler/passes/passes.h"

enum { LIST_START, LIST_ROOM, LIST_TOP, LIST_HEADER, FIRST_ROOM = 4 };
enum { FEWEST_ACCUMULATED = 4 };

/* An ADVICE_LAYOUT's amount is ONE_FIELD times the number of fields, plus HAS_LIST if there is a
 * list. */
enum { HAS_LIST = 1, ONE_FIELD = 2 };

typedef struct {
  Key key;
  uint32_t sample;
} Field;

/* The layout of a family's tables. Constructors whose tables ever meet in one variable or field
 * form one family, so that an access needs no dispatch on the constructor. */
typedef struct {
  uint32_t family, planned;
  VEC(Field) fields;
  uint32_t list_sample; /* 0 until an integer key is written */
  int64_t largest_constant_key;
} Layout;

struct Heap {
  Memory memory;
  uint32_t used;       /* a local of one entry */
  VEC(Layout) layouts; /* by the id of a V_BOXED */
  bool have_merged;
};

static Layout *layout_of(const Evaluator *ev, Value table) {
  return &ev->heap->layouts.items[table.id];
}

static int64_t fields_offset(const Layout *layout) {
  return layout->planned & HAS_LIST ? LIST_HEADER + FIRST_ROOM : 0;
}

static IrRef place_in(Evaluator *ev, Value table, int64_t offset) {
  return ir_binary(ev->ir, IR_ADD, table.parts[INTEGER_PART], ir_int(ev->ir, offset));
}

static IrRef list_header_get(Evaluator *ev, Value table, int which) {
  IrRef number = entry_load_tag(ev->ir, ev->heap->memory, place_in(ev, table, which));
  ir_at(ev->ir, number)->range = (IrRange){0, LOOSE_BOUND};
  return number;
}

static void list_header_set(Evaluator *ev, Value table, int which, IrRef number) {
  entry_store_tag(ev->ir, ev->heap->memory, place_in(ev, table, which), number);
}

static void check_room(Evaluator *ev, IrRef count) {
  fall_short_unless(ev, ir_binary(ev->ir, IR_LE, count, ir_int(ev->ir, HEAP_ENTRIES)),
                    "tables that data makes went past the limit of %d entries in all",
                    HEAP_ENTRIES);
}

static IrRef allocate(Evaluator *ev, IrRef count) {
  IrFunction *ir = ev->ir;
  IrRef start = ir_load_local(ir, ev->heap->used, ir_int(ir, 0));
  ir_at(ir, start)->range = (IrRange){0, HEAP_ENTRIES};
  IrRef end = ir_binary(ir, IR_ADD, start, count);
  check_room(ev, end);
  ir_store_local(ir, ev->heap->used, ir_int(ir, 0), end);
  return start;
}

void boxed_begin_element(Evaluator *ev) {
  bool is_needed = false;
  VEC_EACH (advice, ev->strategy->advice) is_needed |= advice->kind == ADVICE_BOX && advice->amount;
  if (!is_needed) return;
  if (!ev->heap) {
    ev->heap = ARENA_NEW(ev->arena, struct Heap, 1);
    ev->heap->memory = memory_new(ev, HEAP_ENTRIES);
    ev->heap->used = ir_new_local(ev->ir, TYPE_I64, 1);
  }
  ir_store_local(ev->ir, ev->heap->used, ir_int(ev->ir, 0), ir_int(ev->ir, 0));
}

void boxed_meet(Evaluator *ev, Value a, Value b) {
  uint32_t kept = layout_of(ev, a)->family, merged = layout_of(ev, b)->family;
  ev->heap->have_merged = true;
  VEC_EACH (advice, ev->strategy->advice)
    if (advice->kind == ADVICE_BOX && advice->amount == merged) advice->amount = kept;
  VEC_EACH (layout, ev->heap->layouts)
    if (layout->family == merged) layout->family = kept;
}

void boxed_check_layouts(Evaluator *ev) {
  if (!ev->heap) return;
  if (ev->heap->have_merged) start_again(ev);
  bool all_fit = true;
  VEC_EACH (layout, ev->heap->layouts) {
    uint32_t fields = layout->fields.count, planned = layout->planned;
    if (fields < planned / ONE_FIELD) fields = planned / ONE_FIELD;
    uint32_t needed =
        fields * ONE_FIELD | planned % ONE_FIELD | (layout->list_sample ? HAS_LIST : 0);
    advise(ev, ADVICE_LAYOUT, layout->family, needed);
    all_fit &= needed == planned;
  }
  if (!all_fit) start_again(ev);
}

static bool boxed_advise(Evaluator *ev, uint32_t table) {
  const Object *object = object_at(ev, table);
  if (object->kind != V_TABLE || object->is_captured || ev->strategy->is_aggressive ||
      ev->strategy->has_long_recursion || advice_for(ev, ADVICE_BOX, object->site))
    return false;
  advise(ev, ADVICE_BOX, object->site, ev->strategy->advice.count + 1);
  return true;
}

bool boxed_advise_accumulated(Evaluator *ev, const Header *header) {
  Ids tables = {0};
  VEC_EACH (entry, header->cells) {
    uint32_t owner = cell_at(ev, entry->cell)->owner;
    if (owner && object_at(ev, owner)->header == entry->cell) VEC_PUSH(ev->arena, tables, owner);
  }
  spend(ev, (uint64_t)tables.count * tables.count / 64);
  bool advised = false;
  VEC_EACH (table, tables) {
    int alike = 0;
    VEC_EACH (other, tables) alike += object_at(ev, *other)->site == object_at(ev, *table)->site;
    if (alike >= FEWEST_ACCUMULATED) advised |= boxed_advise(ev, *table);
  }
  return advised;
}

void box_or_refuse(Evaluator *ev, uint32_t object, const char *what) {
  if (boxed_advise(ev, object)) start_again(ev);
  refuse(ev, "%s", what);
}

static uint32_t layout_for(Evaluator *ev, uint32_t family) {
  VEC_EACH (layout, ev->heap->layouts)
    if (layout->family == family) return (uint32_t)(layout - ev->heap->layouts.items);
  VEC_PUSH(ev->arena, ev->heap->layouts,
           (Layout){.family = family, .planned = advice_for(ev, ADVICE_LAYOUT, family)});
  return ev->heap->layouts.count - 1;
}

Value table_construct(Evaluator *ev) {
  IrFunction *ir = ev->ir;
  uint32_t family = ev->heap ? advice_for(ev, ADVICE_BOX, current_site(ev)) : 0;
  if (!family) return table_new(ev);
  Value table = value_named(V_BOXED, layout_for(ev, family));
  uint32_t planned = layout_of(ev, table)->planned;
  int64_t first = fields_offset(layout_of(ev, table)), end = first + planned / ONE_FIELD;
  table.parts[INTEGER_PART] = allocate(ev, ir_int(ir, end ? end : 1));
  for (int64_t offset = first; offset < end; offset++)
    entry_store_tag(ir, ev->heap->memory, place_in(ev, table, offset), ir_int(ir, TAG_NIL));
  if (planned & HAS_LIST) {
    list_header_set(ev, table, LIST_START, place_in(ev, table, LIST_HEADER));
    list_header_set(ev, table, LIST_ROOM, ir_int(ir, FIRST_ROOM));
    list_header_set(ev, table, LIST_TOP, ir_int(ir, 0));
  }
  return table;
}

static Entry encode(Evaluator *ev, uint32_t sample, Value value) {
  static const char WHAT[] = "a table, made as often as data decides, that holds ";
  Entry entry = {0};
  for (uint32_t i = 0; i < value_alternative_count(ev, value); i++) {
    Alternative one = value_alternative(ev, value, i);
    if (value_is(one.value, KIND(V_TEXT) | KIND(V_ARRAY) | KIND(V_VIEW)))
      refuse(ev, "%san array, or a string that is built from run-time values", WHAT);
    if (one.value.kind != V_BOXED && is_made_by_function(ev, one.value))
      box_or_refuse(ev, one.value.id, arena_format(ev->arena, "%sa closure or an operand", WHAT));
    entry = entry_select(ev->ir, one.guard, entry_encode(ev, sample, one.value), entry);
  }
  return entry;
}

/* ---- The list ---- */

static IrRef list_place(Evaluator *ev, Value table, IrRef key) {
  return ir_binary(ev->ir, IR_ADD, list_header_get(ev, table, LIST_START), key);
}

static Value list_get(Evaluator *ev, Value table, IrRef key) {
  IrFunction *ir = ev->ir;
  uint32_t sample = layout_of(ev, table)->list_sample;
  if (!sample) return NIL;
  IrRef inside = ir_binary(ir, IR_ULT, key, list_header_get(ev, table, LIST_TOP));
  Entry entry = entry_load(ir, ev->heap->memory,
                           list_place(ev, table, ir_select(ir, inside, key, ir_int(ir, 0))));
  entry.tag = ir_select(ir, inside, entry.tag, ir_int(ir, TAG_NIL));
  return entry_decode(ev, sample, entry);
}

static void make_room(Evaluator *ev, Value table, IrRef key) {
  IrFunction *ir = ev->ir;
  if (ir_at(ir, key)->range.low >= 0 && ir_at(ir, key)->range.high < FIRST_ROOM) return;
  fall_short_unless(ev, ir_binary(ir, IR_ULT, key, ir_int(ir, HEAP_ENTRIES)),
                    "a table that data makes went past the limit of keys 0 to %d",
                    HEAP_ENTRIES - 1);
  Join join = join_here(ev);
  IrRef room = list_header_get(ev, table, LIST_ROOM);
  Path fits = path_fork(ev, ir_binary(ir, IR_LE, room, key));
  room = ir_binary(ir, IR_ADD, room, key);
  IrRef start = allocate(ev, room), top = list_header_get(ev, table, LIST_TOP);
  if (ev->alive) {
    EntryLoop loop = entry_loop_begin(ir, ir_int(ir, 0));
    entry_loop_while(ir, loop, ir_binary(ir, IR_LT, loop.index, top));
    Entry entry = entry_load(ir, ev->heap->memory, list_place(ev, table, loop.index));
    entry_store(ir, ev->heap->memory, ir_binary(ir, IR_ADD, start, loop.index), entry);
    entry_loop_end(ir, loop, 1);
    list_header_set(ev, table, LIST_START, start);
    list_header_set(ev, table, LIST_ROOM, room);
  }
  join_add(ev, &join, NO_VALUES);
  path_resume(ev, fits);
  join_add(ev, &join, NO_VALUES);
  join_finish(ev, &join);
}

static void list_set(Evaluator *ev, Value table, IrRef key, Value value) {
  IrFunction *ir = ev->ir;
  Layout *layout = layout_of(ev, table);
  if (!layout->list_sample) layout->list_sample = cell_new(ev, 0, key_hidden(HIDDEN_SAMPLE));
  if (ir_is_const(ir, key) && ir_at(ir, key)->imm.i > layout->largest_constant_key)
    layout->largest_constant_key = ir_at(ir, key)->imm.i;
  make_room(ev, table, key);
  if (!ev->alive) return;
  EntryLoop gap = entry_loop_begin(ir, list_header_get(ev, table, LIST_TOP));
  entry_loop_while(ir, gap, ir_binary(ir, IR_LE, gap.index, key));
  entry_store_tag(ir, ev->heap->memory, list_place(ev, table, gap.index), ir_int(ir, TAG_NIL));
  entry_loop_end(ir, gap, 1);
  list_header_set(ev, table, LIST_TOP, gap.index);
  Entry entry = encode(ev, layout->list_sample, value);
  entry_store(ir, ev->heap->memory, list_place(ev, table, key), entry);
}

IrRef boxed_length(Evaluator *ev, Value table) {
  IrFunction *ir = ev->ir;
  IrRef zero = ir_int(ir, 0);
  if (!layout_of(ev, table)->list_sample || !ev->alive) return zero;
  IrRef last = ir_binary(ir, IR_SUB, list_header_get(ev, table, LIST_TOP), ir_int(ir, 1));
  EntryLoop down = entry_loop_begin(ir, ir_binary(ir, IR_MAXIMUM, last, zero));
  Entry entry = {.tag = entry_load_tag(ir, ev->heap->memory, list_place(ev, table, down.index))};
  IrRef is_gap = entry_has_tag(ir, entry, TAG_NIL);
  entry_loop_while(ir, down, ir_binary(ir, IR_AND, is_gap, ir_binary(ir, IR_LT, zero, down.index)));
  entry_loop_end(ir, down, -1);
  return down.index;
}

int64_t boxed_usual_length(const Evaluator *ev, Value table) {
  return layout_of(ev, table)->largest_constant_key;
}

/* ---- Any key ---- */

static uint32_t field_number(const Layout *layout, Key key) {
  uint32_t number = 0;
  while (number < layout->fields.count && !key_equal(layout->fields.items[number].key, key))
    number++;
  return number;
}

Value boxed_get_key(Evaluator *ev, Value table, Key key) {
  if (key.kind == KEY_INTEGER) return list_get(ev, table, ir_int(ev->ir, key.bits));
  const Layout *layout = layout_of(ev, table);
  uint32_t number = field_number(layout, key);
  if (number == layout->fields.count) return NIL;
  Entry entry =
      entry_load(ev->ir, ev->heap->memory, place_in(ev, table, fields_offset(layout) + number));
  return entry_decode(ev, layout->fields.items[number].sample, entry);
}

Value boxed_get_number(Evaluator *ev, Value table, Value key) {
  IrRef is_exact, integer = number_as_integer(ev, key, &is_exact);
  return list_get(ev, table, ir_select(ev->ir, is_exact, integer, ir_int(ev->ir, -1)));
}

void boxed_set_field(Evaluator *ev, Value table, Key key, Value value) {
  Layout *layout = layout_of(ev, table);
  uint32_t number = field_number(layout, key);
  spend(ev, number / 8);
  if (number == layout->fields.count)
    VEC_PUSH(ev->arena, layout->fields, (Field){key, cell_new(ev, 0, key_hidden(HIDDEN_SAMPLE))});
  Entry entry = encode(ev, layout->fields.items[number].sample, value);
  entry_store(ev->ir, ev->heap->memory, place_in(ev, table, fields_offset(layout) + number), entry);
}

void boxed_set_number(Evaluator *ev, Value table, Value key, Value value) {
  IrRef is_exact, integer = number_as_integer(ev, key, &is_exact);
  fall_short_unless(ev, is_exact, "an index into a table that data makes must be an integer");
  if (ev->alive) list_set(ev, table, integer, value);
}

/* The list comes first, and then the fields. */
Values boxed_next(Evaluator *ev, Value table, Value key) {
  Join join = join_here(ev);
  Path named = path_fork(ev, value_has_kind(ev, key, NUMBERS | KIND(V_NIL)));
  if (ev->alive && layout_of(ev, table)->list_sample) {
    Value top = value_integer(list_header_get(ev, table, LIST_TOP));
    Values found =
        call(ev, prelude(ev, "next_below"),
             VALUES(ev, table, value_only(ev, key, NUMBERS | KIND(V_NIL)), top), 2, false);
    Path none = path_fork(ev, value_has_kind(ev, values_at(found, 0), NUMBERS));
    join_add(ev, &join, found);
    path_resume(ev, none);
  }
  Pairs fields = {0};
  Path listed = path_leave(ev);
  for (int side = 0; side < 2; side++) {
    path_resume(ev, side ? named : listed);
    fields.count = 0;
    VEC_EACH (field, layout_of(ev, table)->fields)
      if (ev->alive && field->key.kind != KEY_HIDDEN)
        VEC_PUSH(ev->arena, fields,
                 (Pair){key_value(ev, field->key), boxed_get_key(ev, table, field->key)});
    next_among(ev, &join, fields, side ? key : NIL);
  }
  return join_finish(ev, &join);
}

static Value copy_out(Evaluator *ev, Value table) {
  Value copy = table_new(ev);
  VEC_EACH (field, layout_of(ev, table)->fields) {
    Value value = boxed_get_key(ev, table, field->key);
    if (field->key.kind == KEY_HIDDEN && value.kind != V_NIL) {
      fail_unless(ev, value_has_kind(ev, value, TABLES),
                  "a result lacks the metatable of its kind");
      value = value_only(ev, value, TABLES);
    }
    field_set(ev, copy.id, field->key, value);
  }
  int64_t length =
      layout_of(ev, table)->list_sample ? table_longest(ev, table, boxed_length(ev, table), 0) : 0;
  for (int64_t i = 0; layout_of(ev, table)->list_sample && i <= length; i++) {
    Value value = list_get(ev, table, ir_int(ev->ir, i));
    if (i > 0)
      table_set_key(ev, copy.id, key_integer(i), value);
    else
      fail_unless(ev, value_has_kind(ev, value, KIND(V_NIL)), "a result's list starts at 0");
  }
  return copy;
}

Value unbox(Evaluator *ev, Value value) {
  if (!(value_kinds(ev, value) & KIND(V_BOXED))) return value;
  Cases cases = cases_of(ev, value);
  while (cases_next(ev, &cases, &value))
    join_add_one(ev, &cases.join, value.kind == V_BOXED ? copy_out(ev, value) : value);
  return join_finish_one(ev, &cases.join);
}
