/* Decides whether reductions can be fused by rows, and sizes the kernel. */
#include "ops/reduce/fused_rows.h"

#include "runtime/launch/walk.h"

#include <stdlib.h>

/* A thread holds about TILE_BYTES of its row. It holds twice as much if the row would otherwise
 * take several warps and leave some threads idle, or take more than MOST_FULL_WARPS. */
enum { TILE_BYTES = 64, MAX_TILE = 32, MAX_VECTOR = 8, SHORT_LANES = 8, MOST_FULL_WARPS = 4 };

/* SHARED_THREADS is the block size for rows that need at most a warp. UNFENCED_THREADS is the limit
 * on targets without fences, where no launch bounds make the compiler leave registers for more. */
enum { SHARED_THREADS = 128, UNFENCED_THREADS = 256 };

/* The cost of the steps is limited, since each stage may repeat them for each element of a tile. */
enum { MAX_COST = 256 };

static uint32_t most_threads(const Target *target) {
  uint32_t threads = target->has_fences ? ROW_WARP * ROW_WARP : UNFENCED_THREADS;
  while (threads > target->max_block_threads) threads /= 2;
  return threads;
}

static int64_t longest_row(const Target *target) {
  if (!target->has_blocks) return (int64_t)ROW_LANES * ROW_CHAIN * ROW_CHAIN;
  return most_threads(target) < SHARED_THREADS ? 0 : (int64_t)most_threads(target) * MAX_TILE;
}

bool rows_suit(const Node *node) {
  const Reduction *reduction = node->settings;
  if (reduction->kind == REDUCE_CUSTOM || dtypes[reduction->operand].kind == KIND_COMPLEX)
    return false;
  const Shape *shape = &node->shape;
  unsigned axes = reduction->axes;
  int64_t lines = 1, length = 1;
  for (int axis = 0; axis < shape->ndim; axis++) {
    if (!(axes >> axis & 1) && length > 1 && shape->extent[axis] > 1) return false;
    *(axes >> axis & 1 ? &length : &lines) *= shape->extent[axis];
  }
  return lines > 1 && length > 1 && length <= longest_row(&node->context->device->target);
}

bool rows_absorb(const Node *node, const Node *anchor) {
  return anchor->op == node->op && node->program->outputs.count == 1 && rows_suit(node);
}

/* Each element must read the result of its own row. */
bool rows_can_join(const Fusion *fusion, const Node *anchor, const Access *access) {
  const Reduction *reduction = anchor->settings;
  Access lines = reduce_access_of_lines(&anchor->shape, reduction->axes);
  return access_equal(access, &lines, &fusion->space);
}

uint32_t rows_add_result_leaf(Fusion *fusion, const Node *anchor) {
  const Reduction *reduction = anchor->settings;
  Buffer *result = anchor->outputs[0];
  if (!buffer_allocate(result, &fusion->error)) fusion_raise(fusion);
  Access lines = reduce_access_of_lines(&fusion->space, reduction->axes);
  return fusion_add_leaf(fusion, result->dtype, result->block.memory, &lines);
}

/* Every reduction gets the outcome of the launch's inputs. That is right only if each of them
 * depends on every input that may have failed. */
static bool reductions_share_causes(const Fusion *fusion) {
  if (fusion->causes.count == 0) return true;
  VEC_EACH (fused, fusion->anchors) {
    if (!node_measure(fused->node).input_may_have_failed) return false;
  }
  return fusion->causes.count == 1;
}

/* Whether each reduction reduces exactly the last axis, after the axes have been merged. */
static bool reductions_are_of_rows(const Fusion *fusion) {
  int last = fusion->space.ndim - 1;
  VEC_EACH (fused, fusion->anchors) {
    const AccessAxis *axes = fusion->places.items[fused->leaf].access.axes;
    for (int axis = 0; axis <= last; axis++)
      if ((axes[axis].stride == 0) != (axis == last)) return false;
  }
  return true;
}

/* Whether every operand has its smallest stride along the rows. Otherwise other schedules are
 * faster. */
static bool memory_runs_along_rows(const Fusion *fusion) {
  int last = fusion->space.ndim - 1;
  VEC_EACH (place, fusion->places) {
    const AccessAxis *axes = place->access.axes;
    for (int axis = 0; axis < last && place->buffer != NO_BUFFER; axis++)
      if (axes[axis].stride && llabs(axes[axis].stride) < llabs(axes[last].stride)) return false;
  }
  return true;
}

static void choose_tile(const Fusion *fusion, RowsPlan *plan, int64_t length) {
  uint32_t widest = 1, held = 0;
  int last = fusion->space.ndim - 1;
  for (uint32_t i = 0; i < fusion->places.count; i++) {
    const Place *place = &fusion->places.items[i];
    if (place->buffer == NO_BUFFER || !place->access.axes[last].stride) continue;
    uint32_t size = buffer_element_size(fusion, place->buffer);
    if (size > widest) widest = size;
    if (i < fusion->kernel.leaves.count && place->access.axes[0].stride) held += size;
  }
  int64_t tile = clamp(TILE_BYTES / (held ? held : 4), 1, MAX_TILE);
  plan->vector = (uint32_t)clamp(VECTOR_BYTES / widest, 1, MAX_VECTOR);
  plan->unroll = 1;
  if (length <= (int64_t)SHORT_LANES * plan->vector) return;
  while (2 * plan->vector * plan->unroll <= tile) plan->unroll *= 2;
  int64_t per_warp = (int64_t)ROW_WARP * plan->vector * plan->unroll;
  bool fills_warps = length % per_warp == 0 && length / per_warp <= MOST_FULL_WARPS;
  if (length > per_warp && !fills_warps && 2 * plan->vector * plan->unroll <= MAX_TILE)
    plan->unroll *= 2;
}

static bool plan_blocks(const Fusion *fusion, RowsPlan *plan, int64_t *words, Dispatch *dispatch) {
  plan->threads = most_threads(fusion->target);
  int64_t length = words[ROW_WORD_LENGTH];
  choose_tile(fusion, plan, length);
  int64_t lanes = divide_up(length, (int64_t)plan->vector * plan->unroll);
  lanes = lanes > ROW_WARP ? divide_up(lanes, ROW_WARP) * ROW_WARP : INT64_C(1) << bits_for(lanes);
  int64_t slots = lanes > ROW_WARP ? 1 : SHARED_THREADS / lanes;
  words[ROW_WORD_LANES] = lanes;
  words[ROW_WORD_LANE_BITS] = bits_for(lanes);
  words[ROW_WORD_SLOTS] = slots;
  words[ROW_WORD_ALIGNED_STRIDES] =
      length % plan->vector == 0 &&
      reduce_job_strides_are_aligned(fusion, fusion->places.count, plan->vector);
  dispatch->grid[0] = (uint64_t)divide_up(words[ROW_WORD_LINES], slots);
  dispatch->block[0] = (uint32_t)(lanes * slots);
  return lanes <= plan->threads && dispatch->grid[0] <= fusion->target->max_grid[0];
}

/* A deferred reduction's step only casts its one input. */
static Wire source_of(const Kernel *kernel, const Anchor *fused) {
  return kernel->wires.items[kernel->steps.items[fused->step].first_wire];
}

/* Whether two reductions compute the same value, as do the mean inside `var` and the explicit mean
 * in a layer norm. */
static bool are_duplicates(const Kernel *kernel, const Anchor *a, const Anchor *b) {
  if (a->node->program != b->node->program) return false;
  Wire first = source_of(kernel, a), second = source_of(kernel, b);
  const Reduction *one = a->node->settings, *other = b->node->settings;
  return first.step == second.step && first.index == second.index && one->kind == other->kind &&
         one->operand == other->operand && one->result == other->result &&
         one->ending == other->ending && one->divisor == other->divisor;
}

static uint32_t first_duplicate(const Fusion *fusion, const Anchor *fused) {
  const Anchor *first = fusion->anchors.items;
  while (first < fused && !are_duplicates(&fusion->kernel, first, fused)) first++;
  return first->leaf;
}

static void add_stages(Fusion *fusion, RowsPlan *plan) {
  VEC_EACH (fused, fusion->anchors) {
    RowStage *stage = &plan->stages[plan->stage_count++];
    VEC_PUSH(fusion->arena, fusion->kernel.results, (Wire){(int32_t)fused->step, 0});
    *stage = (RowStage){reduce_state_form(fused->node->settings), fused->leaf,
                        first_duplicate(fusion, fused)};
    reduce_add_state(fusion, fused->node->settings, &stage->state);
  }
}

static bool plan_rows(Fusion *fusion, RowsPlan *plan, Dispatch *dispatch) {
  if (fusion->anchors.count > MAX_ROW_STAGES || !fusion_is_plain(fusion) ||
      kernel_facts(&fusion->kernel).cost > MAX_COST || !reductions_share_causes(fusion))
    return false;
  walk_merge_axes(fusion);
  if (!reductions_are_of_rows(fusion) || !memory_runs_along_rows(fusion)) return false;
  int64_t length = fusion->space.extent[fusion->space.ndim - 1];
  if (length > longest_row(fusion->target)) return false;
  int64_t lines = shape_size(&fusion->space) / length;
  int64_t words[ROW_WORD_COUNT] = {[ROW_WORD_LINES] = lines, [ROW_WORD_LENGTH] = length};
  *plan = (RowsPlan){.walk = &fusion->walk, .vector = ROW_LANES};
  *dispatch = (Dispatch){"fused rows", print_rows, plan, .grid = {(uint64_t)lines, 1, 1},
                         .block = {1, 1, 1}};
  if (!fusion->target->has_blocks)
    dispatch->block[0] =
        reduce_grain(reduce_cost(kernel_facts(&fusion->kernel), fusion->kernel.leaves.count) *
                     length * (fusion->anchors.count + 1));
  else if (!plan_blocks(fusion, plan, words, dispatch))
    return false;
  walk_build(fusion, (Tiling){0});
  add_stages(fusion, plan);
  plan->first_word = fusion->words.count;
  for (int i = 0; i < ROW_WORD_COUNT; i++) fusion_add_word(fusion, words[i]);
  FUSION_KEY_PLAN(fusion, plan, stages);
  return true;
}

bool rows_launch(Fusion *fusion, bool is_write) {
  RowsPlan plan;
  Dispatch dispatch;
  if (!plan_rows(fusion, &plan, &dispatch)) {
    /* Compute the last deferred reduction on its own. The earlier ones may still fuse into it. */
    VEC_EACH (fused, fusion->anchors)
      if (fused->node != fusion->root) fusion->blocker = fused->node;
    return false;
  }
  dispatch.is_write = is_write;
  bool launched = fusion_launch(fusion, &dispatch);
  /* No step can fail, so the launch's outcome comes from its operands alone. */
  Outcome *outcome = launched && fusion->carried.count > 0 ? fusion->outcome
                     : fusion->causes.count > 0            ? fusion->causes.items[0]
                                                           : NULL;
  VEC_EACH (fused, fusion->anchors)
    if (fused->node != fusion->root && !fusion->wants_source) node_complete(fused->node, outcome);
  return launched;
}
