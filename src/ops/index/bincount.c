/* Implements bincount. It counts into several copies of a table, and then sums the copies. Each
 * copy has an extra column at the end, which counts the bins that are out of range. */
#include "ops/index/bincount.h"

#include "ops/index/copies.h"
#include "ops/index/gather.h"
#include "ops/index/tally.h"
#include "ops/map/operators.h"
#include "ops/map/write.h"
#include "ops/reduce/builtin.h"
#include "ops/transfer/transfer.h"
#include "runtime/graph/defer.h"
#include "runtime/launch/sizing.h"

/* With atomics, the copies only reduce contention. Without them, each copy belongs to one thread,
 * which adds its share of the elements in a fixed order, so that float sums are reproducible. */
enum { SPREAD_CELLS = 1 << 18, MAX_SPREAD = 1024, NEIGHBOUR_BITS = 5 };
enum { LEAST_SHARE = 64, CELLS_PER_ELEMENT = 4, MAX_CELLS = 1 << 26, COPIES_PER_PROCESSOR = 256 };

static DType table_dtype(const Bincount *counting) {
  if (!counting->weights || !dtype_is_inexact(counting->weights->dtype)) return DTYPE_I64;
  return counting->bins->device->target.has_f64 ? DTYPE_F64 : DTYPE_F32;
}

static bool uses_atomics(const Bincount *counting) {
  const Target *target = &counting->bins->device->target;
  return target->has_blocks && target->has_atomics64 && table_dtype(counting) == DTYPE_I64;
}

static Shape table_shape(const Bincount *counting) {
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

/* Emits where to add, and how much. It adds the number of bins as the next parameter. Without
 * weights, `weight` is 0. */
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
static void build_atomic_count(Program *program, void *context) {
  const GatherKey *key = context;
  IrFunction *ir = &program->ir;
  IrRef bin = program_add_input(program, key->indices);
  IrRef weight = key->values == DTYPE_NONE ? 0 : program_add_input(program, key->values);
  IrRef neighbours = ir_binary(ir, IR_SHR, ir_leaf(ir, IR_INDEX, TYPE_I64, IR_FLAT_INDEX),
                               ir_int(ir, NEIGHBOUR_BITS));
  IrRef copy = ir_binary(ir, IR_AND, neighbours, program_add_param(program, TYPE_I64));
  Increment increment = increment_for(program, key->table, copy, bin, weight);
  program_touch(program, IR_ATOMIC_ADD, program_add_array(program, key->table, true),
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
static void build_looping_count(Program *program, void *context) {
  const GatherKey *key = context;
  IrFunction *ir = &program->ir;
  uint32_t table = program_add_array(program, key->table, true);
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
  IrRef bin = load_strided(program, key->indices, position);
  IrRef weight = load_strided(program, key->values, position);
  Increment increment = increment_for(program, key->table, copy, bin, weight);
  IrRef old = program_touch(program, IR_ARRAY_LOAD, table, increment.offset, 0);
  program_touch(program, IR_ARRAY_STORE, table, increment.offset,
                ir_binary(ir, IR_ADD, old, increment.amount));
  ir_jump(ir, test, &next, 1);
  ir->current = done;
  ir_return(ir, NULL, 0);
}

/* On a GPU the threads' shares interleave, which coalesces reads. Otherwise each is contiguous. */
static Scalar *add_shares(Scalar *param, const Array *bins, int64_t copies) {
  int64_t count = bins->shape.extent[0], share = divide_up(count, copies);
  bool interleaves = bins->device->target.has_blocks;
  (param++)->i = interleaves ? 1 : share;
  (param++)->i = interleaves ? count : share;
  (param++)->i = count;
  (param++)->i = interleaves ? copies : 1;
  return param;
}

static bool prepare_count(Gather *gather, const Bincount *counting, Array *table, Error *error) {
  const Array *bins = counting->bins, *weights = counting->weights;
  GatherKey key = {weights ? weights->dtype : DTYPE_NONE, bins->dtype, table->dtype, 0};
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
  return gather_finish(gather, bins, is_atomic ? build_atomic_count : build_looping_count, key,
                       error);
}

static bool sum_copies(Array *totals, const Bincount *counting, Error *error) {
  Shape shape = table_shape(counting);
  if (!shape_fits(&shape))
    return error_set(error, "shape %s is too large: its size overflows", shape_text(&shape).text);
  Runtime *runtime = array_buffer(counting->bins)->context->runtime;
  OperatorCall zeros;
  Argument zero = {.dtype = DTYPE_I64};
  if (!operator_call_cast(&zeros, runtime, &zero, table_dtype(counting), error)) return false;
  zeros.call.shape = &shape;
  zeros.call.device = counting->bins->device;
  Array table = {0};
  Gather count;
  bool ok = call_run(runtime, &zeros.call, (Array *[]){&table}, true, error) &&
            prepare_count(&count, counting, &table, error) &&
            call_write(runtime, &count.call, NULL, false, error) &&
            array_sum_to(totals, &table, &(Shape){1, {shape.extent[1]}}, error);
  array_release(&table);
  return ok;
}

bool array_bincount(Array *blank, const Bincount *counting, bool *all_fit, Error *error) {
  const Array *weights = counting->weights;
  Array totals = {0};
  /* Compute the inputs first, so that an error in one is not reported as that of a write. */
  if (!array_settle(counting->bins, error) || (weights && !array_settle(weights, error)) ||
      !(!weights && tally_suits(counting->bins, counting->bin_count)
            ? array_tally(&totals, counting->bins, counting->bin_count, error)
            : sum_copies(&totals, counting, error)))
    return false;
  Array last = totals;
  array_select(&last, 0, counting->bin_count);
  uint64_t bits = 0; /* a count of zero has no bit set, in any dtype */
  bool ok = !all_fit || array_download(&last, &bits, error);
  if (all_fit) *all_fit = bits == 0;
  array_slice(&totals, 0, 0, counting->bin_count, 1);
  bool keeps_dtype = weights && (dtype_is_inexact(weights->dtype) || weights->dtype == DTYPE_U64);
  if (ok && keeps_dtype && weights->dtype != totals.dtype)
    ok = array_cast(blank, &totals, weights->dtype, error);
  else if (ok)
    array_share(blank, &totals);
  array_release(&totals);
  return ok;
}
