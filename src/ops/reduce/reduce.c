/* Chooses how a reduction is divided among threads. The choice depends only on the shapes and the
 * device, so the additions always happen in the same order. */
#include "ops/reduce/reduce.h"

#include "ops/product/contraction.h"
#include "ops/reduce/deferred.h"
#include "ops/reduce/fused_rows.h"
#include "ops/reduce/interpreted.h"
#include "ops/reduce/scan.h"
#include "runtime/graph/defer.h"
#include "runtime/memory/workspace.h"

#include <math.h>
#include <stdlib.h>

/* These are for GPUs. A thread adds at most MAX_CHAIN tiles sequentially, which bounds the rounding
 * error. */
enum { TILE_BYTES = 64, UNFENCED_TILE_BYTES = 32 };
enum { MIN_CHAIN = 2, MAX_CHAIN = 64, BLOCKS_PER_PROCESSOR = 32, FEW_BLOCKS_PER_PROCESSOR = 8 };
enum { SIDE_OUTPUT_TILE_BYTES = 96, MAX_SIDE_OUTPUT_CHAIN = 16 };
enum { RESIDENT_BLOCKS = 4, WAVE_CHAIN = 32 };
enum { SHORT_LANES = 8, SHORT_COLUMN_BYTES = 128, RUN_BYTES = 256, HELD_BYTES = 96 };
enum { HELD_MOMENTS_BYTES = 48, SHORT_MOMENTS_LANES = 2 };
enum { FEW_ROWS = 8, INTERLEAVED_COLUMNS = 4, MOST_NARROW_LOADS = 16 };
enum { TILES_PER_LANE = 4, LEAST_LANE_BITS = 3, THREADS_PER_PROCESSOR = 2048 };

/* These are for CPUs. */
enum {
  FEW_LOOP_LANES = 16,
  SHORT_ROW = 16,
  MEDIUM_ROW = 256,
  PART_ELEMENTS = 1 << 16,
  CHEAP_COST = 24
};
enum { COLUMN_BYTES = 8192, STACKED_WIDTH = 256, MIN_SWEEPS = 128, MAX_SWEEPS = 1024 };

static int64_t threads_to_fill(const Fusion *fusion) {
  return (int64_t)fusion->context->device->processors * THREADS_PER_PROCESSOR;
}

/* Returns the logarithm of the number of slots that lie side by side: enough for long runs of
 * memory, unless that leaves too many idle at the end of a row. */
static int64_t choose_side(const Fusion *fusion, const ReduceJob *job, int64_t rows,
                           int64_t vectors) {
  int64_t bytes = (int64_t)job->form.vector * job->widest;
  /* With few groups, each has many parts, and needs more lanes to combine them. */
  bool is_narrow = rows * vectors * bytes / RUN_BYTES < fusion->context->device->processors / 4;
  int64_t bits = clamp(bits_for(clamp((is_narrow ? RUN_BYTES / 2 : RUN_BYTES) / bytes, 1, vectors)),
                       0, bits_for(job->form.threads / 2));
  while (bits > 0 && bytes << bits > RUN_BYTES / 2 &&
         divide_up(vectors, INT64_C(1) << bits) << bits > vectors + vectors / 4)
    bits--;
  return bits;
}

/* Whether each line's next element comes straight after a row of the last axis. */
static bool rows_follow_lines(const Fusion *fusion, const ReduceJob *job) {
  int last = fusion->space.ndim - 1;
  const AccessAxis *axes = fusion->places.items[0].access.axes;
  return job->form.outer_rank == last || job->form.outer_rank == 0 ||
         llabs(axes[job->form.outer_rank - 1].stride) < llabs(axes[last - 1].stride);
}

/* Lanes must be combined, so there are only as many as it takes to fill the device, and to give a
 * short row's loads their neighbours. Returns how many slots the lines need. */
static int64_t spread_columns(const Fusion *fusion, ReduceJob *job) {
  int64_t width = fusion->space.extent[fusion->space.ndim - 1],
          rows = job->words[WORD_LINES] / width;
  int64_t vectors = divide_up(width, job->form.vector),
          side_bits = job->form.is_interleaved ? bits_for(INTERLEAVED_GAP)
                                               : choose_side(fusion, job, rows, vectors);
  int64_t wanted = bits_for(divide_up(threads_to_fill(fusion) / 2, rows * vectors));
  if (rows_follow_lines(fusion, job))
    wanted = clamp(bits_for(RUN_BYTES / 2 / (width * job->widest)), wanted, INT64_MAX);
  int64_t lane_bits = clamp(clamp(wanted, 0, bits_for(job->form.threads) - side_bits), 0,
                            bits_for(job->words[WORD_LENGTH] / job->form.unroll / 2 + 1));
  if (lane_bits == 0 && !job->form.is_interleaved) side_bits = 0;
  int64_t chunks = divide_up(vectors, INT64_C(1) << side_bits);
  job->words[WORD_LANE_BITS] = lane_bits;
  job->words[WORD_COLUMN_BITS] = side_bits;
  job->words[WORD_PER_CHUNK] = (int64_t)(UINT64_MAX / (uint64_t)chunks + 1);
  return rows * chunks << side_bits;
}

/* The most columns, up to `most`, that a thread can take interleaved, without many being loaded
 * twice. */
static int64_t interleaved_columns(int64_t width, int64_t most) {
  for (; most > 1; most /= 2) {
    int64_t chunk = most * INTERLEAVED_GAP;
    if (width >= chunk && divide_up(width, chunk) * chunk <= width + width / 8) break;
  }
  return most;
}

/* Columns are interleaved if they do not make whole vectors, or if their results are most of the
 * work. Failing that they are read one to a thread, unless their lines are too short to keep enough
 * loads in flight. */
static void choose_column_tile(const Fusion *fusion, ReduceJob *job, uint32_t bytes) {
  ReduceForm *form = &job->form;
  int64_t width = fusion->space.extent[fusion->space.ndim - 1], length = job->words[WORD_LENGTH];
  int64_t fitting = (form->state.kind == REDUCE_MOMENTS ? HELD_MOMENTS_BYTES : HELD_BYTES) /
                    reduce_state_bytes(form, &fusion->kernel);
  int64_t most = clamp((INT64_C(1) << bits_for(fitting + 1)) / 2, 1, width);
  reduce_job_choose_tile(fusion, job, bytes, most);
  bool widens = length < FEW_ROWS && dtypes[form->state.result].size > job->widest;
  if (width % form->vector != 0 || !job->words[WORD_ALIGNED_STRIDES] || widens) {
    bool may_interleave =
        form->threads > INTERLEAVED_GAP && !job->side_count && fusion_is_plain(fusion);
    int64_t columns = length < FEW_ROWS ? 2 * INTERLEAVED_COLUMNS : INTERLEAVED_COLUMNS;
    while (columns > form->vector) columns /= 2;
    columns = may_interleave ? interleaved_columns(width, columns) : 1;
    form->is_interleaved = columns > 1;
    if (form->is_interleaved || (!widens && length * job->widest >= SHORT_COLUMN_BYTES)) {
      reduce_job_choose_tile(fusion, job, bytes, columns);
      while (form->vector * form->unroll > MOST_NARROW_LOADS) form->unroll /= 2;
    }
  }
  while (form->unroll >= 2 * length && form->unroll > 2) form->unroll /= 2;
}

static void choose_tile(const Fusion *fusion, ReduceJob *job) {
  ReduceForm *form = &job->form;
  uint32_t bytes = !fusion->target->has_fences ? UNFENCED_TILE_BYTES
                   : job->side_count           ? SIDE_OUTPUT_TILE_BYTES
                                               : TILE_BYTES;
  if (form->by_columns) {
    choose_column_tile(fusion, job, bytes);
    return;
  }
  int64_t lines = job->words[WORD_LINES], length = job->words[WORD_LENGTH];
  reduce_job_choose_tile(fusion, job, bytes,
                         lines > 1 ? fusion->space.extent[fusion->space.ndim - 1] : INT64_MAX);
  /* Moments are costly to combine, so fewer lanes share a row of whole vectors. */
  int64_t lanes = form->state.kind == REDUCE_MOMENTS && length % form->vector == 0
                      ? SHORT_MOMENTS_LANES
                      : SHORT_LANES;
  form->is_short = lines > 1 && form->threads >= 32 && length <= lanes * form->vector;
}

/* Combining the lanes costs as much as a tile, so when there are many rows each lane takes several
 * tiles. */
static int lane_bits_for_rows(const Fusion *fusion, const ReduceJob *job, int64_t reach) {
  int64_t tiles = divide_up(job->words[WORD_LENGTH], reach);
  int most = (int)clamp(bits_for(tiles), 0, bits_for(job->form.threads));
  if (job->form.is_short) return most;
  int to_fill = bits_for(divide_up(threads_to_fill(fusion), job->words[WORD_LINES]));
  int wanted = bits_for(divide_up(tiles, TILES_PER_LANE));
  if (wanted < to_fill) wanted = to_fill;
  return (int)clamp(wanted < LEAST_LANE_BITS ? LEAST_LANE_BITS : wanted, 0, most);
}

/* Many blocks balance the load, but combining their parts has a cost. So lines are cut only if they
 * cannot fill the device, and little work gets only as many blocks as can be resident at once. */
static int64_t blocks_wanted(const Fusion *fusion, const ReduceForm *form, int64_t groups,
                             int64_t tiles) {
  int64_t processors = fusion->context->device->processors, wave = processors * RESIDENT_BLOCKS;
  if (groups >= wave) return groups;
  if (groups == 1 && tiles <= wave * WAVE_CHAIN) return wave;
  return processors * (form->by_columns || form->state.kind == REDUCE_MOMENTS
                           ? FEW_BLOCKS_PER_PROCESSOR
                           : BLOCKS_PER_PROCESSOR);
}

static void plan_blocks(const Fusion *fusion, ReduceJob *job) {
  ReduceForm *form = &job->form;
  int64_t lines = job->words[WORD_LINES], length = job->words[WORD_LENGTH];
  form->schedule = SCHEDULE_REDUCE_BLOCKS;
  /* A narrower extreme takes a whole register too, and more instructions. */
  if ((form->state.kind == REDUCE_MIN || form->state.kind == REDUCE_MAX) &&
      dtypes[form->state.total].size < 4)
    form->state.total = DTYPE_I32;
  choose_tile(fusion, job);
  int64_t held = form->by_columns ? form->vector : form->is_short ? form->unroll : 1;
  int64_t reach = form->vector * form->unroll / held; /* of a tile, along a line */
  if (!form->by_columns) job->words[WORD_LANE_BITS] = lane_bits_for_rows(fusion, job, reach);
  int64_t slots = form->by_columns ? spread_columns(fusion, job) : divide_up(lines, held);
  int64_t lane_bits = job->words[WORD_LANE_BITS],
          groups = divide_up(slots, form->threads >> lane_bits);
  int64_t tiles = divide_up(length, reach << lane_bits);
  int64_t wanted = blocks_wanted(fusion, form, groups, tiles);
  int64_t chain = clamp(divide_up(tiles, divide_up(wanted, groups)),
                        groups > fusion->context->device->processors ? 2 * MIN_CHAIN : MIN_CHAIN,
                        job->side_count ? MAX_SIDE_OUTPUT_CHAIN : MAX_CHAIN);
  int64_t parts = divide_up(tiles, chain);
  job->words[WORD_GROUPS] = groups;
  job->words[WORD_PARTS] = parts;
  job->words[WORD_PART_LENGTH] = divide_up(tiles, parts) * reach << lane_bits;
  job->dispatch.block[0] = form->threads;
}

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
  (fusion->target->has_blocks ? plan_blocks : plan_loops)(fusion, job);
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
