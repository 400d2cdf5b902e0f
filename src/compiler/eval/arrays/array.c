/* Loads from and stores to arrays that a function indexes itself. Extents and strides are uniforms,
 * so one translation serves every size. */
#include "compiler/eval/arrays/array.h"

#include "compiler/eval/builtins/builtin.h"
#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/tables/table.h"
#include "compiler/ir/offset.h"

#include <string.h>

static const Concrete *concrete_of(const Evaluator *ev, Value array) {
  return object_at(ev, array.id)->concrete;
}

static IrRef layout_word(Evaluator *ev, Value array, int index) {
  const Concrete *concrete = concrete_of(ev, array);
  if (concrete->word == NO_WORD) return ir_int(ev->ir, concrete->layout[index]);
  return word_value(ev, concrete->word + index, TYPE_I64, (Known){{concrete->layout[index]}, true});
}

static IrRef extent_of(Evaluator *ev, Value array, int axis) {
  IrRef extent = layout_word(ev, array, axis);
  IrRange *range = &ir_at(ev->ir, extent)->range;
  if (range->low < 0) *range = (IrRange){0, INT64_MAX};
  return extent;
}

static IrRef stride_of(Evaluator *ev, Value array, int axis) {
  int ndim = concrete_of(ev, array)->ndim;
  IrRef stride = layout_word(ev, array, ndim + axis);
  if (axis == ndim - 1 && assume_within(ev, stride, (IrRange){1, 1})) return ir_int(ev->ir, 1);
  assume_within(ev, stride, (IrRange){INT32_MIN, INT32_MAX});
  return stride;
}

static int dimensions_left(const Evaluator *ev, Value array) {
  return concrete_of(ev, array)->ndim - array.axis;
}

/* Returns which of a grid's axes the next index runs along, or a negative number for none. */
static int grid_axis(const Evaluator *ev, Value array) {
  return concrete_of(ev, array)->spatial - dimensions_left(ev, array);
}

static IrRef part_word(Evaluator *ev, Value array, int axis, PartWord which) {
  IrRef word = layout_word(ev, array, layout_size(concrete_of(ev, array)->ndim, axis) + (int)which);
  assume_within(ev, word, (IrRange){0, NEAR_GRID_ORIGIN});
  return word;
}

static IrRef is_within(Evaluator *ev, IrRef index, IrRef count) {
  return ir_binary(ev->ir, IR_ULT, ir_binary(ev->ir, IR_SUB, index, ir_int(ev->ir, 1)), count);
}

/* Whether a coordinate is in one of a part's ranges. The answer is a constant if it is proven. */
static IrRef is_in_range(Evaluator *ev, Value array, int axis, PartWord range, IrRef coordinate) {
  IrRef index = ir_binary(ev->ir, IR_SUB, coordinate, part_word(ev, array, axis, range));
  IrRef count = part_word(ev, array, axis, range + 1);
  return is_proven_inside(ev, index, count) ? ir_bool(ev->ir, true) : is_within(ev, index, count);
}

static Value step_into(Evaluator *ev, Value array, IrRef index) {
  IrFunction *ir = ev->ir;
  int axis = grid_axis(ev, array);
  if (concrete_of(ev, array)->spatial == CUT_PART)
    fail(ev, "a view that cuts the axes of a distributed grid cannot be indexed: pass g:field");
  if (axis >= 0) {
    fail_unless(ev, is_in_range(ev, array, axis, PART_READABLE, index),
                "array index out of range: the cell is beyond the reach of the grid's ghosts");
    if (dimensions_left(ev, array) > 1) array.parts[axis ? FLOAT_PART : 0] = index;
    index = ir_binary(ir, IR_SUB, index, part_word(ev, array, axis, PART_ORIGIN));
  }
  IrRef from_zero = ir_binary(ir, IR_SUB, index, ir_int(ir, 1));
  IrRef step = ir_binary(ir, IR_MUL, from_zero, stride_of(ev, array, array.axis++));
  array.parts[INTEGER_PART] = ir_binary(ir, IR_ADD, array.parts[INTEGER_PART], step);
  return array;
}

/* A rank may write its own cells and the outer ghosts. `last` is the cell's last coordinate. */
static void check_is_owned(Evaluator *ev, Value array, IrRef last) {
  IrFunction *ir = ev->ir;
  const Concrete *concrete = concrete_of(ev, array);
  IrRef is_owned = ir_bool(ir, true), is_interior = is_owned;
  for (int axis = 0; axis < concrete->spatial; axis++) {
    IrRef index = axis == concrete->spatial - 1 ? last : array.parts[axis ? FLOAT_PART : 0];
    IrRef ghost = part_word(ev, array, axis, PART_GHOST);
    IrRef extent = extent_of(ev, array, concrete->ndim - concrete->spatial + axis);
    IrRef interior = ir_binary(ir, IR_SUB, extent, ir_binary(ir, IR_ADD, ghost, ghost));
    is_owned = ir_binary(ir, IR_AND, is_owned, is_in_range(ev, array, axis, PART_OWNED, index));
    is_interior = ir_binary(ir, IR_AND, is_interior,
                            is_within(ev, ir_binary(ir, IR_SUB, index, ghost), interior));
  }
  ev->may_write_ghosts |= is_owned != ir_bool(ir, true);
  fail_unless(ev, ir_binary(ir, IR_OR, is_owned, ir_unary(ir, IR_NOT, is_interior)),
              "a write to a cell that another rank owns");
}

static IrRef index_of(Evaluator *ev, Value number) {
  if (cdata_dtype(ev, number) != DTYPE_NONE && value_kinds(ev, number) & ~TABLES) {
    Cases cases = cases_by_kind(ev, number, TABLES);
    while (cases_next(ev, &cases, &number))
      join_add_one(ev, &cases.join, value_integer(index_of(ev, number)));
    return join_finish_one(ev, &cases.join).parts[INTEGER_PART];
  }
  number = cdata_unwrap(ev, number, DTYPE_I64);
  fail_unless(ev, value_has_kind(ev, number, NUMBERS), "an array index must be a number, got %s",
              type_name_of(ev, value_only(ev, number, ~(Kinds)NUMBERS)));
  if (!ev->alive) return ir_int(ev->ir, 0);
  IrRef is_exact, index = number_as_integer(ev, value_only(ev, number, NUMBERS), &is_exact);
  fail_unless(ev, is_exact, "an array index must be an integer");
  return index;
}

static Value descend(Evaluator *ev, Value array, Values indices, bool to_write) {
  if (indices.count > dimensions_left(ev, array))
    fail(ev, "%d indices for an array of %d dimensions", indices.count, dimensions_left(ev, array));
  for (int i = 0; i < indices.count && ev->alive; i++) {
    IrRef index = index_of(ev, indices.items[i]);
    if (!ev->alive) break;
    bool is_spatial = grid_axis(ev, array) >= 0;
    if (!is_spatial && !is_proven_inside(ev, index, extent_of(ev, array, array.axis)))
      fail_unless(ev, is_within(ev, index, extent_of(ev, array, array.axis)),
                  "array index out of range%s", variable_info(ev, 0));
    array = step_into(ev, array, index);
    if (to_write && is_spatial && ev->alive && dimensions_left(ev, array) == 0)
      check_is_owned(ev, array, index);
  }
  return array;
}

/* Emits an access to one component of an element. `array` has been indexed on all its axes. */
static IrRef emit_access(Evaluator *ev, IrOp op, Value array, int component, IrRef first,
                         IrRef second) {
  IrFunction *ir = ev->ir;
  Object *object = object_at(ev, array.id);
  DType dtype = object->concrete->dtype, stored = dtype_component(dtype);
  if (!object->array_slot || !ev->arrays.items[object->array_slot - 1].shared.is_scratch)
    note_precision(ev, dtype);
  if (!object->array_slot) {
    VEC_PUSH(ev->arena, ev->arrays,
             (UsedArray){.array.dtype = stored, .source.handle = object->concrete->handle});
    object->array_slot = ev->arrays.count;
  }
  ev->arrays.items[object->array_slot - 1].array.written |= op != IR_ARRAY_LOAD;
  IrRef offset =
      ir_binary(ir, IR_MUL, array.parts[INTEGER_PART], ir_int(ir, stored == dtype ? 1 : 2));
  offset = ir_separate_offset(ir, ir_binary(ir, IR_ADD, offset, ir_int(ir, component)),
                              ev->request->block.ndim > 0);
  return ir_emit(ir, (IrValue){.op = op,
                               .type = op == IR_ARRAY_STORE ? TYPE_VOID : ir_type_of(dtype),
                               .args = {offset, first, second},
                               .imm.i = object->array_slot - 1});
}

static Value load_if_element(Evaluator *ev, Value array) {
  if (!ev->alive) return NIL;
  if (dimensions_left(ev, array) > 0) return array;
  DType dtype = concrete_of(ev, array)->dtype;
  IrRef real = emit_access(ev, IR_ARRAY_LOAD, array, 0, 0, 0);
  /* gpufunc's own code may read an element for the user's, as gpu.row does. */
  bool is_users = !ev->arrays.items[object_at(ev, array.id)->array_slot - 1].shared.is_scratch;
  if (is_users && ev->language->has_only_doubles && (dtype == DTYPE_I64 || dtype == DTYPE_U64))
    return cdata_or_number(ev, dtype, real);
  return element_value(
      ev, dtype, real,
      dtypes[dtype].kind == KIND_COMPLEX ? emit_access(ev, IR_ARRAY_LOAD, array, 1, 0, 0) : 0);
}

static Value descend_fully(Evaluator *ev, Value array, Values indices, bool to_write) {
  if (indices.count < dimensions_left(ev, array))
    fail(ev, "an element of an array of %d dimensions takes as many indices, got %d",
         dimensions_left(ev, array), indices.count);
  return descend(ev, array, indices, to_write);
}

Value array_element(Evaluator *ev, Value array, Values indices) {
  return load_if_element(ev, descend_fully(ev, array, indices, false));
}

Value array_element_inside(Evaluator *ev, Value array, const IrRef *indices) {
  while (dimensions_left(ev, array) > 0) array = step_into(ev, array, *indices++);
  return load_if_element(ev, array);
}

Value array_length(Evaluator *ev, Value array) {
  if (dimensions_left(ev, array) == 0) return fail(ev, "a 0-d array has no length");
  return value_integer(extent_of(ev, array, array.axis));
}

Value array_next(Evaluator *ev, Value array, Value index) {
  Value length = array_length(ev, array);
  if (!ev->alive) return NIL;
  Join join = join_here(ev);
  Path past = path_fork(ev, is_within(ev, index.parts[INTEGER_PART], length.parts[INTEGER_PART]));
  join_add_one(ev, &join, load_if_element(ev, step_into(ev, array, index.parts[INTEGER_PART])));
  path_resume(ev, past);
  join_add_one(ev, &join, NIL);
  return join_finish_one(ev, &join);
}

static Value property(Evaluator *ev, Value array, const char *name) {
  const Concrete *concrete = concrete_of(ev, array);
  if (!strcmp(name, "ndim")) return value_of_int(ev, dimensions_left(ev, array));
  if (!strcmp(name, "dtype")) return value_of_text(ev, dtypes[concrete->dtype].name);
  if (!strcmp(name, "get")) return builtin_named("array.get");
  if (!strcmp(name, "item")) return builtin_named("array.get");
  if (!strcmp(name, "set")) return builtin_named("array.set");
  if (strcmp(name, "shape") != 0 && strcmp(name, "size") != 0)
    reject(ev, "'%s' of an array, which runs only on the host", name);
  Value shape = table_new(ev);
  IrRef size = ir_int(ev->ir, 1);
  for (int axis = array.axis; axis < concrete->ndim; axis++) {
    IrRef extent = extent_of(ev, array, axis);
    table_set(ev, shape, value_of_int(ev, axis - array.axis + 1), value_integer(extent));
    size = ir_binary(ev->ir, IR_MUL, size, extent);
  }
  return strcmp(name, "size") ? shape : value_integer(size);
}

Value array_get(Evaluator *ev, Value array, Value key) {
  if (key.kind == V_STRING) return property(ev, array, string_text(ev, key));
  return load_if_element(ev, descend(ev, array, values_one(ev, key), false));
}

static Value descend_to_write(Evaluator *ev, Value array, Values indices) {
  if (ev->request->purpose != PURPOSE_KERNEL)
    reject(ev, "a write to an array outside a kernel; return the value, or use gpu.kernel");
  return descend_fully(ev, array, indices, true);
}

void array_set(Evaluator *ev, Value array, Values indices, Value value) {
  DType dtype = concrete_of(ev, array)->dtype;
  IrRef parts[2];
  array = descend_to_write(ev, array, indices);
  element_cast(ev, dtype, value, parts);
  for (int i = 0; ev->alive && i <= (dtypes[dtype].kind == KIND_COMPLEX); i++)
    emit_access(ev, IR_ARRAY_STORE, array, i, parts[i], 0);
}

Value array_atomic(Evaluator *ev, IrOp op, Value array, Values args) {
  DType dtype = concrete_of(ev, array)->dtype;
  if (dtypes[dtype].size < 4 || dtypes[dtype].kind == KIND_COMPLEX)
    reject(ev, "an atomic operation on %s; it takes real elements of 32 or 64 bits",
           dtypes[dtype].name);
  int operands = ir_ops[op].arity - 1;
  if (args.count < operands) return fail(ev, "'%s' is missing an argument", ir_ops[op].name);
  args.count -= operands;
  array = descend_to_write(ev, array, args);
  IrRef first[2], second[2] = {0};
  element_cast(ev, dtype, args.items[args.count], first);
  if (operands == 2) element_cast(ev, dtype, args.items[args.count + 1], second);
  return ev->alive ? element_value(ev, dtype, emit_access(ev, op, array, 0, first[0], second[0]), 0)
                   : NIL;
}
