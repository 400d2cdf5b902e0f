/* Chooses how a scan or a left fold is divided among threads, from the shapes and the device
 * alone. */
#include "ops/reduce/scan.h"

#include "ops/index/copies.h"
#include "ops/reduce/interpreted.h"
#include "runtime/graph/defer.h"
#include "runtime/memory/workspace.h"

#include <stdlib.h>

/* These are for SCHEDULE_SCAN_TILES. Large tiles hide the wait for earlier blocks, but short rows
 * would leave them mostly empty. A target without fences may also lack shuffles, and then each
 * vector costs barriers. */
enum { LARGE_TILE_BYTES = 256, TILE_BYTES = 128, SMALL_TILE_BYTES = 32 };
enum { TILE_THREADS = 256, WARP_BITS = 5, SHORT_ROW = 32, MEDIUM_ROW = 256, LONG_ROW = 1 << 16 };

enum { ROWS_TILE_BYTES = 64 }; /* for SCHEDULE_SCAN_ROWS */

/* These are for SCHEDULE_SCAN_LINES. A part has at most MAX_PART elements, which bounds the
 * rounding error. */
enum { BATCH = 8, BATCH_BYTES = 128, CHEAP_COST = 64, COLUMN_BYTES = 8192 };
enum { MIN_PART = 128, MAX_PART = 1 << 16, THREADS_PER_PROCESSOR = 512, GRAIN_ELEMENTS = 1 << 15 };

/* Short parts keep a checked tree's tolerance for rounding small. */
enum { MAX_CHECKED_PART = 4096, LEAST_CHECKED_LINE = 8192 };

enum { LEAST_COPIED = 1 << 16 };

/* An epilogue's cost is limited, since it is unrolled over a whole tile. */
enum { MAX_EPILOGUE_COST = 64, MAX_EPILOGUE_LEAVES = 64 };

static void cut_lines(ReduceJob *job, int64_t part_length) {
  int64_t parts = divide_up(job->words[WORD_LENGTH], part_length);
  job->words[WORD_PART_LENGTH] = part_length;
  job->words[WORD_PARTS] = parts;
  job->words[WORD_LEVELS] = divide_up(bits_for(parts), SCAN_RADIX_BITS);
}

/* The tree of totals has fewer than two entries for each part. */
static int64_t entry_count(const ReduceJob *job) {
  return job->words[WORD_PARTS] > 1 ? 2 * job->words[WORD_PARTS] * job->words[WORD_LINES] : 0;
}

static void add_passes(ReduceJob *job, int64_t entries_per_item) {
  int64_t levels = job->words[WORD_LEVELS];
  job->partial_count = entry_count(job);
  for (int64_t level = 1; level < levels; level++) {
    int64_t entries = (job->words[WORD_PARTS] >> level * SCAN_RADIX_BITS) * job->words[WORD_LINES];
    job->dispatch.later_grids[level - 1] = (uint64_t)divide_up(entries, entries_per_item);
  }
  if (levels > 0) job->dispatch.later_grids[levels - 1] = job->dispatch.grid[0];
}

static uint32_t choose_tile_bytes(const Fusion *fusion, const ReduceJob *job) {
  int64_t length = job->words[WORD_LENGTH];
  if (!fusion->target->has_fences) return SMALL_TILE_BYTES;
  if (job->words[WORD_LINES] == 1 || length > LONG_ROW) return LARGE_TILE_BYTES;
  return length > MEDIUM_ROW ? TILE_BYTES : SMALL_TILE_BYTES;
}

/* A vector's results should be one access. */
static int64_t widest_vector(const Fusion *fusion, const ReduceJob *job) {
  return fusion->target->has_fences ? VECTOR_BYTES / dtypes[job->form.state.result].size
                                    : INT64_MAX;
}

static bool plan_rows(const Fusion *fusion, ReduceJob *job) {
  ReduceForm *form = &job->form;
  int64_t lines = job->words[WORD_LINES], length = job->words[WORD_LENGTH];
  if (lines == 1 || !fusion->target->has_fences) return false;
  reduce_job_choose_tile(fusion, job, ROWS_TILE_BYTES, widest_vector(fusion, job));
  int64_t stacked = ((int64_t)form->unroll << WARP_BITS) / divide_up(length, form->vector);
  if (stacked == 0) return false;
  form->schedule = SCHEDULE_SCAN_ROWS;
  job->words[WORD_STACKED] = stacked;
  job->dispatch.grid[0] = (uint64_t)divide_up(lines, stacked * (form->threads >> WARP_BITS));
  job->dispatch.block[0] = form->threads;
  return true;
}

static void plan_tiles(Fusion *fusion, ReduceJob *job) {
  ReduceForm *form = &job->form;
  bool has_fences = fusion->target->has_fences;
  form->schedule = SCHEDULE_SCAN_TILES;
  reduce_job_choose_tile(fusion, job, choose_tile_bytes(fusion, job), widest_vector(fusion, job));
  int64_t reach = (int64_t)form->vector * form->unroll;
  int64_t lane_bits = clamp(bits_for(divide_up(job->words[WORD_LENGTH], reach)), WARP_BITS,
                            bits_for(form->threads));
  cut_lines(job, reach << lane_bits);
  job->words[WORD_LANE_BITS] = lane_bits;
  job->words[WORD_GROUPS] = divide_up(job->words[WORD_LINES], form->threads >> lane_bits);
  job->dispatch.grid[0] = (uint64_t)(job->words[WORD_GROUPS] * job->words[WORD_PARTS]);
  job->dispatch.block[0] = form->threads;
  if (!has_fences) {
    add_passes(job, form->threads);
    return;
  }
  int64_t words = entry_count(job) * divide_up(reduce_state_bytes(form, &fusion->kernel), 4);
  job->persistent =
      workspace_tagged_words(fusion->context, words, &job->words[WORD_EPOCH], &fusion->error);
  if (!job->persistent) fusion_raise(fusion);
}

static int64_t threads_to_fill(const Device *device) {
  return (int64_t)device->processors * (device->target.has_blocks ? THREADS_PER_PROCESSOR : 1);
}

/* A line with several parts is read twice, so lines are split only to keep the device busy. */
static int64_t choose_part_length(const Fusion *fusion, const ReduceJob *job) {
  int64_t groups = job->words[WORD_GROUPS], length = job->words[WORD_LENGTH];
  int64_t wanted = threads_to_fill(fusion->context->device), least = MIN_PART;
  if (!fusion->target->has_blocks)
    least = clamp(GRAIN_ELEMENTS * groups / job->words[WORD_LINES], MIN_PART, MAX_PART);
  return 2 * groups > wanted ? MAX_PART : clamp(length * groups / (2 * wanted), least, MAX_PART);
}

static int64_t part_length_for(const Fusion *fusion, const ReduceJob *job) {
  if (job->form.schedule == SCHEDULE_SEQUENTIAL) return job->words[WORD_LENGTH];
  int64_t length = choose_part_length(fusion, job);
  return job->form.schedule == SCHEDULE_CHECKED_TREE ? clamp(length, 1, MAX_CHECKED_PART) : length;
}

static void plan_lines(const Fusion *fusion, ReduceJob *job, ReduceSchedule schedule) {
  ReduceForm *form = &job->form;
  const Target *target = fusion->target;
  int64_t lines = job->words[WORD_LINES], row = fusion->space.extent[fusion->space.ndim - 1];
  form->schedule = schedule;
  /* Sequential summation is accurate enough only in a wider type. */
  if (form->state.kind == REDUCE_SUM && dtype_is_inexact(form->state.total) && target->has_f64)
    form->state.total = dtype_promote(form->state.total, DTYPE_F64);
  if (target->has_blocks) reduce_job_choose_tile(fusion, job, BATCH_BYTES, INT64_MAX);
  form->unroll = job->cost <= CHEAP_COST ? BATCH : 1;
  /* What follows the last whole batch has only one load in flight. */
  if (target->has_blocks && schedule == SCHEDULE_SCAN_LINES && form->unroll > 1 &&
      job->words[WORD_LENGTH] < 2 * BATCH)
    form->unroll = (uint32_t)job->words[WORD_LENGTH];
  form->vector = form->by_columns && !target->has_blocks && schedule != SCHEDULE_CHECKED_TREE
                     ? (uint32_t)(COLUMN_BYTES / reduce_state_bytes(form, &fusion->kernel))
                     : 1;
  job->words[WORD_GROUPS] = form->vector > 1 ? lines / row * divide_up(row, form->vector) : lines;
  cut_lines(job, part_length_for(fusion, job));
  int64_t items = job->words[WORD_GROUPS] * job->words[WORD_PARTS];
  int64_t per_block = target->has_blocks ? form->threads : 1;
  job->dispatch.grid[0] = (uint64_t)divide_up(items, per_block);
  job->dispatch.block[0] =
      target->has_blocks ? form->threads
                         : reduce_grain(job->cost * divide_up(shape_size(&fusion->space), items));
  add_passes(job, per_block);
}

static void plan_scan(Fusion *fusion, ReduceJob *job) {
  bool is_short = job->words[WORD_LINES] > 1 && job->words[WORD_LENGTH] <= SHORT_ROW;
  bool has_warps = fusion->target->max_block_threads >= TILE_THREADS && !job->form.by_columns;
  if (has_warps && plan_rows(fusion, job)) return;
  if (has_warps && !is_short)
    plan_tiles(fusion, job);
  else
    plan_lines(fusion, job, SCHEDULE_SCAN_LINES);
}

void plan_left_fold(Fusion *fusion, ReduceJob *job) {
  const Array *mismatch = job->reduction->mismatch;
  plan_lines(fusion, job, mismatch ? SCHEDULE_CHECKED_TREE : SCHEDULE_SEQUENTIAL);
  if (mismatch) job->persistent = array_buffer(mismatch)->block.memory;
}

/* A checked tree does twice the work. */
bool reduce_gains_from_checked_tree(const Array *array, unsigned axes) {
  int64_t lines = 1, length = 1;
  for (int axis = 0; axis < array->shape.ndim; axis++)
    *(axes >> axis & 1 ? &length : &lines) *= array->shape.extent[axis];
  return length >= LEAST_CHECKED_LINE && lines > 0 &&
         lines <= divide_up(threads_to_fill(array->device), 4);
}

static ReduceJob job_of(const Node *scan) {
  const Reduction *reduction = scan->settings;
  return (ReduceJob){.reduction = reduction,
                     .is_scan = true,
                     .plan = reduction->order == ORDER_TREE ? plan_scan : plan_left_fold};
}

static void schedule_scan(Fusion *fusion, void *context) {
  (void)context;
  ReduceJob job = job_of(fusion->root);
  reduce_job_run(fusion, &job);
  node_complete(fusion->root, fusion->outcome);
}

bool scan_evaluate(Node *node, Error *error) {
  return fusion_run(node, schedule_scan, NULL, error);
}

uint32_t scan_add_result_leaf(Fusion *fusion, const Node *scan) {
  return fusion_add_leaf(fusion, node_result_type(scan, 0).dtype, NULL, &(Access){0});
}

/* Finds the steps and the leaves that the scanned elements are computed from. Returns the cost of
 * the other steps, which are the epilogue. */
static uint32_t split_at_scan(const Kernel *kernel, ReduceJob *job) {
  bool feeds[MAX_STEPS] = {false};
  uint64_t leaves = 0;
  ProgramFacts before = {0};
  feeds[job->form.own_step] = true;
  for (uint32_t step = job->form.own_step + 1; step-- > 0;) {
    if (!feeds[step]) continue;
    before.cost += kernel->steps.items[step].facts.cost;
    for (uint32_t i = kernel->steps.items[step].first_wire;
         i < kernel->steps.items[step + 1].first_wire; i++) {
      Wire wire = kernel->wires.items[i];
      if (wire.step == FROM_LEAF)
        leaves |= UINT64_C(1) << wire.index;
      else
        feeds[wire.step] = true;
    }
  }
  job->cost = reduce_cost(before, (uint32_t)__builtin_popcountll(leaves));
  job->epilogue_leaves = ~leaves;
  return kernel_facts(kernel).cost - before.cost;
}

bool scan_launch_fused(Fusion *fusion, bool is_write) {
  Anchor scan = fusion->anchors.items[0];
  ReduceJob job = job_of(scan.node);
  job.form.has_epilogue = true;
  job.form.own_step = scan.step;
  job.form.scanned_leaf = (uint16_t)scan.leaf;
  job.dispatch.is_write = is_write;
  if (fusion->kernel.results.count != 1 || fusion->kernel.leaves.count > MAX_EPILOGUE_LEAVES ||
      !kernel_is_plain(&fusion->kernel) || split_at_scan(&fusion->kernel, &job) > MAX_EPILOGUE_COST)
    return fusion->blocker = scan.node, false;
  return reduce_job_run(fusion, &job);
}

/* A scan reads and writes in one order, so it is faster to transpose a large array first. */
static bool is_better_copied(const Array *array) {
  int last = array->shape.ndim - 1;
  while (last > 0 && array->shape.extent[last] == 1) last--;
  for (int axis = 0; axis < last; axis++)
    if (array->shape.extent[axis] > 1 && array->strides[axis] &&
        llabs(array->strides[axis]) < llabs(array->strides[last]))
      return array->device->target.has_blocks && shape_size(&array->shape) >= LEAST_COPIED;
  return false;
}

/* A checked tree is never deferred, since its caller reads `mismatch` at once. */
bool array_scan(Array *blank, const Array *array, const Reduction *reduction, const Call *combiner,
                Error *error) {
  if (is_better_copied(array)) {
    Array copy = {0};
    bool ok = array_cast(&copy, array, array->dtype, error) &&
              buffer_evaluate(array_buffer(&copy), error) &&
              array_scan(blank, &copy, reduction, combiner, error);
    array_release(&copy);
    return ok;
  }
  Reduction scan = *reduction;
  scan.shape = array->shape;
  OperatorCall root;
  if (!reduce_call(&root, OP_SCAN, array, &scan, combiner, error)) return false;
  Runtime *runtime = array_buffer(array)->context->runtime;
  return scan.mismatch ? call_run(runtime, &root.call, &blank, true, error)
                       : call_defer_if_safe(runtime, &root.call, &blank, error);
}
