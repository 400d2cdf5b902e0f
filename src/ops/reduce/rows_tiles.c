/* Chooses how many threads share a fused row, and how much of it each holds. */
#include "ops/reduce/rows_tiles.h"

#include "runtime/memory/workspace.h"

#include <stdlib.h>

/* A thread holds about TILE_BYTES of its row. It holds twice as much if the row would otherwise
 * take several warps and leave some threads idle, or take more than MOST_FULL_WARPS. */
enum { TILE_BYTES = 64, MAX_TILE = 32, MAX_VECTOR = 8, SHORT_LANES = 8, MOST_FULL_WARPS = 4 };

/* A thread takes a share of a short row that is not aligned, of at most SHORT_TILE elements, and
 * several such rows up to HELD_ELEMENTS. */
enum { SHORT_TILE = 8, MOST_SHORT_LANES = 16, HELD_ELEMENTS = 16, MOST_ROWS = 4 };

/* These are for rows that do not run along memory. The threads beside each other read RUN_BYTES,
 * and several threads share a row only if such a run is at least LEAST_RUN_BYTES. */
enum { ACROSS_THREADS = 512, RUN_BYTES = 128, LEAST_RUN_BYTES = 64 };

/* UNFENCED_THREADS is the limit on targets without fences, where no launch bounds make the compiler
 * leave registers for more. A row that needs more than PART_THREADS is cut into parts, since
 * several small blocks overlap their loads and their arithmetic better than one large one. */
enum { UNFENCED_THREADS = 256, PART_THREADS = 256 };

static uint32_t most_threads(const Target *target) {
  uint32_t threads = target->has_fences ? ROW_WARP * ROW_WARP : UNFENCED_THREADS;
  while (threads > target->max_block_threads) threads /= 2;
  return threads;
}

static int64_t most_parts(const Device *device) {
  return device->target.has_fences ? clamp(device->processors, 1, ROW_WARP) : 1;
}

int64_t longest_row(const Device *device, const Target *target) {
  if (!target->has_blocks) return (int64_t)ROW_LANES * ROW_CHAIN * ROW_CHAIN;
  return most_threads(target) < SHARED_THREADS
             ? 0
             : most_parts(device) * most_threads(target) * MAX_TILE;
}

/* Whether every operand that varies on the last two axes has long runs along the earlier one. */
static bool memory_runs_across(const Fusion *fusion) {
  int last = fusion->space.ndim - 1;
  VEC_EACH (place, fusion->places) {
    int64_t along = llabs(place->access.axes[last].stride),
            across = llabs(place->access.axes[last - 1].stride);
    if (place->buffer == NO_BUFFER || !along || !across) continue;
    if (along < across ||
        fusion->space.extent[last - 1] * buffer_element_size(fusion, place->buffer) <
            LEAST_RUN_BYTES)
      return false;
  }
  return true;
}

/* Returns how many elements a thread should hold, and the size of the widest. */
static int64_t measure_tile(const Fusion *fusion, uint32_t *widest) {
  uint32_t held = 0;
  int last = fusion->space.ndim - 1;
  *widest = 1;
  for (uint32_t i = 0; i < fusion->places.count; i++) {
    const Place *place = &fusion->places.items[i];
    if (place->buffer == NO_BUFFER || !place->access.axes[last].stride) continue;
    uint32_t size = buffer_element_size(fusion, place->buffer);
    if (size > *widest) *widest = size;
    if (i < fusion->kernel.leaves.count && place->access.axes[0].stride) held += size;
  }
  return clamp(TILE_BYTES / (held ? held : 4), 1, MAX_TILE);
}

/* Returns how many threads share a row that runs along memory. */
static int64_t choose_tile(const Fusion *fusion, RowsPlan *plan, int64_t length) {
  uint32_t widest;
  int64_t tile = measure_tile(fusion, &widest);
  int64_t vector = clamp(VECTOR_BYTES / widest, 1, MAX_VECTOR), unroll = 1;
  if (length % vector != 0 && length <= SHORT_TILE * MOST_SHORT_LANES) {
    vector = 1, unroll = divide_up(length, INT64_C(1) << bits_for(divide_up(length, SHORT_TILE)));
  } else if (length > SHORT_LANES * vector) {
    while (2 * vector * unroll <= tile) unroll *= 2;
    int64_t per_warp = ROW_WARP * vector * unroll;
    bool fills_warps = length % per_warp == 0 && length / per_warp <= MOST_FULL_WARPS;
    if (length > per_warp && !fills_warps && 2 * vector * unroll <= MAX_TILE) unroll *= 2;
  }
  int64_t lanes = divide_up(length, vector * unroll);
  plan->vector = (uint32_t)vector;
  plan->unroll = (uint32_t)unroll;
  if (lanes <= ROW_WARP && fusion->target->has_fences)
    plan->rows = (uint8_t)clamp(clamp(tile, 1, HELD_ELEMENTS) / (vector * unroll), 1, MOST_ROWS);
  return lanes > ROW_WARP ? lanes : INT64_C(1) << bits_for(lanes);
}

static bool can_stage(const Fusion *fusion, const RowsPlan *plan) {
  uint32_t count = fusion->places.count - fusion->kernel.leaves.count;
  const Place *result = &fusion->places.items[fusion->places.count - 1];
  return count == 1 && access_is_row_major(&result->access, &fusion->space) &&
         2 * SHARED_THREADS * plan->rows * plan->unroll *
                 buffer_element_size(fusion, result->buffer) <=
             fusion->target->max_shared_bytes;
}

bool rows_plan_across(const Fusion *fusion, RowsPlan *plan, int64_t *words, Dispatch *dispatch) {
  uint32_t widest;
  int64_t length = words[ROW_WORD_LENGTH], tile = measure_tile(fusion, &widest);
  int64_t slots = clamp(RUN_BYTES / widest, 1, ROW_WARP);
  int64_t most_lanes = clamp(most_threads(fusion->target), 1, ACROSS_THREADS) / slots;
  int64_t lanes = clamp(divide_up(length, clamp(tile, SHORT_TILE, HELD_ELEMENTS)), 1, most_lanes);
  if (lanes < 2 || !memory_runs_across(fusion)) lanes = 1;
  int64_t unroll = divide_up(length, lanes);
  if (unroll > (lanes > 1 ? clamp(2 * tile, 1, MAX_TILE) : MAX_TILE)) return false;
  while (2 * slots * lanes <= SHARED_THREADS) slots *= 2;
  plan->threads = (uint32_t)(slots * lanes);
  plan->vector = 1;
  plan->unroll = (uint32_t)unroll;
  plan->lanes_across = (uint32_t)lanes;
  plan->is_full = lanes * unroll == length;
  if (lanes == 1 && fusion->target->has_fences)
    plan->rows = (uint8_t)clamp(clamp(tile, 1, HELD_ELEMENTS) / unroll, 1, MOST_ROWS);
  plan->is_staged = lanes == 1 && can_stage(fusion, plan);
  words[ROW_WORD_SLOTS] = slots;
  dispatch->grid[0] = (uint64_t)divide_up(words[ROW_WORD_LINES], slots * plan->rows);
  dispatch->block[0] = plan->threads;
  return dispatch->grid[0] <= fusion->target->max_grid[0];
}

bool rows_plan_along(Fusion *fusion, RowsPlan *plan, int64_t *words, Dispatch *dispatch) {
  plan->threads = most_threads(fusion->target);
  int64_t lines = words[ROW_WORD_LINES], length = words[ROW_WORD_LENGTH];
  int64_t lanes = choose_tile(fusion, plan, length);
  int64_t parts = clamp(divide_up(lanes, PART_THREADS), 1, most_parts(fusion->context->device));
  if (lanes > ROW_WARP) lanes = divide_up(lanes, parts * ROW_WARP) * ROW_WARP;
  int64_t slots = lanes > ROW_WARP ? 1 : SHARED_THREADS / lanes;
  plan->is_staged = plan->vector == 1 && lanes <= MOST_SHORT_LANES && can_stage(fusion, plan);
  words[ROW_WORD_LANES] = lanes;
  words[ROW_WORD_LANE_BITS] = bits_for(lanes);
  words[ROW_WORD_SLOTS] = slots;
  words[ROW_WORD_PARTS] = parts;
  words[ROW_WORD_ALIGNED_STRIDES] =
      length % plan->vector == 0 &&
      reduce_job_strides_are_aligned(fusion, fusion->places.count, plan->vector);
  dispatch->grid[0] = (uint64_t)(divide_up(lines, slots * plan->rows) * parts);
  dispatch->block[0] = (uint32_t)(lanes * slots);
  if (lanes > plan->threads || dispatch->grid[0] > fusion->target->max_grid[0]) return false;
  if (parts == 1) return true;
  DeviceMemory *tagged_words = workspace_tagged_words(
      fusion->context, lines * parts * fusion->anchors.count * 2 * MAX_STATE_WORDS,
      &words[ROW_WORD_EPOCH], &fusion->error);
  if (!tagged_words) fusion_raise(fusion);
  plan->persistent = (uint16_t)fusion_add_buffer(fusion, DTYPE_U64, tagged_words);
  return true;
}
