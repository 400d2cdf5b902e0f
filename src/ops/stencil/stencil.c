#include "ops/stencil/stencil.h"

#include "ops/map/map.h"
#include "ops/stencil/schedule.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/sizing.h"
#include "runtime/launch/walk.h"

#include <stdlib.h>

enum { BLOCK_THREADS = 128, PATCH_ROWS = 4 };

/* The most that a thread's patch may come to: in additions, and in values that it holds. */
enum { MAX_PATCH_COST = 1536, MAX_PATCH_BYTES = 384 };

/* Without blocks, a worker thread is handed at least this much work, in additions. */
enum { SHARE_COST = 1 << 17, SHARE_MULTIPLE = 16 };

static void add_results(Fusion *fusion) {
  int32_t root = (int32_t)fusion->visits.count - 1;
  for (uint32_t i = 0; i < fusion->root->program->outputs.count; i++) {
    Buffer *output = fusion->root->outputs[i];
    if (!buffer_allocate(output, &fusion->error)) fusion_raise(fusion);
    int32_t buffer = fusion_add_buffer(fusion, output->dtype, output->block.memory);
    VEC_PUSH(fusion->arena, fusion->kernel.results, (Wire){root, i});
    VEC_PUSH(fusion->arena, fusion->places, (Place){buffer, fusion->visits.items[root].access});
  }
}

static Wire *root_wires(const Fusion *fusion) {
  const Kernel *kernel = &fusion->kernel;
  return &kernel->wires.items[kernel->steps.items[kernel->steps.count - 1].first_wire];
}

/* To fusion, every tap was the array itself. */
static void separate_taps(Fusion *fusion, const StencilPlan *plan) {
  Kernel *kernel = &fusion->kernel;
  for (uint32_t i = 1; i < plan->taps->count; i++) {
    root_wires(fusion)[plan->taps->items[i].input] = (Wire){FROM_LEAF, kernel->leaves.count};
    VEC_PUSH(fusion->arena, kernel->leaves, kernel->leaves.items[plan->centre]);
  }
}

static int64_t reach_along(const Taps *taps, int axis) {
  int32_t low = 0, high = 0;
  VEC_EACH (tap, *taps) {
    if (tap->offset[axis] < low) low = tap->offset[axis];
    if (tap->offset[axis] > high) high = tap->offset[axis];
  }
  return high - low;
}

static bool patch_fits(const Fusion *fusion, const StencilPlan *plan, ProgramFacts facts) {
  int last = fusion->space.ndim - 1;
  int64_t elements = (int64_t)plan->rows * plan->vector, box = 1, bytes = 0;
  for (int axis = 0; axis <= last; axis++)
    box *= reach_along(plan->taps, axis) + (axis == last       ? plan->vector
                                            : axis == last - 1 ? plan->rows
                                                               : 1);
  if (box > elements * plan->taps->count) box = elements * plan->taps->count;
  for (uint32_t leaf = 0; leaf < plan->neighbours; leaf++)
    bytes += buffer_element_size(fusion, fusion->places.items[leaf].buffer) *
             (leaf == plan->centre ? box : elements);
  return bytes <= MAX_PATCH_BYTES &&
         elements * (facts.cost + plan->taps->count + 8 * fusion->places.count) <= MAX_PATCH_COST;
}

static void choose_patch(const Fusion *fusion, StencilPlan *plan, ProgramFacts facts) {
  int rank = fusion->space.ndim;
  plan->rows = plan->vector = 1;
  if (facts.loops || facts.has_locals) return;
  uint32_t widest = 1;
  VEC_EACH (place, fusion->places) {
    uint32_t size = buffer_element_size(fusion, place->buffer);
    if (size > widest) widest = size;
  }
  if (plan->is_dense) plan->vector = VECTOR_BYTES / widest;
  if (rank > 1) plan->rows = PATCH_ROWS;
  while (plan->rows * plan->vector > 1 && !patch_fits(fusion, plan, facts))
    *(plan->rows > 1 ? &plan->rows : &plan->vector) /= 2;
}

/* Returns how many patches there are. */
static int64_t walk_patches(Fusion *fusion, StencilPlan *plan) {
  Shape space = fusion->space;
  uint32_t places = fusion->places.count;
  for (int axis = space.ndim - 1; axis >= 0 && axis >= space.ndim - 2; axis--) {
    int64_t side = axis == space.ndim - 1 ? plan->vector : plan->rows;
    fusion->space.extent[axis] = divide_up(space.extent[axis], side);
  }
  fusion->places.count = 0;
  int64_t count = walk_build(fusion, (Tiling){0});
  plan->patches = fusion->walk;
  fusion->places.count = places;
  fusion->space = space;
  return count;
}

static Dispatch plan_patches(Fusion *fusion, StencilPlan *plan, ProgramFacts facts) {
  uint32_t most = fusion->target->max_block_threads;
  plan->threads = most < BLOCK_THREADS ? most : BLOCK_THREADS;
  choose_patch(fusion, plan, facts);
  uint64_t blocks = divide_up(walk_patches(fusion, plan), plan->threads);
  return (Dispatch){.name = "stencil patches",
                    .print = print_stencil_patches,
                    .grid = {blocks, 1, 1},
                    .block = {plan->threads, 1, 1}};
}

static Dispatch plan_loops(const Fusion *fusion, const StencilPlan *plan, ProgramFacts facts) {
  uint32_t share = SHARE_COST / (facts.cost + plan->taps->count + (facts.loops ? LOOP_COST : 0));
  return (Dispatch){.name = "stencil loops",
                    .print = print_stencil_loops,
                    .grid = {(uint64_t)shape_size(&fusion->space), 1, 1},
                    .block = {(share / SHARE_MULTIPLE + 1) * SHARE_MULTIPLE, 1, 1}};
}

static bool has_even_rows(const Fusion *fusion, const StencilPlan *plan) {
  int64_t steps = 0;
  for (uint32_t i = 0; i < fusion->places.count; i++) {
    const AccessAxis *axes = fusion->places.items[i].access.axes;
    if (i != plan->centre && !address_is_packed(plan->walk, &plan->walk->addresses.items[i]))
      continue;
    for (int axis = 0; axis < fusion->space.ndim - 1; axis++)
      steps |= axes[axis].stride | axes[axis].jump;
  }
  return (steps & (plan->vector - 1)) == 0;
}

static void add_words(Fusion *fusion, StencilPlan *plan, const Stencil *stencil) {
  plan->word = fusion_add_word(fusion, stencil->fill[0]);
  fusion_add_word(fusion, stencil->fill[1]);
  fusion_add_word(fusion, plan->vector > 1 && has_even_rows(fusion, plan));
  for (int axis = 0; axis < fusion->space.ndim; axis++)
    fusion_add_word(fusion, fusion->places.items[plan->centre].access.axes[axis].stride);
}

static void add_key(Fusion *fusion, const StencilPlan *plan) {
  VEC_EACH (tap, *plan->taps)
    fusion_add_key(fusion, (uint64_t)(uint16_t)tap->offset[0] << 32 |
                               (uint64_t)(uint16_t)tap->offset[1] << 16 | (uint16_t)tap->offset[2]);
  fusion_add_key(fusion, (uint64_t)plan->rows << 24 | (uint64_t)plan->vector << 16 |
                             (uint64_t)plan->boundary << 8 | plan->is_dense);
}

static void schedule_stencil(Fusion *fusion, void *context) {
  const Stencil *stencil = context;
  StencilPlan plan = {.walk = &fusion->walk,
                      .taps = stencil->taps,
                      .centre = root_wires(fusion)[0].index,
                      .neighbours = fusion->kernel.leaves.count,
                      .boundary = stencil->boundary};
  int last = fusion->space.ndim - 1;
  plan.is_dense = fusion->space.extent[last] == 1 ||
                  fusion->places.items[plan.centre].access.axes[last].stride == 1;
  add_results(fusion);
  ProgramFacts facts = kernel_facts(&fusion->kernel);
  Dispatch dispatch = fusion->target->has_blocks ? plan_patches(fusion, &plan, facts)
                                                 : plan_loops(fusion, &plan, facts);
  dispatch.plan = &plan;
  walk_build(fusion, (Tiling){0});
  add_words(fusion, &plan, stencil);
  add_key(fusion, &plan);
  separate_taps(fusion, &plan);
  fusion_launch(fusion, &dispatch);
  node_complete(fusion->root, fusion->outcome);
}

bool stencil_run(Runtime *runtime, const Call *call, const Stencil *stencil, Array *const *results,
                 Error *error) {
  Node *node = node_of_call(runtime, call, error);
  if (!node) return false;
  bool ok =
      buffer_evaluate(node->operands[0].buffer, error) && node_attach(node, results, error) &&
      (shape_size(&node->shape) > 0 ? fusion_run(node, schedule_stencil, (void *)stencil, error)
                                    : node_evaluate(node, error));
  return node_hand_over(node, results, ok);
}
