/* Turns a call's operands into the function's arguments: an array into its element, and a table
 * with arrays in it into one record. */
#include "compiler/eval/evaluator.h"

typedef struct {
  uint32_t table;
  Value record; /* absent if the table has no arrays in it */
} Visit;

typedef struct {
  Evaluator *ev;
  Signature *signature;
  VEC(Visit) visits;
  Index index;
  bool is_cotangent; /* which has no say in the width, so the function is the same as in a call */
} Binder;

static Value add_input(Evaluator *ev, Signature *signature, DType dtype) {
  IrType type = ir_type_of(dtype);
  uint32_t input = signature->input_dtypes.count;
  VEC_PUSH(ev->arena, signature->input_dtypes, dtype);
  return element_value(ev, dtype, ir_leaf(ev->ir, IR_INPUT, type, input),
                       ir_leaf(ev->ir, IR_INPUT_IMAG, type, input));
}

Value bind_element(Evaluator *ev, Signature *signature, DType dtype) {
  note_width(ev, dtype);
  DType part = dtype_component(dtype), *promoted = &signature->float_dtype;
  if (dtype_is_inexact(dtype))
    *promoted = *promoted == DTYPE_NONE ? part : dtype_promote(*promoted, part);
  return add_input(ev, signature, dtype);
}

static Value adapted(Evaluator *ev, Value value) {
  if (value.kind != V_TABLE && value.kind != V_FOREIGN) return value;
  return capture(ev, ev->host->adapt(ev->host, object_at(ev, value.id)->host->handle));
}

static Value bind(Binder *binder, Value operand, int depth);

static Visit *find_visit(Binder *binder, uint32_t table, bool *is_new) {
  uint64_t hash = table * 0x9E3779B97F4A7C15U;
  uint32_t probe = 0;
  *is_new = false;
  for (uint32_t found; (found = index_next(&binder->index, hash, &probe));)
    if (binder->visits.items[found - 1].table == table) return &binder->visits.items[found - 1];
  *is_new = true;
  VEC_PUSH(binder->ev->arena, binder->visits, (Visit){table, ABSENT});
  index_add(binder->ev->arena, &binder->index, hash, binder->visits.count);
  return &binder->visits.items[binder->visits.count - 1];
}

static Value record_of(Binder *binder, uint32_t table) {
  bool is_new;
  Visit *visit = find_visit(binder, table, &is_new);
  if (visit->record.kind == V_ABSENT) visit->record = table_new(binder->ev);
  return visit->record;
}

static Value bind_table(Binder *binder, Value table, int depth) {
  Evaluator *ev = binder->ev;
  bool is_new, differs = false;
  Value known = find_visit(binder, table.id, &is_new)->record;
  if (!is_new || depth > MAX_RECORD_DEPTH) return known.kind == V_ABSENT ? table : known;
  capture_entries(ev, table.id);
  Ids cells = object_at(ev, table.id)->listing;
  Value *fields = ARENA_NEW(ev->arena, Value, cells.count);
  for (uint32_t i = 0; i < cells.count; i++) {
    Value given = cell_at(ev, cells.items[i])->initial;
    fields[i] = bind(binder, given, depth + 1);
    differs |= !value_identical(fields[i], given);
  }
  if (!differs) return table;
  Value record = record_of(binder, table.id);
  for (uint32_t i = 0; i < cells.count; i++) {
    Key key = cell_at(ev, cells.items[i])->key;
    bool points_back = value_identical(fields[i], table);
    table_set_key(ev, record.id, key, points_back ? record : fields[i]);
  }
  field_set(ev, record.id, key_hidden(HIDDEN_HEADER), metatable_of(ev, table));
  return record;
}

static Value bind(Binder *binder, Value operand, int depth) {
  Evaluator *ev = binder->ev;
  operand = adapted(ev, operand);
  if (operand.kind == V_TABLE) return bind_table(binder, operand, depth);
  if (operand.kind != V_ARRAY) return operand;
  const HostValue *array = object_at(ev, operand.id)->host;
  if (!binder->is_cotangent) note_width(ev, array->dtype);
  if (ev->request->purpose == PURPOSE_KERNEL) return operand;
  VEC_PUSH(ev->arena, binder->signature->inputs, array->handle);
  return (binder->is_cotangent ? add_input : bind_element)(ev, binder->signature, array->dtype);
}

static int bind_cotangent(Evaluator *ev, Signature *signature, ValueList *args) {
  Binder binder = {.ev = ev, .signature = signature, .is_cotangent = true};
  VEC_PUSH(ev->arena, *args, bind(&binder, capture_root(ev, 1), 0));
  signature->pullback.cotangent_count = signature->inputs.count;
  return 1;
}

void bind_operands(Evaluator *ev, Signature *signature) {
  const Request *request = ev->request;
  Binder binder = {.ev = ev, .signature = signature};
  ValueList args = {0};
  *signature = (Signature){.float_dtype = DTYPE_NONE};
  signature->function = capture_root(ev, 0);
  if (signature->function.kind == V_CLOSURE) closure_proto(ev, signature->function.id);
  for (int i = 0; request->purpose == PURPOSE_COMBINE && i < 2; i++)
    VEC_PUSH(ev->arena, args, bind_element(ev, signature, request->dtype));
  int taken = request->purpose == PURPOSE_STENCIL    ? bind_neighbourhood(ev, signature, &args)
              : request->purpose == PURPOSE_PULLBACK ? bind_cotangent(ev, signature, &args)
                                                     : bind_indices(ev, &args);
  for (int i = taken + 1; i <= request->operand_count; i++) {
    Value operand = capture_root(ev, i);
    if (i == 1) signature->target = operand;
    VEC_PUSH(ev->arena, args, bind(&binder, operand, 0));
  }
  signature->args = (Values){.items = args.items, .count = (int)args.count};
  cell_set(ev, ev->draw_cell, value_of_int(ev, 0));
  cell_set(ev, ev->trip_cell, value_of_int(ev, 0));
  signature->start = state_fork(&ev->state);
}
