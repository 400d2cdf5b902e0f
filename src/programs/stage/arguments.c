/* Reads the arguments that many functions share, as binding/arguments.c does. */
#include "programs/stage/stage.h"

#include "compiler/eval/operators/operator.h"

#include <string.h>

static IrRef exact_integer(Evaluator *ev, Value value) {
  if (!value_is(value, NUMBERS))
    decline(ev, "a %s in place of an integer", type_name_of(ev, value));
  IrRef is_exact, integer = number_as_integer(ev, value, &is_exact);
  require(ev, is_exact, "a number is not an integer");
  return integer;
}

IrRef integer_of(Evaluator *ev, Value value) {
  return pin_by_choice(ev, exact_integer(ev, value));
}

int64_t constant_of(Evaluator *ev, Value value) {
  IrRef integer = pin(ev, exact_integer(ev, value));
  if (!ir_is_const(ev->ir, integer))
    decline(ev, "a shape, an axis or a step that is decided at run time");
  return ir_at(ev->ir, integer)->imm.i;
}

Value settle_number(Evaluator *ev, Value value) {
  if (value.kind != V_MIXED) return value;
  IrRef is_integer = pin(ev, value.parts[0]);
  bool guess = ir_is_const(ev->ir, is_integer) ? is_true(ev, is_integer) : value.is_integral;
  require(ev, guess ? is_integer : ir_unary(ev->ir, IR_NOT, is_integer),
          "a number changes between an integer and a float");
  return guess ? value_integer(value.parts[INTEGER_PART]) : value_float(value.parts[FLOAT_PART]);
}

Value settle_whole(Evaluator *ev, Value value, bool guess) {
  IrFunction *ir = ev->ir;
  value = settle_number(ev, value);
  if (value.kind != V_FLOAT || !host_language(ev)->has_only_doubles) return value;
  IrRef is_whole, integer = number_as_integer(ev, value, &is_whole);
  IrRef size = ir_unary(ir, IR_ABS, value.parts[FLOAT_PART]);
  if (!ir_within(ir, integer, -(INT64_C(1) << 53), INT64_C(1) << 53))
    is_whole =
        ir_binary(ir, IR_AND, is_whole, ir_binary(ir, IR_LE, size, float_constant(ev, 0x1p53)));
  if (may_have_derivative(ev, value.parts[FLOAT_PART]) && !value.is_whole_double) {
    guess = false; /* on the tape, a number with a derivative is never an integer */
  } else {
    is_whole = pin(ev, is_whole);
    guess = ir_is_const(ir, is_whole) ? is_true(ev, is_whole) : guess || value.is_whole_double;
  }
  require(ev, guess ? is_whole : ir_unary(ir, IR_NOT, is_whole),
          "a number is whole only sometimes, which changes a dtype");
  return guess ? value_integer(integer) : value;
}

static Pairs entries_of(Evaluator *ev, Value table) {
  if (table.kind != V_TABLE || object_at(ev, table.id)->memory.capacity ||
      metatable_of(ev, table).kind != V_NIL || object_keyed_pairs(ev, table.id).count > 0)
    decline(ev, "a %s in place of a plain table", type_name_of(ev, table));
  Pairs pairs = {0};
  Ids cells = table_order(ev, table.id);
  VEC_EACH (cell, cells) {
    Value value = cell_get(ev, *cell);
    if (value.kind == V_UNION) decline(ev, "a table whose entries depend on the path");
    if (value.kind != V_NIL)
      VEC_PUSH(ev->arena, pairs, (Pair){key_value(ev, cell_at(ev, *cell)->key), value});
  }
  return pairs;
}

/* A gap becomes a nil. */
ValueList list_of(Evaluator *ev, Value list, uint32_t most) {
  ValueList items = {0};
  Pairs pairs = entries_of(ev, list);
  VEC_EACH (pair, pairs) {
    int64_t key = pair->key.kind == V_INTEGER ? constant_of(ev, pair->key) : 0;
    if (key < 1 || key > most) decline(ev, "a table that is not a list of up to %u values", most);
    while (items.count < key) VEC_PUSH(ev->arena, items, NIL);
    items.items[key - 1] = pair->value;
  }
  return items;
}

Shape integers_of(Evaluator *ev, Value value) {
  if (value_is(value, NUMBERS)) return (Shape){1, {constant_of(ev, value)}};
  Shape shape = {0};
  ValueList list = list_of(ev, value, MAX_DIMENSIONS);
  VEC_EACH (item, list) shape.extent[shape.ndim++] = constant_of(ev, *item);
  return shape;
}

Shape shape_of(Evaluator *ev, Value value) {
  Shape shape = integers_of(ev, value);
  for (int axis = 0; axis < shape.ndim; axis++)
    if (shape.extent[axis] < 0) decline(ev, "a negative extent");
  if (!shape_fits(&shape)) decline(ev, "a shape that is too large");
  return shape;
}

int axis_of(Evaluator *ev, Value value, int ndim) {
  int64_t axis = constant_of(ev, value);
  if (axis == 0 || axis > ndim || axis < -ndim) decline(ev, "an axis that is out of range");
  return (int)(axis > 0 ? axis - 1 : axis + ndim);
}

DType dtype_of(Evaluator *ev, Value value) {
  DType dtype = value.kind == V_STRING ? dtype_named(string_text(ev, value)) : DTYPE_NONE;
  if (dtype == DTYPE_NONE || strlen(string_text(ev, value)) != ev->strings.items[value.id].length)
    decline(ev, "a %s that names no dtype", type_name_of(ev, value));
  return dtype;
}

void check_options(Evaluator *ev, Value options, const char *const *names) {
  Pairs pairs = options.kind == V_NIL ? (Pairs){0} : entries_of(ev, options);
  VEC_EACH (pair, pairs) {
    const char *const *name = names;
    while (*name && !value_identical(pair->key, value_of_text(ev, *name))) name++;
    if (!*name) decline(ev, "the option '%s'", string_text(ev, to_text(ev, pair->key)));
  }
}

bool flag_option(Evaluator *ev, Value options, const char *name) {
  Value flag = options.kind == V_NIL ? NIL : table_field(ev, options, name);
  if (flag.kind == V_NIL) return false;
  if (flag.kind != V_BOOL || !ir_is_const(ev->ir, flag.parts[0] = pin(ev, flag.parts[0])))
    decline(ev, "an option '%s' that is not a fixed boolean", name);
  return is_true(ev, flag.parts[0]);
}

void use_device(Evaluator *ev, Property property, uint32_t handle) {
  intptr_t address = ev->inspector->property(ev->inspector, property, handle, NULL).number.i;
  Device *device = (Device *)address; /* NOLINT(performance-no-int-to-ptr) */
  if (ev->stage->graph.device && ev->stage->graph.device != device)
    refuse_for_good(ev, "a function that uses two devices");
  ev->stage->graph.device = device;
}

void use_default_device(Evaluator *ev) {
  use_device(ev, PROPERTY_DEFAULT_DEVICE, 0);
}

void check_device_name(Evaluator *ev, Value name) {
  if (!ev->stage->graph.device) use_default_device(ev);
  if (!value_identical(name, value_of_text(ev, ev->stage->graph.device->about.name)))
    decline(ev, "a device that is not named as the arrays' own is");
}

DType array_options(Evaluator *ev, Value options, DType usual) {
  Value dtype = options, device = NIL;
  if (value_is(options, TABLES)) {
    check_options(ev, options, (const char *const[]){"dtype", "device", NULL});
    dtype = table_field(ev, options, "dtype");
    device = table_field(ev, options, "device");
  }
  if (device.kind == V_NIL)
    use_default_device(ev);
  else
    check_device_name(ev, device);
  return dtype.kind == V_NIL ? usual : dtype_of(ev, dtype);
}
