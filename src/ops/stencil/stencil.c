/* Plans and launches a stencil's kernel. */
#include "ops/stencil/stencil.h"

#include "ops/ops.h"
#include "ops/stencil/schedule.h"
#include "runtime/graph/defer.h"
#include "runtime/launch/sizing.h"
#include "runtime/launch/walk.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_THREADS = 128, PATCH_ROWS = 4, BLOCK_PLANES = 4, DEEP = 4 * BLOCK_PLANES };

/* The limits on a thread's patch: its total cost, and the size of the values that it holds. */
enum { MAX_PATCH_COST = 1536, MAX_PATCH_BYTES = 384 };

/* On the CPU, a worker thread is given work that costs at least GRAIN_COST. */
enum { GRAIN_COST = 1 << 17, GRAIN_MULTIPLE = 16 };

/* The settings of OP_STENCIL. A node copies only the taps that there are. */
typedef struct {
  int64_t fills[MAX_STENCIL_RANK][2];
  Boundaries boundaries;
  uint32_t tap_count;
  Tap taps[MAX_TAPS];
} StencilSettings;

static Wire *stencil_wires(const Fusion *fusion) {
  const Kernel *kernel = &fusion->kernel;
  return &kernel->wires.items[kernel->steps.items[fusion->anchors.items[0].step].first_wire];
}

/* Gives each tap a leaf of its own. Fusion saw them all as reads of the same element, and merged
 * them. */
static void separate_taps(Fusion *fusion, const StencilPlan *plan) {
  Kernel *kernel = &fusion->kernel;
  for (uint32_t i = 1; i < plan->taps->count; i++) {
    stencil_wires(fusion)[plan->taps->items[i].input] = (Wire){FROM_LEAF, kernel->leaves.count};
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
  /* In three dimensions most taps are alone in their planes, and the box is mostly empty. */
  int64_t in_planes = last > 1 ? box / (reach_along(plan->taps, 0) + 1) : box;
  VEC_EACH (tap, *plan->taps) in_planes += last > 1 && tap->offset[0] ? elements : 0;
  if (box > in_planes) box = in_planes;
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
  fusion->space.extent[0] = divide_up(fusion->space.extent[0], plan->planes);
  fusion->places.count = 0;
  int64_t count = walk_build(fusion, (Tiling){0});
  plan->patches = fusion->walk;
  fusion->places.count = places;
  fusion->space = space;
  return count;
}

static Dispatch plan_patches(Fusion *fusion, StencilPlan *plan, ProgramFacts facts) {
  uint32_t most = fusion->target->max_block_threads;
  plan->threads = (uint16_t)clamp(most, 1, BLOCK_THREADS);
  choose_patch(fusion, plan, facts);
  bool is_deep = fusion->space.ndim == 3 && fusion->space.extent[0] >= DEEP;
  plan->planes = is_deep && plan->threads == BLOCK_THREADS ? BLOCK_PLANES : 1;
  uint64_t blocks = divide_up(walk_patches(fusion, plan), plan->threads / plan->planes);
  return (Dispatch){.name = "stencil patches",
                    .print = print_stencil_patches,
                    .grid = {blocks, 1, 1},
                    .block = {plan->threads, 1, 1}};
}

static Dispatch plan_loops(const Fusion *fusion, const StencilPlan *plan, ProgramFacts facts) {
  uint32_t grain = GRAIN_COST / (facts.cost + plan->taps->count + (facts.loops ? LOOP_COST : 0));
  return (Dispatch){.name = "stencil loops",
                    .print = print_stencil_loops,
                    .grid = {(uint64_t)shape_size(&fusion->space), 1, 1},
                    .block = {(grain / GRAIN_MULTIPLE + 1) * GRAIN_MULTIPLE, 1, 1}};
}

static bool has_aligned_strides(const Fusion *fusion, const StencilPlan *plan) {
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

static void add_words(Fusion *fusion, StencilPlan *plan, const StencilSettings *stencil) {
  plan->word = fusion_add_word(fusion, plan->vector > 1 && has_aligned_strides(fusion, plan));
  for (int axis = 0; axis < fusion->space.ndim; axis++) {
    fusion_add_word(fusion, fusion->places.items[plan->centre].access.axes[axis].stride);
    fusion_add_word(fusion, stencil->fills[axis][0]);
    fusion_add_word(fusion, stencil->fills[axis][1]);
  }
}

/* Whether other steps may be fused. A map's schedules are faster for loops and for strided
 * operands. */
static bool suits_other_steps(const Fusion *fusion, uint32_t centre) {
  for (uint32_t i = 0; i < fusion->places.count; i++)
    if (i != centre && fusion->places.items[i].buffer != NO_BUFFER &&
        llabs(fusion->places.items[i].access.axes[fusion->space.ndim - 1].stride) > 1)
      return false;
  return kernel_is_plain(&fusion->kernel);
}

bool stencil_launch(Fusion *fusion, bool is_write) {
  Node *node = fusion->anchors.items[0].node;
  StencilSettings *stencil = node->settings;
  Taps taps = {stencil->taps, stencil->tap_count, stencil->tap_count};
  StencilPlan plan = {.walk = &fusion->walk,
                      .taps = &taps,
                      .centre = stencil_wires(fusion)[0].index,
                      .neighbours = fusion->kernel.leaves.count,
                      .boundaries = stencil->boundaries};
  if (node != fusion->root && !suits_other_steps(fusion, plan.centre))
    return fusion->blocker = node, false;
  int last = fusion->space.ndim - 1;
  plan.is_dense = fusion->space.extent[last] == 1 ||
                  fusion->places.items[plan.centre].access.axes[last].stride == 1;
  ProgramFacts facts = kernel_facts(&fusion->kernel);
  Dispatch dispatch = fusion->target->has_blocks ? plan_patches(fusion, &plan, facts)
                                                 : plan_loops(fusion, &plan, facts);
  dispatch.plan = &plan;
  walk_build(fusion, (Tiling){0});
  add_words(fusion, &plan, stencil);
  FUSION_KEY_PLAN(fusion, &plan, centre); /* the program fixes the taps */
  separate_taps(fusion, &plan);
  dispatch.is_write = is_write;
  return fusion_launch(fusion, &dispatch);
}

bool stencil_run(Runtime *runtime, const Call *call, const Stencil *stencil, Array *const *results,
                 Error *error) {
  StencilSettings settings;
  memcpy(settings.fills, stencil->fills, sizeof settings.fills);
  settings.boundaries = stencil->boundaries;
  settings.tap_count = stencil->taps->count;
  memcpy(settings.taps, stencil->taps->items, settings.tap_count * sizeof(Tap));
  Call own = *call;
  own.op = &array_ops[OP_STENCIL];
  own.settings = &settings;
  own.settings_size = offsetof(StencilSettings, taps) + settings.tap_count * sizeof(Tap);
  return array_check_live(call->inputs[0], error) &&
         buffer_evaluate(array_buffer(call->inputs[0]), error) &&
         call_defer_if_safe(runtime, &own, results, error);
}
