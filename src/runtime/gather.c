#include "runtime/gather.h"

#include "runtime/buffer.h"
#include "runtime/fold_job.h"
#include "runtime/workspace.h"

/* All that decides one of the programs. Its bytes are a key. */
typedef struct {
  uint8_t values, indices; /* dtypes */
  uint8_t table;           /* a dtype */
  uint8_t axes;            /* a bit for each whose index is read */
} Variant;

static bool finish(Gather *gather, const Array *array, ProgramBuilder *build, Variant variant,
                   Error *error) {
  if (!array_check_live(array, error)) return false;
  gather->call = (Call){
      workspace_program(array_buffer(array)->context, build, &variant, sizeof variant, error),
      gather->inputs,
      gather->params,
      gather->arrays,
      &gather->shape,
      array->device};
  return gather->call.program != NULL;
}

static IrRef add_param(Program *program) {
  VEC_PUSH(&program->arena, program->params, TYPE_I64);
  return ir_leaf(&program->ir, IR_PARAM, TYPE_I64, program->params.count - 1);
}

static IrRef add_input(Program *program, DType dtype) {
  VEC_PUSH(&program->arena, program->inputs, dtype);
  return ir_leaf(&program->ir, IR_INPUT, ir_type_of(dtype), program->inputs.count - 1);
}

static uint32_t add_array(Program *program, DType dtype, bool written) {
  VEC_PUSH(&program->arena, program->arrays, (ProgramArray){dtype_component(dtype), written});
  return program->arrays.count - 1;
}

/* A load, a store or an atomic addition. */
static IrRef touch(Program *program, IrOp op, uint32_t array, IrRef offset, IrRef value) {
  IrType type = op == IR_ARRAY_STORE ? TYPE_VOID : ir_type_of(program->arrays.items[array].dtype);
  return ir_emit(&program->ir,
                 (IrValue){.op = op, .type = type, .args = {offset, value}, .imm.i = array});
}

static IrRef plus(IrFunction *ir, IrRef a, int64_t b) {
  return ir_binary(ir, IR_ADD, a, ir_int(ir, b));
}

static IrRef times_param(Program *program, IrRef a) {
  return ir_binary(&program->ir, IR_MUL, a, add_param(program));
}

/* The parameters are the extent, the stride along it, and the strides of the other axes. */
static void build_take(Program *program, void *key) {
  const Variant *variant = key;
  IrFunction *ir = &program->ir;
  uint32_t source = add_array(program, variant->values, false);
  IrRef index = plus(ir, add_input(program, variant->indices), -1);
  program_check(program, ir_binary(ir, IR_ULT, index, add_param(program)),
                "take: index out of range");
  IrRef offset = times_param(program, index);
  for (int axis = 0; axis < MAX_DIMENSIONS; axis++)
    if (variant->axes >> axis & 1)
      offset = ir_binary(ir, IR_ADD, offset,
                         times_param(program, ir_leaf(ir, IR_INDEX, TYPE_I64, axis)));
  IrRef parts[2];
  uint32_t count = dtypes[variant->values].kind == KIND_COMPLEX ? 2 : 1;
  for (uint32_t i = 0; i < count; i++)
    parts[i] = touch(program, IR_ARRAY_LOAD, source, plus(ir, offset, i), 0);
  VEC_PUSH(&program->arena, program->outputs, variant->values);
  ir_return(ir, parts, count);
}

bool gather_take(Gather *gather, const Array *array, const Array *indices, int axis, Error *error) {
  Variant variant = {.values = array->dtype, .indices = indices->dtype};
  int64_t parts = dtypes[array->dtype].kind == KIND_COMPLEX ? 2 : 1;
  Scalar *param = gather->params;
  (param++)->i = array->shape.extent[axis];
  (param++)->i = array->strides[axis] * parts;
  gather->view = *indices;
  Shape *shape = &gather->shape;
  shape->ndim = 0;
  for (int from = 0; from < array->shape.ndim; from++) {
    for (int i = 0; from == axis && i < indices->shape.ndim; i++)
      shape->extent[shape->ndim++] = indices->shape.extent[i];
    if (from == axis) continue;
    if (from > axis) array_unsqueeze(&gather->view, gather->view.shape.ndim);
    variant.axes |= (uint8_t)(1U << shape->ndim);
    shape->extent[shape->ndim++] = array->shape.extent[from];
    (param++)->i = array->strides[from] * parts;
  }
  if (!shape_fits(shape)) return error_set(error, "shape %s is too large", shape_text(shape).text);
  gather->inputs[0] = &gather->view;
  gather->arrays[0] = (Array *)array;
  return finish(gather, array, build_take, variant, error);
}

static void build_coordinates(Program *program, void *key) {
  const Variant *variant = key;
  IrFunction *ir = &program->ir;
  IrRef flag = add_input(program, DTYPE_BOOL);
  IrRef place = plus(ir, add_input(program, DTYPE_I64), -1);
  uint32_t set = ir_new_block(ir), done = ir_new_block(ir);
  ir_branch(ir, flag, set, done);
  ir->current = set;
  for (int axis = 0; variant->axes >> axis; axis++)
    touch(program, IR_ARRAY_STORE, add_array(program, DTYPE_I64, true), place,
          plus(ir, ir_leaf(ir, IR_INDEX, TYPE_I64, axis), 1));
  ir_jump(ir, done, NULL, 0);
  ir->current = done;
  ir_return(ir, NULL, 0);
}

bool gather_coordinates(Gather *gather, const Array *flags, const Array *ranks, Array *const *lists,
                        Error *error) {
  gather->shape = flags->shape;
  gather->inputs[0] = (Array *)flags;
  gather->inputs[1] = (Array *)ranks;
  for (int axis = 0; axis < flags->shape.ndim; axis++) gather->arrays[axis] = lists[axis];
  Variant variant = {.axes = (uint8_t)((1U << flags->shape.ndim) - 1)};
  return finish(gather, flags, build_coordinates, variant, error);
}

/* With atomics, the copies only spread the contention. Without, each belongs to one element of the
 * call, which loops over its share in a fixed order: that is what keeps a float's bits. */
enum { SPREAD_CELLS = 1 << 18, MAX_SPREAD = 1024, NEIGHBOUR_BITS = 5 };
enum { LEAST_SHARE = 64, CELLS_PER_ELEMENT = 4, MAX_CELLS = 1 << 26, COPIES_PER_PROCESSOR = 256 };

DType tally_dtype(const Tally *tally) {
  if (!tally->weights || !dtype_is_inexact(tally->weights->dtype)) return DTYPE_I64;
  return tally->bins->device->target.has_f64 ? DTYPE_F64 : DTYPE_F32;
}

static bool uses_atomics(const Tally *tally) {
  const Target *target = &tally->bins->device->target;
  return target->has_blocks && target->has_atomics64 && tally_dtype(tally) == DTYPE_I64;
}

Shape tally_shape(const Tally *tally) {
  const Device *device = tally->bins->device;
  int64_t count = tally->bins->shape.extent[0], columns = tally->bin_count + 1;
  int64_t cells = device->target.has_blocks ? count * CELLS_PER_ELEMENT : count / CELLS_PER_ELEMENT;
  cells = clamp(cells, 1, uses_atomics(tally) ? SPREAD_CELLS : MAX_CELLS);
  int64_t most =
      uses_atomics(tally) ? MAX_SPREAD : (int64_t)device->processors * COPIES_PER_PROCESSOR;
  int64_t copies = clamp(cells / columns, 2, clamp(count / LEAST_SHARE, 2, most));
  return (Shape){2, {(INT64_C(1) << bits_for(copies + 1)) / 2, columns}};
}

typedef struct {
  IrRef offset, amount;
} Increment;

/* Takes the number of bins as the next parameter. Without weights, `weight` is 0. */
static Increment increment_for(Program *program, DType table, IrRef copy, IrRef bin, IrRef weight) {
  IrFunction *ir = &program->ir;
  IrRef bins = add_param(program), index = plus(ir, bin, -1);
  IrRef fits = ir_binary(ir, IR_ULT, index, bins);
  IrRef one = ir_convert(ir, ir_type_of(table), ir_int(ir, 1));
  IrRef row = ir_binary(ir, IR_MUL, copy, plus(ir, bins, 1));
  return (Increment){ir_binary(ir, IR_ADD, row, ir_select(ir, fits, index, bins)),
                     weight ? ir_select(ir, fits, ir_convert(ir, ir_type_of(table), weight), one)
                            : one};
}

/* The parameters are one less than the number of copies, and the number of bins. */
static void build_atomic_tally(Program *program, void *key) {
  const Variant *variant = key;
  IrFunction *ir = &program->ir;
  IrRef bin = add_input(program, variant->indices);
  IrRef weight = variant->values == DTYPE_NONE ? 0 : add_input(program, variant->values);
  IrRef neighbours = ir_binary(ir, IR_SHR, ir_leaf(ir, IR_INDEX, TYPE_I64, IR_FLAT_INDEX),
                               ir_int(ir, NEIGHBOUR_BITS));
  IrRef copy = ir_binary(ir, IR_AND, neighbours, add_param(program));
  Increment increment = increment_for(program, variant->table, copy, bin, weight);
  touch(program, IR_ATOMIC_ADD, add_array(program, variant->table, true), increment.offset,
        increment.amount);
  ir_return(ir, NULL, 0);
}

static IrRef load_strided(Program *program, DType dtype, IrRef position) {
  if (dtype == DTYPE_NONE) return 0;
  return touch(program, IR_ARRAY_LOAD, add_array(program, dtype, false),
               times_param(program, position), 0);
}

/* The parameters are the distance between the shares' starts, a share's span, the number of
 * elements, the step, the strides of the bins and of any weights, and the number of bins. */
static void build_looping_tally(Program *program, void *key) {
  const Variant *variant = key;
  IrFunction *ir = &program->ir;
  uint32_t table = add_array(program, variant->table, true);
  IrRef copy = ir_leaf(ir, IR_INDEX, TYPE_I64, IR_FLAT_INDEX), first = times_param(program, copy);
  IrRef end = ir_binary(ir, IR_ADD, first, add_param(program));
  end = ir_binary(ir, IR_MINIMUM, end, add_param(program));
  uint32_t test = ir_new_block(ir), body = ir_new_block(ir), done = ir_new_block(ir);
  IrRef position = ir_new_phi(ir, test, TYPE_I64);
  ir_jump(ir, test, &first, 1);
  ir->current = test;
  ir_branch(ir, ir_binary(ir, IR_LT, position, end), body, done);
  ir->current = body;
  IrRef next = ir_binary(ir, IR_ADD, position, add_param(program));
  IrRef bin = load_strided(program, variant->indices, position);
  IrRef weight = load_strided(program, variant->values, position);
  Increment increment = increment_for(program, variant->table, copy, bin, weight);
  IrRef old = touch(program, IR_ARRAY_LOAD, table, increment.offset, 0);
  touch(program, IR_ARRAY_STORE, table, increment.offset,
        ir_binary(ir, IR_ADD, old, increment.amount));
  ir_jump(ir, test, &next, 1);
  ir->current = done;
  ir_return(ir, NULL, 0);
}

/* Threads of a block take turns, which coalesces their reads; others take a stretch each. */
static Scalar *add_shares(Scalar *param, const Array *bins, int64_t copies) {
  int64_t count = bins->shape.extent[0], stretch = divide_up(count, copies);
  bool takes_turns = bins->device->target.has_blocks;
  (param++)->i = takes_turns ? 1 : stretch;
  (param++)->i = takes_turns ? count : stretch;
  (param++)->i = count;
  (param++)->i = takes_turns ? copies : 1;
  return param;
}

bool gather_tally(Gather *gather, const Tally *tally, Array *table, Error *error) {
  const Array *bins = tally->bins, *weights = tally->weights;
  Variant variant = {weights ? weights->dtype : DTYPE_NONE, bins->dtype, table->dtype, 0};
  int64_t copies = table->shape.extent[0];
  bool is_atomic = uses_atomics(tally);
  Scalar *param = gather->params;
  gather->arrays[0] = table;
  gather->inputs[0] = gather->arrays[1] = (Array *)bins;
  gather->inputs[1] = gather->arrays[2] = (Array *)weights;
  gather->shape = is_atomic ? bins->shape : (Shape){1, {copies}};
  if (is_atomic) {
    (param++)->i = copies - 1;
  } else {
    param = add_shares(param, bins, copies);
    (param++)->i = bins->strides[0];
    if (weights) (param++)->i = weights->strides[0];
  }
  param->i = tally->bin_count;
  return finish(gather, bins, is_atomic ? build_atomic_tally : build_looping_tally, variant, error);
}
