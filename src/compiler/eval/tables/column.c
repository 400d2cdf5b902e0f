/* A captured list that is long, or whose length keeps changing, does not get a cell for each entry.
 * The binding gathers it into a column at every call (see inspector.h), and the function loads from
 * that. If the entries are tables, each field that is read becomes another column.
 *
 * Any other use of such an entry restarts the translation without columns. */
#include "compiler/eval/tables/table.h"

#include "compiler/eval/operators/operator.h"

enum { LONGEST_IN_CELLS = 4096, SHORT_LIST = 32, RESIZES_OF_A_SHORT_LIST = 3, MOST_COLUMNS = 256 };

void avoid_columns(Evaluator *ev) {
  ev->strategy->avoids_columns = true;
  start_again(ev);
}

static bool may_be_column(const Evaluator *ev, const Object *list) {
  return list->is_captured && !list->memory.capacity && !list->has_written_number_key &&
         !ev->strategy->avoids_columns && !ev->strategy->is_aggressive;
}

bool column_is_resized(Evaluator *ev, uint32_t list) {
  const Object *object = object_at(ev, list);
  if (!ev->request->resized_count || !may_be_column(ev, object)) return false;
  int resizes = 0;
  for (uint32_t i = 0; i < ev->request->resized_count; i++)
    resizes += ev->request->resized_tables[i] == object->concrete->identity;
  /* A whole program cannot choose among arrays as data decides, so it compiles for each length. */
  if (resizes > 0 && ev->stage &&
      !value_is(field_get(ev, list, key_integer(1)), NUMBERS | KIND(V_NIL)))
    return false;
  return resizes >= RESIZES_OF_A_SHORT_LIST ||
         (resizes > 0 &&
          ev->inspector->weight(ev->inspector, object->concrete->handle) > SHORT_LIST);
}

bool column_is_worthwhile(Evaluator *ev, uint32_t list) {
  const Object *object = object_at(ev, list);
  return may_be_column(ev, object) &&
         (ev->inspector->weight(ev->inspector, object->concrete->handle) > LONGEST_IN_CELLS ||
          column_is_resized(ev, list));
}

/* Returns the column's object, or 0 if the Inspector cannot gather it. */
static uint32_t gather(Evaluator *ev, Gathering how, uint32_t source, Key key) {
  VEC_EACH (known, ev->columns)
    if (known->source == source && known->how == how && key_equal(known->key, key))
      return known->column;
  Concrete field;
  if (ev->columns.count == MOST_COLUMNS || !concrete_of_constant(ev, key_value(ev, key), &field) ||
      field.kind > CONCRETE_STRING)
    avoid_columns(ev);
  Value column =
      capture(ev, ev->inspector->gather(ev->inspector, how, object_at(ev, source)->concrete->handle,
                                        &field));
  VEC_PUSH(ev->arena, ev->columns, (Gathered){source, column.id, how, key});
  return column.id;
}

static uint32_t gather_from_tables(Evaluator *ev, Gathering how, Value gathered, Key key) {
  uint32_t column = gather(ev, how, gathered.id, key);
  if (!column) avoid_columns(ev);
  return column;
}

static Value part_of(Evaluator *ev, uint32_t column, ColumnPart part) {
  return field_get(ev, column, key_integer(part));
}

static IrRef integer_of(Evaluator *ev, uint32_t column, ColumnPart part) {
  return part_of(ev, column, part).parts[INTEGER_PART];
}

/* Loads from a packed part of the column. Returns 0 if the column lacks that part. */
static IrRef load(Evaluator *ev, uint32_t column, ColumnPart part, IrRef position) {
  Value packed = part_of(ev, column, part);
  if (packed.kind == V_NIL) return 0;
  DType dtype = part == COLUMN_FLOATS ? DTYPE_F64 : part == COLUMN_INTEGERS ? DTYPE_I64 : DTYPE_I32;
  Object *object = object_at(ev, packed.id);
  if (!object->array_slot) {
    UsedArray used = {.array.dtype = dtype,
                      .source = {object->concrete->handle, .is_packed = true}};
    for (int i = 1; dtype != DTYPE_I32 && i <= 2; i++) {
      Value extreme = part_of(ev, column, part + i);
      VEC_PUSH(ev->arena, used.extremes,
               dtype == DTYPE_F64 ? number_as_float(ev, extreme) : extreme.parts[INTEGER_PART]);
    }
    VEC_PUSH(ev->arena, ev->arrays, used);
    object->array_slot = ev->arrays.count;
  }
  IrRef entry = ir_emit(ev->ir, (IrValue){.op = IR_ARRAY_LOAD,
                                          .type = ir_type_of(dtype),
                                          .args = {position},
                                          .imm.i = object->array_slot - 1});
  if (dtype == DTYPE_I32) ir_at(ev->ir, entry)->range = (IrRange){0, INT32_MAX};
  return entry;
}

static Value other_entry(Evaluator *ev, uint32_t column, IrRef tag) {
  Value others = part_of(ev, column, COLUMN_OTHERS);
  if (others.kind == V_NIL) return ABSENT;
  ValueList values = {0};
  for (Value next; (next = field_get(ev, others.id, key_integer(values.count + 1))).kind != V_NIL;)
    VEC_PUSH(ev->arena, values, next);
  IrRef first = ir_int(ev->ir, COLUMN_TAG_OTHER);
  IrRef index = ir_binary(ev->ir, IR_SUB, tag ? tag : first, first);
  return value_choose(ev, ir_binary(ev->ir, IR_MAXIMUM, index, ir_int(ev->ir, 0)), values.items,
                      values.count);
}

static Value entry_at(Evaluator *ev, uint32_t column, IrRef position) {
  IrRef tag = load(ev, column, COLUMN_TAGS, position);
  IrRef integer = load(ev, column, COLUMN_INTEGERS, position);
  IrRef real = load(ev, column, COLUMN_FLOATS, position);
  Value gathered = {.kind = V_GATHERED, .id = column, .parts[INTEGER_PART] = position};
  const Value by_tag[COLUMN_TAG_OTHER] = {
      [COLUMN_TAG_NIL] = part_of(ev, column, COLUMN_HAS_NIL).kind != V_NIL ? NIL : ABSENT,
      [COLUMN_TAG_INTEGER] = integer ? value_integer(integer) : ABSENT,
      [COLUMN_TAG_FLOAT] = real ? value_float(real) : ABSENT,
      [COLUMN_TAG_TABLE] = part_of(ev, column, COLUMN_TABLES).kind != V_NIL ? gathered : ABSENT};
  ev->has_gathered_tables |= by_tag[COLUMN_TAG_TABLE].kind == V_GATHERED;
  Value entry = other_entry(ev, column, tag);
  for (int i = 0; i < COLUMN_TAG_OTHER; i++)
    if (by_tag[i].kind != V_ABSENT)
      entry =
          tag ? value_select(ev, ir_binary(ev->ir, IR_EQ, tag, ir_int(ev->ir, i)), by_tag[i], entry)
              : by_tag[i];
  return entry.kind == V_ABSENT ? NIL : entry;
}

/* One table's entries within a column. */
typedef struct {
  uint32_t column;
  IrRef start, count;
} Segment;

static Segment segment_of(Evaluator *ev, Value table) {
  IrFunction *ir = ev->ir;
  if (table.kind == V_TABLE) {
    uint32_t column = gather(ev, GATHER_LIST, table.id, key_integer(0));
    if (!column) return (Segment){0};
    IrRef count = integer_of(ev, column, COLUMN_COUNT);
    ir_at(ir, count)->range = (IrRange){0, MAX_TABLE_ENTRIES + 1};
    return (Segment){column, ir_int(ir, 0), count};
  }
  uint32_t column = gather_from_tables(ev, GATHER_ENTRIES, table, key_integer(0));
  IrRef index = table.parts[INTEGER_PART], start = load(ev, column, COLUMN_STARTS, index);
  IrRef end = load(ev, column, COLUMN_STARTS, ir_binary(ir, IR_ADD, index, ir_int(ir, 1)));
  return (Segment){column, start, ir_binary(ir, IR_SUB, end, start)};
}

static IrRef first_key(Evaluator *ev, uint32_t column) {
  return ir_int(ev->ir, part_of(ev, column, COLUMN_STARTS_AT_ZERO).kind == V_NIL);
}

Value column_get_number(Evaluator *ev, Value table, Value key) {
  IrFunction *ir = ev->ir;
  Segment segment = segment_of(ev, table);
  if (!segment.column) return ABSENT;
  IrRef is_exact, integer = number_as_integer(ev, key, &is_exact);
  IrRef index = ir_binary(ir, IR_SUB, integer, first_key(ev, segment.column));
  IrRef found = ir_binary(ir, IR_AND, is_exact, ir_binary(ir, IR_ULT, index, segment.count));
  IrRef position = ir_select(ir, found, ir_binary(ir, IR_ADD, segment.start, index), ir_int(ir, 0));
  return value_select(ev, found, entry_at(ev, segment.column, position), NIL);
}

Value column_length(Evaluator *ev, Value table) {
  Segment segment = segment_of(ev, table);
  if (!segment.column) return ABSENT;
  IrRef last = ir_binary(ev->ir, IR_SUB, first_key(ev, segment.column), ir_int(ev->ir, 1));
  return value_integer(ir_binary(ev->ir, IR_ADD, segment.count, last));
}

Value column_get_key(Evaluator *ev, Value gathered, Key key) {
  bool is_metatable = key.kind == KEY_HIDDEN;
  uint32_t column = gather_from_tables(ev, is_metatable ? GATHER_METATABLES : GATHER_FIELD,
                                       gathered, is_metatable ? key_integer(0) : key);
  return entry_at(ev, column, gathered.parts[INTEGER_PART]);
}

void columns_check_unwritten(Evaluator *ev) {
  VEC_EACH (gathered, ev->columns)
    if (object_at(ev, gathered->source)->has_written_number_key ||
        object_at(ev, gathered->source)->was_written_by_data)
      avoid_columns(ev);
  /* A write to any captured table may alias one of the gathered tables. */
  for (uint32_t id = 1; ev->has_gathered_tables && id < ev->cells.count; id++) {
    const Object *owner = object_at(ev, cell_at(ev, id)->owner);
    if (cell_at(ev, id)->write && owner->is_captured && owner->kind == V_TABLE) avoid_columns(ev);
  }
}
