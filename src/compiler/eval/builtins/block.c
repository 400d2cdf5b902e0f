/* The functions that a cooperative kernel calls: indices, shared arrays, barriers, and folds over
 * the block. */
#include "compiler/eval/builtins/builtin.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/tables/table.h"

static void check_cooperative(Evaluator *ev, const Builtin *self) {
  if (ev->request->block.ndim == 0)
    reject(ev, "gpu.%s outside a cooperative kernel; use gpu.kernel(fn, {block = {...}})",
           builtin_short_name(self));
}

enum { OF_THREAD, OF_BLOCK };

static Values do_indices(Evaluator *ev, const Builtin *self, Values args) {
  (void)args;
  check_cooperative(ev, self);
  Value indices[MAX_DIMENSIONS];
  for (int axis = 0; axis < ev->request->block.ndim; axis++) {
    IrRef index = (self->detail == OF_BLOCK ? block_index : thread_index)(ev, axis);
    indices[axis] = value_integer(ir_binary(ev->ir, IR_ADD, index, ir_int(ev->ir, 1)));
  }
  return values_of(ev, ev->request->block.ndim, indices);
}

/* Until the translation ends, a barrier's immediate is the string that reports a divergence. */
static Values do_barrier(Evaluator *ev, const Builtin *self, Values args) {
  (void)args;
  check_cooperative(ev, self);
  if (ev->differentiating > ev->request->is_differentiated)
    reject(ev, "a derivative through a barrier");
  Value message = value_of_text(
      ev,
      arena_format(ev->arena, "%sthe calls of a block did not all reach this barrier together%s",
                   position(ev, 1), chain_of_calls(ev)));
  if (ev->alive) ir_emit(ev->ir, (IrValue){.op = IR_BARRIER, .imm.i = message.id});
  return NO_VALUES;
}

/* Returns an array for the latest of the evaluator's slots. */
static Value shared_view(Evaluator *ev, DType dtype, int ndim, const int64_t *extents) {
  int64_t *layout = ARENA_NEW(ev->arena, int64_t, 2 * (size_t)ndim), stride = 1;
  for (int axis = ndim; axis-- > 0; stride *= extents[axis])
    layout[axis] = extents[axis], layout[ndim + axis] = stride;
  Concrete concrete = {CONCRETE_ARRAY, .word = NO_WORD, .dtype = dtype, .ndim = ndim,
                       .layout = layout};
  Value array = value_named(V_ARRAY, object_new(ev, V_ARRAY));
  Object *object = object_at(ev, array.id);
  object->is_captured = true; /* so it exists on every path */
  object->concrete = arena_copy(ev->arena, &concrete, sizeof concrete);
  object->array_slot = ev->arrays.count;
  array.parts[INTEGER_PART] = ir_int(ev->ir, 0);
  return array;
}

static Value new_shared(Evaluator *ev, DType dtype, int64_t size, bool is_scratch) {
  DType stored = dtype_component(dtype);
  SharedArray shared = {stored, (uint32_t)(size ? size : 1) * (stored == dtype ? 1 : 2),
                        is_scratch};
  VEC_PUSH(ev->arena, ev->arrays, (UsedArray){.array.dtype = stored, .shared = shared});
  return shared_view(ev, dtype, 1, &size);
}

static int64_t fixed_extent(Evaluator *ev, Value extent) {
  IrRef is_exact = 0, integer = 0;
  if (value_is(extent, NUMBERS))
    integer = number_as_integer(ev, pin_number(ev, extent, pin), &is_exact);
  if (integer && !ir_is_const(ev->ir, integer))
    reject(ev, "gpu.shared with a shape that differs between calls");
  if (!integer || !is_true(ev, is_exact) || ir_at(ev->ir, integer)->imm.i < 0)
    reject(ev, "gpu.shared with this shape; it takes a count or a list of counts");
  return ir_at(ev->ir, integer)->imm.i;
}

/* Returns the rank. */
static int read_shape(Evaluator *ev, Value shape, int64_t extents[MAX_DIMENSIONS]) {
  int ndim = 0;
  for (Value extent; shape.kind == V_TABLE &&
                     (extent = table_get(ev, shape, value_of_int(ev, ndim + 1))).kind != V_NIL;) {
    if (ndim == MAX_DIMENSIONS) reject(ev, "gpu.shared with more than %d axes", MAX_DIMENSIONS);
    extents[ndim++] = fixed_extent(ev, extent);
  }
  if (shape.kind != V_TABLE) extents[ndim++] = fixed_extent(ev, shape);
  return ndim;
}

static Values do_shared(Evaluator *ev, const Builtin *self, Values args) {
  check_cooperative(ev, self);
  for (const Frame *frame = ev->frame; frame; frame = frame->caller)
    if (frame->subroutine) reject(ev, "gpu.shared in a recursion whose depth depends on data");
  Value name = values_at(args, 1);
  DType dtype = name.kind == V_NIL      ? DTYPE_F64
                : name.kind == V_STRING ? dtype_named(string_text(ev, name))
                                        : DTYPE_NONE;
  if (dtype == DTYPE_NONE)
    reject(ev, "gpu.shared with this dtype; it takes a name such as \"f32\"");
  int64_t extents[MAX_DIMENSIONS];
  int ndim = read_shape(ev, values_at(args, 0), extents);
  double size = 1, bound = dtypes[dtype].size;
  for (int axis = 0; axis < ndim; axis++) {
    size *= (double)extents[axis];
    bound *= extents[axis] ? (double)extents[axis] : 1;
  }
  if (bound > MAX_BLOCK_BYTES)
    reject(ev, "gpu.shared of %.0f bytes, since a block has %d bytes of shared memory", bound,
           MAX_BLOCK_BYTES);
  ev->shared_bytes += (uint64_t)bound;
  Value flat = new_shared(ev, dtype, (int64_t)size, false);
  Value array = shared_view(ev, dtype, ndim, extents);
  if (loop_is_rolling(ev))
    call(ev, prelude(ev, "clear_shared"),
         VALUES(ev, flat, value_integer(thread_number(ev)), value_of_int(ev, block_size(ev)),
                builtin_named("gpufunc.barrier")),
         0, false);
  return values_one(ev, array);
}

/* Folds values that are all integers or all floats. `combine` is nil for a sum. */
static Value fold_alike(Evaluator *ev, Value value, Value combine, bool is_running) {
  int64_t threads = block_size(ev), group = 1;
  while (group * group < threads) group *= 2;
  Value *scratch = &ev->block_scratch[value.kind == V_FLOAT];
  DType dtype = value.kind != V_FLOAT       ? DTYPE_I64
                : ev->precision == TYPE_F32 ? DTYPE_F32
                                            : DTYPE_F64;
  if (scratch->kind == V_ABSENT)
    *scratch = new_shared(ev, dtype, (threads + group - 1) / group * (group + 1), true);
  return call_one(ev, prelude(ev, "fold_block"),
                  VALUES(ev, value, combine, value_of_bool(ev, is_running), *scratch,
                         value_integer(thread_number(ev)), value_of_int(ev, threads),
                         value_of_int(ev, group), builtin_named("gpufunc.barrier")));
}

enum { SUM, CUMSUM, LEAST, GREATEST };

/* As in Lua, the result is an integer only if all the values are. */
static Values do_fold(Evaluator *ev, const Builtin *self, Values args) {
  check_cooperative(ev, self);
  IrFunction *ir = ev->ir;
  Value value = number_argument(ev, self, args, 0), least = builtin_named("gpufunc.minimum");
  Value combine = self->detail == LEAST      ? least
                  : self->detail == GREATEST ? builtin_named("gpufunc.maximum")
                                             : NIL;
  bool is_running = self->detail == CUMSUM;
  if (!ev->alive) return NO_VALUES;
  if (has_only_doubles(ev) && !double_is_small(ev, value, INT32_MAX))
    value = double_as_float(ev, value);
  if (value.kind != V_MIXED) return values_one(ev, fold_alike(ev, value, combine, is_running));
  Value kind =
      fold_alike(ev, value_integer(ir_convert(ir, TYPE_I64, value.parts[0])), least, is_running);
  Value integer = value_integer(value.parts[INTEGER_PART]);
  if (value.parts[INTEGER_PART] != ir_int(ir, 0))
    integer = fold_alike(ev, integer, combine, is_running);
  Value real = fold_alike(ev, value_float(value.parts[FLOAT_PART]), combine, is_running);
  IrRef is_integer = ir_binary(ir, IR_LT, ir_int(ir, 0), kind.parts[INTEGER_PART]);
  return values_one(
      ev, number_either(ev, is_integer, integer.parts[INTEGER_PART], real.parts[FLOAT_PART]));
}

const Builtin block_builtins[] = {
    {"gpufunc.thread", do_indices, OF_THREAD},
    {"gpufunc.block", do_indices, OF_BLOCK},
    {"gpufunc.barrier", do_barrier, 0},
    {"gpufunc.shared", do_shared, 0},
    {"gpufunc.block_sum", do_fold, SUM},
    {"gpufunc.block_cumsum", do_fold, CUMSUM},
    {"gpufunc.block_min", do_fold, LEAST},
    {"gpufunc.block_max", do_fold, GREATEST},
    {NULL, NULL, 0},
};
