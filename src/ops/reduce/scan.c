/* Chooses how a scan or a left fold is cut up, from the shapes and the device alone. */
#include "ops/reduce/job.h"
#include "runtime/memory/workspace.h"

/* In tiles. Large ones hide the wait for earlier blocks, but rows that are shorter would leave them
 * mostly empty. Without fences, and so perhaps without shuffles, each vector costs barriers. */
enum { LARGE_TILE_BYTES = 256, TILE_BYTES = 128, SMALL_TILE_BYTES = 32 };
enum { TILE_THREADS = 256, TEAM_BITS = 5, SHORT_ROW = 32, MIDDLING_ROW = 256, LONG_ROW = 1 << 16 };

/* Along lines. A part is at most MAX_PART long, which bounds the error. */
enum { BATCH = 8, BATCH_BYTES = 128, CHEAP_COST = 64, COLUMN_BYTES = 8192 };
enum { MIN_PART = 128, MAX_PART = 1 << 16, THREADS_PER_PROCESSOR = 512, SHARE_ELEMENTS = 1 << 15 };

/* Short parts keep a checked tree's tolerance for rounding small. */
enum { MAX_CHECKED_PART = 4096, LEAST_CHECKED_LINE = 8192 };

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
  return length > MIDDLING_ROW ? TILE_BYTES : SMALL_TILE_BYTES;
}

static void plan_tiles(Fusion *fusion, ReduceJob *job) {
  ReduceForm *form = &job->form;
  bool has_fences = fusion->target->has_fences;
  form->schedule = SCHEDULE_SCAN_TILES;
  reduce_job_choose_tile(fusion, job, choose_tile_bytes(fusion, job));
  int64_t reach = (int64_t)form->vector * form->unroll;
  int64_t lane_bits = clamp(bits_for(divide_up(job->words[WORD_LENGTH], reach)), TEAM_BITS,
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
  job->lasting = workspace_board(fusion->context, words, &job->words[WORD_EPOCH], &fusion->error);
  if (!job->lasting) fusion_raise(fusion);
}

static int64_t threads_to_fill(const Device *device) {
  return (int64_t)device->processors * (device->target.has_blocks ? THREADS_PER_PROCESSOR : 1);
}

/* Parts cost a second reading, so lines are cut only to keep the device busy. */
static int64_t choose_part_length(const Fusion *fusion, const ReduceJob *job) {
  int64_t groups = job->words[WORD_GROUPS], length = job->words[WORD_LENGTH];
  int64_t wanted = threads_to_fill(fusion->context->device), least = MIN_PART;
  if (!fusion->target->has_blocks)
    least = clamp(SHARE_ELEMENTS * groups / job->words[WORD_LINES], MIN_PART, MAX_PART);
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
  /* One addition after another is accurate enough only in a wider type. */
  if (form->state.kind == REDUCE_SUM && dtype_is_inexact(form->state.total) && target->has_f64)
    form->state.total = dtype_promote(form->state.total, DTYPE_F64);
  if (target->has_blocks) reduce_job_choose_tile(fusion, job, BATCH_BYTES);
  form->unroll = reduce_job_cost(fusion) <= CHEAP_COST ? BATCH : 1;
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
                         : reduce_job_grain(fusion, divide_up(shape_size(&fusion->space), items));
  add_passes(job, per_block);
}

static void plan_scan(Fusion *fusion, ReduceJob *job) {
  bool is_short = job->words[WORD_LINES] > 1 && job->words[WORD_LENGTH] <= SHORT_ROW;
  if (fusion->target->max_block_threads >= TILE_THREADS && !job->form.by_columns && !is_short)
    plan_tiles(fusion, job);
  else
    plan_lines(fusion, job, SCHEDULE_SCAN_LINES);
}

void reduce_job_plan_left_fold(Fusion *fusion, ReduceJob *job) {
  const Array *mismatch = job->reduction->mismatch;
  plan_lines(fusion, job, mismatch ? SCHEDULE_CHECKED_TREE : SCHEDULE_SEQUENTIAL);
  if (mismatch) job->lasting = array_buffer(mismatch)->block.memory;
}

/* A checked tree does twice the work. */
bool reduce_gains_from_checked_tree(const Array *array, unsigned axes) {
  int64_t lines = 1, length = 1;
  for (int axis = 0; axis < array->shape.ndim; axis++)
    *(axes >> axis & 1 ? &length : &lines) *= array->shape.extent[axis];
  return length >= LEAST_CHECKED_LINE && lines > 0 &&
         lines <= divide_up(threads_to_fill(array->device), 4);
}

bool array_scan(Array *blank, const Array *array, const Reduction *reduction, const Call *combiner,
                Error *error) {
  ReduceJob job = {.reduction = reduction, .is_scan = true, .plan = plan_scan};
  Node *root = reduce_root_new(array, reduction, combiner, error);
  return root && reduce_job_run_new(&job, root, blank, &array->shape, error);
}
