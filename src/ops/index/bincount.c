#include "ops/index/bincount.h"

#include "runtime/launch/sizing.h"

/* With atomics, the copies only spread the contention. Without, each belongs to one element of the
 * call, which loops over its share in a fixed order: that is what keeps a float's bits. */
enum { SPREAD_CELLS = 1 << 18, MAX_SPREAD = 1024, NEIGHBOUR_BITS = 5 };
enum { LEAST_SHARE = 64, CELLS_PER_ELEMENT = 4, MAX_CELLS = 1 << 26, COPIES_PER_PROCESSOR = 256 };

DType bincount_dtype(const Bincount *counting) {
  if (!counting->weights || !dtype_is_inexact(counting->weights->dtype)) return DTYPE_I64;
  return counting->bins->device->target.has_f64 ? DTYPE_F64 : DTYPE_F32;
}

static bool uses_atomics(const Bincount *counting) {
  const Target *target = &counting->bins->device->target;
  return target->has_blocks && target->has_atomics64 && bincount_dtype(counting) == DTYPE_I64;
}

Shape bincount_shape(const Bincount *counting) {
  const Device *device = counting->bins->device;
  int64_t count = counting->bins->shape.extent[0], columns = counting->bin_count + 1;
  int64_t cells = device->target.has_blocks ? count * CELLS_PER_ELEMENT : count / CELLS_PER_ELEMENT;
  cells = clamp(cells, 1, uses_atomics(counting) ? SPREAD_CELLS : MAX_CELLS);
  int64_t most =
      uses_atomics(counting) ? MAX_SPREAD : (int64_t)device->processors * COPIES_PER_PROCESSOR;
  int64_t copies = clamp(cells / columns, 2, clamp(count / LEAST_SHARE, 2, most));
  return (Shape){2, {(INT64_C(1) << bits_for(copies + 1)) / 2, columns}};
}

typedef struct {
  IrRef offset, amount;
} Increment;

/* Takes the number of bins as the next parameter. Without weights, `weight` is 0. */
static Increment increment_for(Program *program, DType table, IrRef copy, IrRef bin, IrRef weight) {
  IrFunction *ir = &program->ir;
  IrRef bins = program_add_param(program, TYPE_I64), index = program_plus(program, bin, -1);
  IrRef fits = ir_binary(ir, IR_ULT, index, bins);
  IrRef one = ir_convert(ir, ir_type_of(table), ir_int(ir, 1));
  IrRef row = ir_binary(ir, IR_MUL, copy, program_plus(program, bins, 1));
  return (Increment){ir_binary(ir, IR_ADD, row, ir_select(ir, fits, index, bins)),
                     weight ? ir_select(ir, fits, ir_convert(ir, ir_type_of(table), weight), one)
                            : one};
}

/* The parameters are one less than the number of copies, and the number of bins. */
static void build_atomic_tally(Program *program, void *key) {
  const GatherKey *variant = key;
  IrFunction *ir = &program->ir;
  IrRef bin = program_add_input(program, variant->indices);
  IrRef weight = variant->values == DTYPE_NONE ? 0 : program_add_input(program, variant->values);
  IrRef neighbours = ir_binary(ir, IR_SHR, ir_leaf(ir, IR_INDEX, TYPE_I64, IR_FLAT_INDEX),
                               ir_int(ir, NEIGHBOUR_BITS));
  IrRef copy = ir_binary(ir, IR_AND, neighbours, program_add_param(program, TYPE_I64));
  Increment increment = increment_for(program, variant->table, copy, bin, weight);
  program_touch(program, IR_ATOMIC_ADD, program_add_array(program, variant->table, true),
                increment.offset, increment.amount);
  ir_return(ir, NULL, 0);
}

static IrRef load_strided(Program *program, DType dtype, IrRef position) {
  if (dtype == DTYPE_NONE) return 0;
  return program_touch(program, IR_ARRAY_LOAD, program_add_array(program, dtype, false),
                       program_times_param(program, position), 0);
}

/* The parameters are the distance between the shares' starts, a share's span, the number of
 * elements, the step, the strides of the bins and of any weights, and the number of bins. */
static void build_looping_tally(Program *program, void *key) {
  const GatherKey *variant = key;
  IrFunction *ir = &program->ir;
  uint32_t table = program_add_array(program, variant->table, true);
  IrRef copy = ir_leaf(ir, IR_INDEX, TYPE_I64, IR_FLAT_INDEX),
        first = program_times_param(program, copy);
  IrRef end = ir_binary(ir, IR_ADD, first, program_add_param(program, TYPE_I64));
  end = ir_binary(ir, IR_MINIMUM, end, program_add_param(program, TYPE_I64));
  uint32_t test = ir_new_block(ir), body = ir_new_block(ir), done = ir_new_block(ir);
  IrRef position = ir_new_phi(ir, test, TYPE_I64);
  ir_jump(ir, test, &first, 1);
  ir->current = test;
  ir_branch(ir, ir_binary(ir, IR_LT, position, end), body, done);
  ir->current = body;
  IrRef next = ir_binary(ir, IR_ADD, position, program_add_param(program, TYPE_I64));
  IrRef bin = load_strided(program, variant->indices, position);
  IrRef weight = load_strided(program, variant->values, position);
  Increment increment = increment_for(program, variant->table, copy, bin, weight);
  IrRef old = program_touch(program, IR_ARRAY_LOAD, table, increment.offset, 0);
  program_touch(program, IR_ARRAY_STORE, table, increment.offset,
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

bool gather_bincount(Gather *gather, const Bincount *counting, Array *table, Error *error) {
  const Array *bins = counting->bins, *weights = counting->weights;
  GatherKey variant = {weights ? weights->dtype : DTYPE_NONE, bins->dtype, table->dtype, 0};
  int64_t copies = table->shape.extent[0];
  bool is_atomic = uses_atomics(counting);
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
  param->i = counting->bin_count;
  return gather_finish(gather, bins, is_atomic ? build_atomic_tally : build_looping_tally, variant,
                       error);
}
