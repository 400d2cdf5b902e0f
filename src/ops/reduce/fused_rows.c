/* Decides whether reductions can be fused by rows, and builds the stages. */
#include "ops/reduce/fused_rows.h"

#include "ops/reduce/deferred.h"
#include "ops/reduce/rows_tiles.h"
#include "runtime/launch/walk.h"

#include <stdlib.h>
#include <string.h>

/* Storing the reductions of many short rows would cost more than it is likely to save. */
enum { LONGEST_UNSTORED = 32, FEWEST_UNSTORED = 1 << 14 };

/* The cost of the steps is limited, since each stage may repeat them for each element of a tile. */
enum { MAX_COST = 256 };

static bool lines_suit(const Device *device, const Shape *shape, unsigned axes) {
  int64_t lines = 1, length = 1;
  bool is_last = true;
  for (int axis = 0; axis < shape->ndim; axis++) {
    is_last &= axes >> axis & 1 || length == 1 || shape->extent[axis] == 1;
    *(axes >> axis & 1 ? &length : &lines) *= shape->extent[axis];
  }
  return lines > 1 && length > 1 && length <= longest_row(device, &device->target) &&
         (is_last || (device->target.has_blocks && length <= LONGEST_ACROSS));
}

bool rows_suit_array(const Array *array, unsigned axes) {
  return dtypes[array->dtype].kind != KIND_COMPLEX &&
         lines_suit(array->device, &array->shape, axes);
}

bool rows_suit(const Node *node) {
  const Reduction *reduction = node->settings;
  return reduction->kind != REDUCE_CUSTOM && reduction->kind != REDUCE_MOMENTS &&
         dtypes[reduction->operand].kind != KIND_COMPLEX &&
         lines_suit(node->context->device, &node->shape, reduction->axes);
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

/* Returns the one axis that every reduction reduces, after the axes have been merged, or else -1.
 */
static int find_reduced_axis(const Fusion *fusion) {
  int reduced = -1;
  VEC_EACH (fused, fusion->anchors) {
    const AccessAxis *axes = fusion->places.items[fused->leaf].access.axes;
    for (int axis = 0; axis < fusion->space.ndim; axis++) {
      if (reduced < 0 && axes[axis].stride == 0 && fused == fusion->anchors.items) reduced = axis;
      if (fused > fusion->anchors.items || reduced >= 0)
        if ((axes[axis].stride == 0) != (axis == reduced)) return -1;
    }
  }
  return reduced;
}

/* Whether every operand that varies along the rows has its smallest stride on one of the last
 * `count` axes. */
static bool memory_runs_along_last(const Fusion *fusion, int count) {
  int last = fusion->space.ndim - 1;
  VEC_EACH (place, fusion->places) {
    const AccessAxis *axes = place->access.axes;
    int64_t least = llabs(axes[last].stride), other = llabs(axes[last - 1].stride);
    if (count > 1 && other && other < least) least = other;
    for (int axis = 0; axis <= last - count && place->buffer != NO_BUFFER; axis++)
      if (axes[axis].stride && llabs(axes[axis].stride) < least) return false;
  }
  return true;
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

/* Adds a leaf that is never loaded, before the results' places. The buffer only gives its dtype. */
static void insert_leaf(Fusion *fusion, int32_t buffer) {
  uint32_t leaf = fusion->kernel.leaves.count;
  VEC_PUSH(fusion->arena, fusion->kernel.leaves, buffer);
  VEC_PUSH(fusion->arena, fusion->places, (Place){0});
  Place *place = fusion->places.items + leaf;
  memmove(place + 1, place, (fusion->places.count - 1 - leaf) * sizeof *place);
  *place = (Place){buffer, {0}};
}

/* CUDA's compiler does not merge conversions of 16-bit floats, and so would compute such an input
 * again for each later use. Those uses get a leaf instead. Returns it, or 0. */
static uint32_t keep_input(Fusion *fusion, const Anchor *fused) {
  Kernel *kernel = &fusion->kernel;
  Wire source = source_of(kernel, fused);
  DType dtype = kernel_wire_dtype(kernel, source);
  uint32_t buffer = 0, leaf = kernel->leaves.count, uses = 0;
  while (buffer < kernel->buffers.count && kernel->buffers.items[buffer] != dtype) buffer++;
  if (source.step == FROM_LEAF || !dtype_is_half(dtype) || buffer == kernel->buffers.count ||
      fused->node->program->outputs.items[0] != DTYPE_F32)
    return 0;
  for (uint32_t i = kernel->steps.items[fused->step].first_wire + 1; i < kernel->wires.count; i++) {
    Wire *wire = &kernel->wires.items[i];
    if (wire->step == source.step && wire->index == source.index)
      *wire = (Wire){FROM_LEAF, leaf}, uses++;
  }
  if (uses > 0) insert_leaf(fusion, (int32_t)buffer);
  return uses > 0 ? leaf : 0;
}

static void add_stages(Fusion *fusion, RowsPlan *plan, bool stores) {
  VEC_EACH (fused, fusion->anchors) {
    RowStage *stage = &plan->stages[plan->stage_count++];
    VEC_PUSH(fusion->arena, fusion->kernel.results, (Wire){(int32_t)fused->step, 0});
    *stage = (RowStage){reduce_state_form(fused->node->settings), fused->leaf,
                        first_duplicate(fusion, fused),
                        .is_stored = fused->node == fusion->root || stores};
    reduce_add_state(fusion, fused->node->settings, &stage->state);
  }
  for (uint32_t i = 0; i < plan->stage_count && fusion->target->has_blocks; i++)
    if (plan->stages[i].original == plan->stages[i].leaf)
      plan->stages[i].kept = (uint16_t)keep_input(fusion, &fusion->anchors.items[i]);
}

static bool plan_rows(Fusion *fusion, RowsPlan *plan, Dispatch *dispatch) {
  if (fusion->anchors.count > MAX_ROW_STAGES || !kernel_is_plain(&fusion->kernel) ||
      kernel_facts(&fusion->kernel).cost > MAX_COST || !reductions_share_causes(fusion))
    return false;
  walk_merge_axes(fusion);
  int axis = find_reduced_axis(fusion);
  if (axis < 0) return false;
  walk_put_last(fusion, axis);
  int64_t length = fusion->space.extent[fusion->space.ndim - 1];
  bool is_across = !memory_runs_along_last(fusion, 1);
  if (length > longest_row(fusion->context->device, fusion->target) ||
      (is_across && !(fusion->target->has_blocks && memory_runs_along_last(fusion, 2))))
    return false;
  int64_t lines = shape_size(&fusion->space) / length;
  int64_t words[ROW_WORD_COUNT] = {[ROW_WORD_LINES] = lines, [ROW_WORD_LENGTH] = length};
  *plan = (RowsPlan){.walk = &fusion->walk, .vector = ROW_LANES, .rows = 1};
  *dispatch = (Dispatch){"fused rows", print_rows, plan, .grid = {(uint64_t)lines, 1, 1},
                         .block = {1, 1, 1}};
  if (!fusion->target->has_blocks)
    dispatch->block[0] =
        reduce_grain(reduce_cost(kernel_facts(&fusion->kernel), fusion->kernel.leaves.count) *
                     length * (fusion->anchors.count + 1));
  else if (!(is_across ? rows_plan_across(fusion, plan, words, dispatch)
                       : rows_plan_along(fusion, plan, words, dispatch)))
    return false;
  add_stages(fusion, plan, length > LONGEST_UNSTORED || lines < FEWEST_UNSTORED);
  walk_build(fusion, (Tiling){0});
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
  for (uint32_t i = 0; i < plan.stage_count && !fusion->wants_source; i++) {
    Node *node = fusion->anchors.items[i].node;
    if (node == fusion->root) continue;
    if (plan.stages[i].is_stored)
      node_complete(node, outcome);
    else
      deferred_reduction_release(node);
  }
  return launched;
}
