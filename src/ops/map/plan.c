/* Chooses a map's vector width, tiling and block size. */
#include "ops/map/plan.h"

#include "ops/map/boxes.h"
#include "ops/map/indexing_plans.h"
#include "runtime/launch/sizing.h"
#include "runtime/launch/walk.h"

#include <stdlib.h>

/* Smaller blocks were measured to be faster once an element costs more than COSTLY_ELEMENT. */
enum { BLOCK_THREADS = 256, COSTLY_BLOCK_THREADS = 128, COSTLY_ELEMENT = 20 };

/* The limit on the total cost of a thread's unrolled elements. */
enum { MAX_UNROLLED_COST = 2048 };

/* These are for the CPU's tiles. */
enum { TILE_SIDE = 64, TILE_BYTES = 96 << 10, LEAST_TILED_EXTENT = 16, MAX_TILED_OPERANDS = 16 };

/* On the CPU, a worker thread is given work that costs at least GRAIN_COST. */
enum { GRAIN_COST = 1 << 17, ELEMENT_COST = 3, GRAIN_MULTIPLE = 32 };

static uint32_t choose_vector(const Fusion *fusion, ProgramFacts facts) {
  if (facts.loops || facts.writes_arrays || facts.has_locals) return 1;
  uint32_t vector = VECTOR_BYTES;
  VEC_EACH (place, fusion->places) {
    const AccessAxis *along = &place->access.axes[fusion->space.ndim - 1];
    bool is_leaf = place < fusion->places.items + fusion->kernel.leaves.count;
    if (place->buffer == NO_BUFFER || (is_leaf && !along->stride && !along->jump)) continue;
    uint32_t fitting = VECTOR_BYTES / buffer_element_size(fusion, place->buffer);
    if (fitting < vector) vector = fitting;
  }
  uint32_t cost = facts.cost + 8 * fusion->places.count;
  while (vector > 1 && vector * cost > MAX_UNROLLED_COST) vector /= 2;
  return fusion->kernel.results.count > 0 ? vector : 1;
}

/* Returns the axis, of those long enough for a tile, along which the leaf's elements lie closest
 * together. Returns -1 if a tile would not pay. */
static int tile_axis_of(const Fusion *fusion, const Place *place) {
  const AccessAxis *axes = place->access.axes;
  int last = fusion->space.ndim - 1, best = last;
  for (int axis = 0; axis < last; axis++) {
    int64_t stride = llabs(axes[axis].stride);
    if (stride && stride < llabs(axes[best].stride) &&
        fusion->space.extent[axis] >= LEAST_TILED_EXTENT)
      best = axis;
  }
  if (fusion->space.extent[last] >= LEAST_TILED_EXTENT)
    return best < last && llabs(axes[best].stride) == 1 ? best : -1;
  /* Short rows that follow each other read only a few streams. */
  int64_t distance = llabs(axes[best].stride) * buffer_element_size(fusion, place->buffer);
  return best < last - 1 && distance < LINE_BYTES ? best : -1;
}

/* Looks for leaves that stride along the last axis, but are dense along another, which it records
 * in the plan. */
static Tiling choose_tiling(const Fusion *fusion, MapPlan *plan) {
  Tiling tiling = {0};
  size_t total = 0;
  if (fusion->places.count > MAX_TILED_OPERANDS) return tiling;
  for (uint32_t leaf = 0; leaf < fusion->kernel.leaves.count; leaf++) {
    const Place *place = &fusion->places.items[leaf];
    int axis = place->buffer == NO_BUFFER ? -1 : tile_axis_of(fusion, place);
    if (axis < 0 || (plan->tile && plan->tile_axis != axis)) continue;
    total += (size_t)TILE_SIDE * TILE_SIDE * buffer_element_size(fusion, place->buffer);
    if (total > TILE_BYTES) break;
    plan->tile = tiling.sides[axis] = tiling.sides[fusion->space.ndim - 1] = TILE_SIDE;
    plan->tile_axis = axis;
    tiling.transposed |= UINT64_C(1) << leaf;
  }
  return tiling;
}

static Dispatch plan_loops(Fusion *fusion, ProgramFacts facts, MapPlan *plan) {
  uint32_t grain = GRAIN_COST / (facts.cost + ELEMENT_COST + (facts.loops ? LOOP_COST : 0));
  Tiling tiling = facts.loops ? (Tiling){0} : choose_tiling(fusion, plan);
  grain = plan->tile ? grain / (TILE_SIDE * TILE_SIDE) + 1
                     : (grain / GRAIN_MULTIPLE + 1) * GRAIN_MULTIPLE;
  bool has_lanes = map_step_for_lanes(&fusion->kernel);
  SchedulePrinter *print = plan->tile ? print_map_tiled_loops : print_map_loops;
  plan->copies = is_plain_take(fusion);
  return (Dispatch){.name = has_lanes      ? "map lanes"
                            : plan->copies ? "gather"
                            : plan->tile   ? "map tiled loops"
                                           : "map loops",
                    .print = has_lanes ? print_map_lanes : print,
                    .grid = {(uint64_t)walk_build(fusion, tiling), 1, 1},
                    .block = {grain, 1, 1}};
}

static Dispatch plan_blocks(Fusion *fusion, ProgramFacts facts, MapPlan *plan) {
  Dispatch special;
  if (plan_cooperative(fusion, plan, &special) || plan_strips(fusion, facts, plan, &special) ||
      plan_lockstep(fusion, facts, plan, &special) || plan_gather(fusion, plan, &special) ||
      plan_boxes(fusion, facts, plan, &special))
    return special;
  uint32_t threads = facts.cost > COSTLY_ELEMENT ? COSTLY_BLOCK_THREADS : BLOCK_THREADS;
  int last = fusion->space.ndim - 1;
  plan->vector = choose_vector(fusion, facts);
  plan->threads = (uint32_t)clamp(fusion->target->max_block_threads, 1, threads);
  plan->straddles = plan->vector > 1 && last > 0 && fusion->space.extent[last] >= plan->vector;
  VEC_EACH (place, fusion->places) plan->straddles &= !place->access.axes[last].jump;
  uint64_t blocks =
      divide_up(walk_build(fusion, (Tiling){0}), (int64_t)plan->threads * plan->vector);
  return (Dispatch){"map blocks", print_map_blocks, .grid = {blocks, 1, 1},
                    .block = {plan->threads, 1, 1}};
}

Dispatch map_plan(Fusion *fusion, MapPlan *plan) {
  ProgramFacts facts = kernel_facts(&fusion->kernel);
  *plan = (MapPlan){.walk = &fusion->walk};
  Dispatch dispatch = fusion->target->has_blocks ? plan_blocks(fusion, facts, plan)
                                                 : plan_loops(fusion, facts, plan);
  FUSION_KEY_PLAN(fusion, plan, threads);
  dispatch.plan = plan;
  return dispatch;
}
