/* Chooses how a reduction is divided among a GPU's blocks and threads. */
#include "ops/reduce/blocks.h"

#include <stdlib.h>

/* A thread adds at most MAX_CHAIN tiles sequentially, which bounds the rounding error. */
enum { TILE_BYTES = 64, UNFENCED_TILE_BYTES = 32 };
enum { MIN_CHAIN = 2, MAX_CHAIN = 64, BLOCKS_PER_PROCESSOR = 32, FEW_BLOCKS_PER_PROCESSOR = 8 };
enum { SIDE_OUTPUT_TILE_BYTES = 96, MAX_SIDE_OUTPUT_CHAIN = 16 };
enum { RESIDENT_BLOCKS = 4, WAVE_CHAIN = 32 };
enum { SHORT_LANES = 8, SHORT_COLUMN_BYTES = 128, RUN_BYTES = 256, HELD_BYTES = 96 };
enum { HELD_MOMENTS_BYTES = 48, SHORT_MOMENTS_LANES = 2 };
enum { FEW_ROWS = 8, INTERLEAVED_COLUMNS = 4, MOST_NARROW_LOADS = 16 };
enum { TILES_PER_LANE = 4, LEAST_LANE_BITS = 3, THREADS_PER_PROCESSOR = 2048 };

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
        form->threads > INTERLEAVED_GAP && !job->side_count && kernel_is_plain(&fusion->kernel);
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

void reduce_plan_blocks(const Fusion *fusion, ReduceJob *job) {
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
