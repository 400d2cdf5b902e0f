/* Chooses how a reduction is divided among threads. The choice depends only on the shapes and the
 * device, so the additions always happen in the same order. */
#include "ops/reduce/reduce.h"

#include "ops/product/contraction.h"
#include "ops/reduce/blocks.h"
#include "ops/reduce/deferred.h"
#include "ops/reduce/fused_rows.h"
#include "ops/reduce/interpreted.h"
#include "ops/reduce/scan.h"
#include "runtime/graph/defer.h"
#include "runtime/memory/workspace.h"

#include <math.h>

/* These are for CPUs. */
enum { FEW_LOOP_LANES = 16, SHORT_ROW = 16, MEDIUM_ROW = 256 };
enum { PART_ELEMENTS = 1 << 16, CHEAP_COST = 24 };
enum { COLUMN_BYTES = 8192, STACKED_WIDTH = 256, MIN_SWEEPS = 128, MAX_SWEEPS = 1024 };

static void plan_column_loops(const Fusion *fusion, ReduceJob *job) {
  int64_t lines = job->words[WORD_LINES], row = fusion->space.extent[fusion->space.ndim - 1];
  int64_t vector = COLUMN_BYTES / reduce_state_bytes(&job->form, &fusion->kernel);
  bool may_stack =
      row == lines && !reduce_depends_on_order(job->form.state.kind) && reduce_job_is_flat(fusion);
  int64_t room = clamp(STACKED_WIDTH, 1, vector); /* the kernel holds `vector` states */
  int64_t stacked = may_stack ? clamp(room / row, 1, job->words[WORD_LENGTH]) : 1;
  int64_t width = clamp(row, 1, vector) * stacked;
  job->form.vector = (uint16_t)vector;
  job->words[WORD_STACKED] = stacked;
  job->words[WORD_GROUPS] = lines / row * divide_up(row, vector);
  job->words[WORD_PART_LENGTH] = clamp(PART_ELEMENTS / width, MIN_SWEEPS, MAX_SWEEPS) * stacked;
}

/* Many lanes cost more to combine than medium rows gain, and complex ones do not stay in registers.
 * Sums of narrow integers vectorise only with many. */
static uint16_t loop_lanes(const ReduceJob *job) {
  DType total = job->form.state.total;
  int64_t length = job->words[WORD_LENGTH];
  bool is_medium = job->words[WORD_LINES] > 1 && length >= LOOP_LANES / 2 && length < MEDIUM_ROW;
  bool sums_integers = job->form.state.kind == REDUCE_SUM && !dtype_is_inexact(total);
  return dtypes[total].kind == KIND_COMPLEX || (is_medium && !sums_integers) ? FEW_LOOP_LANES
                                                                             : LOOP_LANES;
}

static void plan_row_loops(const Fusion *fusion, ReduceJob *job) {
  ReduceForm *form = &job->form;
  int64_t cost = job->cost;
  bool is_serial = form->state.kind == REDUCE_CUSTOM || kernel_facts(&fusion->kernel).loops;
  form->vector = is_serial ? 1 : loop_lanes(job);
  form->is_short = job->words[WORD_LINES] > 1 && job->words[WORD_LENGTH] <= SHORT_ROW &&
                   form->outer_rank == fusion->space.ndim - 1;
  job->words[WORD_GROUPS] = job->words[WORD_LINES];
  job->words[WORD_PART_LENGTH] = PART_ELEMENTS >> clamp(bits_for(cost / CHEAP_COST), 0, 8);
}

static void plan_loops(const Fusion *fusion, ReduceJob *job) {
  int64_t *words = job->words;
  job->form.schedule = SCHEDULE_REDUCE_LOOPS;
  job->form.unroll = job->cost <= CHEAP_COST ? 4 : 1;
  (job->form.by_columns ? plan_column_loops : plan_row_loops)(fusion, job);
  words[WORD_PARTS] = divide_up(words[WORD_LENGTH], words[WORD_PART_LENGTH]);
  job->dispatch.block[0] = reduce_grain(
      job->cost * divide_up(shape_size(&fusion->space), words[WORD_GROUPS] * words[WORD_PARTS]));
}

static void plan_reduction(Fusion *fusion, ReduceJob *job) {
  (fusion->target->has_blocks ? reduce_plan_blocks : plan_loops)(fusion, job);
  int64_t parts = job->words[WORD_PARTS], groups = job->words[WORD_GROUPS];
  job->dispatch.grid[0] = (uint64_t)(groups * parts);
  if (parts == 1) return;
  job->partial_count = parts * job->words[WORD_LINES];
  if (fusion->target->has_fences) {
    job->persistent = workspace_counters(fusion->context, groups, &fusion->error);
    if (!job->persistent) fusion_raise(fusion);
  } else {
    job->dispatch.later_grids[0] = (uint64_t)groups;
  }
}

ResultType reduce_result_type(const Node *node, uint32_t output) {
  const Reduction *reduction = node->settings;
  return output == 0 ? (ResultType){reduction->result, &reduction->shape}
                     : (ResultType){node->program->outputs.items[output], &node->shape};
}

static void schedule_reduction(Fusion *fusion, void *context) {
  (void)context;
  const Reduction *reduction = fusion->root->settings;
  if (fusion->anchors.count > 0) {
    fusion_add_anchor(fusion);
    rows_launch(fusion, false);
  } else if (!contraction_launch(fusion)) {
    ReduceJob job = {.reduction = reduction,
                     .plan = reduction->order == ORDER_TREE ? plan_reduction : plan_left_fold};
    reduce_job_run(fusion, &job);
  }
  if (!fusion->blocker) node_complete(fusion->root, fusion->outcome);
}

bool reduce_evaluate(Node *node, Error *error) {
  return fusion_run(node, schedule_reduction, NULL, error);
}

/* The result is the identity, or NaN for a mean. */
static bool reduce_nothing(Array *blank, const Array *array, const Reduction *reduction,
                           Error *error) {
  DType result = reduction->result;
  Argument value = {NULL, result, reduction->identity[0], .imaginary = reduction->identity[1]};
  if (reduction->ending != ENDING_NONE) value.value.f = value.imaginary.f = NAN;
  if (result != DTYPE_BOOL)
    value.dtype = dtype_is_inexact(result) ? dtype_promote(result, DTYPE_F64) : DTYPE_I64;
  Runtime *runtime = array_buffer(array)->context->runtime;
  OperatorCall fill;
  if (!operator_call_cast(&fill, runtime, &value, result, error)) return false;
  fill.call.shape = &reduction->shape;
  fill.call.device = array->device;
  return call_run(runtime, &fill.call, &blank, true, error);
}

bool array_reduce(Array *blank, const Array *array, const Reduction *reduction,
                  const Call *combiner, Error *error) {
  OperatorCall root;
  if (!reduce_call(&root, OP_REDUCE, array, reduction, combiner, error)) return false;
  if (shape_size(&array->shape) == 0) return reduce_nothing(blank, array, reduction, error);
  Node *node = node_of_call(array_buffer(array)->context->runtime, &root.call, error);
  if (!node) return false;
  return reduction->may_defer && rows_suit(node) && deferred_reduction_suits(node) &&
                 !may_be_contraction(node)
             ? deferred_reduction_publish(node, blank, error)
             : node_publish(node, &blank, true, error);
}

bool call_sum(Runtime *runtime, const Call *call, uint32_t count, unsigned axes,
              Array *const *blanks, Error *error) {
  DType dtype = call->program->outputs.items[0];
  Reduction sums = {
      REDUCE_SUM, dtype, dtype, .axes = axes, .shape = {2, {1, count}}, .further_sums = count - 1};
  for (int axis = 0; axis < call->shape->ndim; axis++)
    if (!(axes >> axis & 1)) sums.shape.extent[0] *= call->shape->extent[axis];
  Array *results[MAX_SUMMED_OUTPUTS + MAX_SIDE_OUTPUTS] = {blanks[0]};
  for (uint32_t i = count; i < call->program->outputs.count; i++)
    results[i] = blanks[1 + i - count];
  Call own = *call;
  own.op = &array_ops[OP_REDUCE];
  own.settings = &sums;
  own.settings_size = sizeof sums;
  return call_run(runtime, &own, results, true, error);
}
