/* Turns a call's operands into the function's arguments: an array into its element, and a table
 * with arrays in it into one record. */
#include "compiler/eval/interface/interface.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/tables/table.h"
#include "compiler/passes/passes.h"

typedef struct {
  uint32_t table;
  Value *fields; /* in the order of `listing`, with elements in place of arrays */
  Value record;  /* absent unless the table leads to an array */
} Visit;

typedef struct {
  Evaluator *ev;
  Interface *interface;
  VEC(Visit) visits;
  HashIndex index;
  ArrayBinder *bind_array;
} Binder;

static Value add_input(Evaluator *ev, Interface *interface, DType dtype) {
  IrType type = ir_type_of(dtype);
  uint32_t input = interface->input_dtypes.count;
  if (input == MAX_VALUE_LIST)
    reject(ev, "operands that hold more than the limit of %d arrays", MAX_VALUE_LIST);
  VEC_PUSH(ev->arena, interface->input_dtypes, dtype);
  return element_value(ev, dtype, ir_leaf(ev->ir, IR_INPUT, type, input),
                       ir_leaf(ev->ir, IR_INPUT_IMAG, type, input));
}

void note_operand_dtype(Evaluator *ev, Interface *interface, DType dtype) {
  note_precision(ev, dtype);
  DType part = dtype_component(dtype), *promoted = &interface->float_dtype;
  if (dtype_is_inexact(dtype))
    *promoted = *promoted == DTYPE_NONE ? part : dtype_promote(*promoted, part);
}

static Value bind_element(Evaluator *ev, Interface *interface, DType dtype) {
  note_operand_dtype(ev, interface, dtype);
  return add_input(ev, interface, dtype);
}

Value bind_as_input(Evaluator *ev, Interface *interface, Value array) {
  const Concrete *concrete = object_at(ev, array.id)->concrete;
  VEC_PUSH(ev->arena, interface->inputs, concrete->handle);
  return bind_element(ev, interface, concrete->dtype);
}

/* A cotangent does not affect the precision, so that vjp matches a plain call. */
static Value bind_as_cotangent(Evaluator *ev, Interface *interface, Value array) {
  const Concrete *concrete = object_at(ev, array.id)->concrete;
  VEC_PUSH(ev->arena, interface->inputs, concrete->handle);
  return add_input(ev, interface, concrete->dtype);
}

static Value bind_as_whole(Evaluator *ev, Interface *interface, Value array) {
  (void)interface;
  note_precision(ev, object_at(ev, array.id)->concrete->dtype);
  return array;
}

static Value adapted(Evaluator *ev, Value value) {
  if (value.kind != V_TABLE && value.kind != V_FOREIGN) return value;
  return capture(ev,
                 ev->inspector->adapt(ev->inspector, object_at(ev, value.id)->concrete->handle));
}

static Visit *find_visit(const Binder *binder, Value table) {
  if (table.kind != V_TABLE || !binder->visits.items) return NULL;
  uint32_t probe = 0, found;
  while ((found = hash_index_next(&binder->index, table.id, &probe)))
    if (binder->visits.items[found - 1].table == table.id) return &binder->visits.items[found - 1];
  return NULL;
}

static Value survey(Binder *binder, Value operand, int depth);

static void survey_table(Binder *binder, Value table, int depth) {
  Evaluator *ev = binder->ev;
  if (depth > MAX_RECORD_DEPTH || find_visit(binder, table)) return;
  if (column_is_worthwhile(ev, table.id) &&
      ev->inspector->is_plain_data(ev->inspector, object_at(ev, table.id)->concrete->handle))
    return;
  capture_entries(ev, table.id);
  Ids cells = object_at(ev, table.id)->listing;
  Value *fields = ARENA_NEW(ev->arena, Value, cells.count);
  VEC_PUSH(ev->arena, binder->visits, (Visit){table.id, fields, ABSENT});
  hash_index_add(ev->arena, &binder->index, table.id, binder->visits.count);
  for (uint32_t i = 0; i < cells.count; i++)
    fields[i] = survey(binder, cell_at(ev, cells.items[i])->initial, depth + 1);
}

static Value survey(Binder *binder, Value operand, int depth) {
  Evaluator *ev = binder->ev;
  operand = adapted(ev, operand);
  if (operand.kind == V_TABLE) survey_table(binder, operand, depth);
  return operand.kind == V_ARRAY ? binder->bind_array(ev, binder->interface, operand) : operand;
}

static Value record_or_itself(const Binder *binder, Value value) {
  const Visit *visit = find_visit(binder, value);
  return visit && visit->record.kind != V_ABSENT ? visit->record : value;
}

static bool needs_record(const Binder *binder, const Visit *visit) {
  Ids cells = object_at(binder->ev, visit->table)->listing;
  spend(binder->ev, cells.count / 8);
  for (uint32_t i = 0; i < cells.count; i++)
    if (!value_identical(record_or_itself(binder, visit->fields[i]),
                         cell_at(binder->ev, cells.items[i])->initial))
      return true;
  return false;
}

static void fill_record(const Binder *binder, const Visit *visit) {
  Evaluator *ev = binder->ev;
  Ids cells = object_at(ev, visit->table)->listing;
  for (uint32_t i = 0; i < cells.count; i++)
    table_set_key(ev, visit->record.id, cell_at(ev, cells.items[i])->key,
                  record_or_itself(binder, visit->fields[i]));
  field_set(ev, visit->record.id, key_hidden(HIDDEN_HEADER),
            metatable_of(ev, value_named(V_TABLE, visit->table)));
  object_at(ev, visit->record.id)->is_operand = true;
}

/* Finds all the tables that lead to an array before it fills any record, since tables may form
 * cycles. */
static Value bind(Binder *binder, Value operand) {
  uint32_t first = binder->visits.count;
  operand = survey(binder, operand, 0);
  for (bool found_one = true; found_one;) {
    found_one = false;
    for (uint32_t i = binder->visits.count; i-- > first;) {
      Visit *visit = &binder->visits.items[i];
      if (visit->record.kind != V_ABSENT || !needs_record(binder, visit)) continue;
      visit->record = table_new(binder->ev);
      found_one = true;
    }
  }
  for (uint32_t i = first; i < binder->visits.count; i++)
    if (binder->visits.items[i].record.kind != V_ABSENT)
      fill_record(binder, &binder->visits.items[i]);
  return record_or_itself(binder, operand);
}

Value bind_record(Evaluator *ev, Interface *interface, Value operand, ArrayBinder *bind_array) {
  return bind(&(Binder){.ev = ev, .interface = interface, .bind_array = bind_array}, operand);
}

static int bind_cotangent(Evaluator *ev, Interface *interface, ValueList *args) {
  VEC_PUSH(ev->arena, *args, bind_record(ev, interface, capture_root(ev, 1), bind_as_cotangent));
  interface->pullback.cotangent_count = interface->inputs.count;
  return 1;
}

static bool is_option_name(Evaluator *ev, Key key) {
  static const char *const NAMES[] = {"dtype", "device",    "precision",
                                      "math",  "max_trips", "max_memory"};
  for (size_t i = 0; i < COUNT_OF(NAMES); i++)
    if (value_identical(key_value(ev, key), value_of_text(ev, NAMES[i]))) return true;
  return false;
}

static bool looks_like_options(Evaluator *ev, Value operand) {
  if (operand.kind == V_STRING) return dtype_named(string_text(ev, operand)) != DTYPE_NONE;
  if (operand.kind != V_TABLE) return false;
  Ids cells = object_at(ev, operand.id)->listing;
  VEC_EACH (cell, cells)
    if (!is_option_name(ev, cell_at(ev, *cell)->key)) return false;
  return cells.count > 0;
}

static bool is_ignored(Evaluator *ev, Value function, int argument) {
  if (function.kind != V_CLOSURE) return function.kind == V_BUILTIN && argument > 0;
  const Proto *proto = closure_proto(ev, function.id);
  return argument < proto->parameter_count ? !register_set_has(&proto->live[0], argument)
                                           : !proto->is_vararg;
}

/* Other gpufunc calls take a dtype or options last, so users easily pass them as an operand by
 * mistake. */
static void check_not_options(Evaluator *ev, Value function, Value operand, int argument) {
  if (!is_ignored(ev, function, argument) || !looks_like_options(ev, operand)) return;
  ev->strategy->is_final = true;
  arena_raise(ev->arena,
              "%s would be passed to the function as argument %d, which it ignores: give options "
              "to gpu.func, as in gpu.func(fn, {dtype = \"f32\"}), or use :astype or :to",
              operand.kind == V_STRING ? "the dtype" : "the table of options", argument + 1);
}

void bind_operands(Evaluator *ev, Interface *interface) {
  const Request *request = ev->request;
  Binder binder = {.ev = ev,
                   .interface = interface,
                   .bind_array =
                       request->purpose == PURPOSE_KERNEL ? bind_as_whole : bind_as_input};
  ValueList args = {0};
  *interface = (Interface){.float_dtype = DTYPE_NONE};
  interface->function = capture_root(ev, 0);
  if (interface->function.kind == V_CLOSURE)
    ev->language = closure_proto(ev, interface->function.id)->language;
  if (request->operand_count > MAX_VALUE_LIST)
    reject(ev, "more than the limit of %d operands", MAX_VALUE_LIST);
  for (int i = 0; request->purpose == PURPOSE_COMBINE && i < 2; i++)
    VEC_PUSH(ev->arena, args, bind_element(ev, interface, request->dtype));
  int taken = request->purpose == PURPOSE_STENCIL    ? bind_neighbourhood(ev, interface, &args)
              : request->purpose == PURPOSE_PULLBACK ? bind_cotangent(ev, interface, &args)
                                                     : bind_indices(ev, &args);
  for (int i = taken + 1; i <= request->operand_count; i++) {
    Value operand = capture_root(ev, i);
    if (i == 1) interface->target = operand;
    VEC_PUSH(ev->arena, args, bind(&binder, operand));
    check_not_options(ev, interface->function, args.items[args.count - 1],
                      (int)args.count - 1 - (request->purpose == PURPOSE_PULLBACK));
  }
  interface->args = (Values){.items = args.items, .count = (int)args.count};
  cell_set(ev, ev->draw_cell, value_of_int(ev, 0));
  cell_set(ev, ev->generator_cell, NIL);
  cell_set(ev, ev->trip_cell, value_of_int(ev, 0));
  interface->start = state_fork(&ev->state);
}
