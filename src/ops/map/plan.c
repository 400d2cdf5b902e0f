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

enum { TILE_SIDE = 32, TILE_THREADS = 256, LEAST_TILED_EXTENT = 16, MAX_TILED_OPERANDS = 16 };
enum { WIDE_TILE_SIDE = 64, WIDE_TILE_THREADS = 512, MAX_WIDE_TILED_OPERANDS = 6 };
enum { CPU_TILE_SIDE = 64, CPU_TILE_BYTES = 96 << 10 };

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

typedef struct {
  uint32_t side;
  int axis;
  uint64_t transposed;
} Square;

static Tiling tiling_of(const Fusion *fusion, Square square) {
  Tiling tiling = {square.transposed, {0}};
  tiling.sides[square.axis] = tiling.sides[fusion->space.ndim - 1] = square.side;
  return tiling;
}

/* Looks for leaves that stride along the last axis, but are contiguous along another. */
static Square choose_tiling(const Fusion *fusion, uint32_t side, size_t room) {
  const Shape *space = &fusion->space;
  int last = space->ndim - 1;
  Square tiling = {0};
  size_t shared_bytes = 0;
  if (space->extent[last] < LEAST_TILED_EXTENT || fusion->places.count > MAX_TILED_OPERANDS)
    return tiling;
  for (uint32_t leaf = 0; leaf < fusion->kernel.leaves.count; leaf++) {
    const Place *place = &fusion->places.items[leaf];
    if (place->buffer == NO_BUFFER || llabs(place->access.axes[last].stride) <= 1) continue;
    size_t bytes = (size_t)side * (side + 1) * buffer_element_size(fusion, place->buffer);
    for (int axis = 0; axis < last; axis++) {
      if (llabs(place->access.axes[axis].stride) != 1 || space->extent[axis] < LEAST_TILED_EXTENT ||
          (tiling.side && tiling.axis != axis) || shared_bytes + bytes > room)
        continue;
      tiling = (Square){side, axis, tiling.transposed | UINT64_C(1) << leaf};
      shared_bytes += bytes;
    }
  }
  return tiling;
}

static Dispatch plan_loops(Fusion *fusion, ProgramFacts facts, MapPlan *plan) {
  uint32_t grain = GRAIN_COST / (facts.cost + ELEMENT_COST + (facts.loops ? LOOP_COST : 0));
  Square tiling = facts.loops ? (Square){0} : choose_tiling(fusion, CPU_TILE_SIDE, CPU_TILE_BYTES);
  plan->tile = tiling.side;
  plan->tile_axis = tiling.axis;
  grain = tiling.side ? grain / (tiling.side * tiling.side) + 1
                      : (grain / GRAIN_MULTIPLE + 1) * GRAIN_MULTIPLE;
  bool has_lanes = map_step_for_lanes(&fusion->kernel);
  SchedulePrinter *print = tiling.side ? print_map_tiled_loops : print_map_loops;
  return (Dispatch){.name = has_lanes     ? "map lanes"
                            : tiling.side ? "map tiled loops"
                                          : "map loops",
                    .print = has_lanes ? print_map_lanes : print,
                    .grid = {(uint64_t)walk_build(fusion, tiling_of(fusion, tiling)), 1, 1},
                    .block = {grain, 1, 1}};
}

/* Wide tiles are faster if the extents fill them, and if shared memory has room for as many
 * leaves. */
static Square choose_block_tiling(const Fusion *fusion) {
  const Target *target = fusion->target;
  const Shape *space = &fusion->space;
  if (target->max_block_threads < TILE_THREADS) return (Square){0};
  Square narrow = choose_tiling(fusion, TILE_SIDE, target->max_shared_bytes);
  if (!narrow.side || target->max_block_threads < WIDE_TILE_THREADS ||
      fusion->places.count > MAX_WIDE_TILED_OPERANDS ||
      space->extent[narrow.axis] < WIDE_TILE_SIDE ||
      space->extent[space->ndim - 1] < WIDE_TILE_SIDE)
    return narrow;
  Square wide = choose_tiling(fusion, WIDE_TILE_SIDE, target->max_shared_bytes);
  return wide.transposed == narrow.transposed ? wide : narrow;
}

static Dispatch plan_blocks(Fusion *fusion, ProgramFacts facts, MapPlan *plan) {
  Dispatch special;
  if (plan_cooperative(fusion, plan, &special) || plan_strips(fusion, facts, plan, &special) || plan_lockstep(fusion, facts, plan, &special))
    return special;
  uint32_t most = fusion->target->max_block_threads;
  uint32_t threads = facts.cost > COSTLY_ELEMENT ? COSTLY_BLOCK_THREADS : BLOCK_THREADS;
  plan->vector = choose_vector(fusion, facts);
  plan->threads = most < threads ? most : threads;
  if (!getenv("SQUARE") && plan_boxes(fusion, facts, plan, &special)) return special;
  int last = fusion->space.ndim - 1;
  plan->has_long_rows = plan->vector > 1 && last > 0 && fusion->space.extent[last] >= plan->vector;
  VEC_EACH (place, fusion->places) plan->has_long_rows &= !place->access.axes[last].jump;
  Square tiling = getenv("SQUARE") && plan->vector > 1 ? choose_block_tiling(fusion) : (Square){0};
  int64_t blocks = walk_build(fusion, tiling_of(fusion, tiling));
  if (tiling.side) {
    threads = tiling.side == TILE_SIDE ? TILE_THREADS : WIDE_TILE_THREADS;
    *plan = (MapPlan){plan->walk,  threads,     tiling.side * tiling.side / threads,
                      tiling.side, .tile_axis = tiling.axis};
  } else {
    blocks = divide_up(blocks, (int64_t)plan->threads * plan->vector);
  }
  return (Dispatch){.name = tiling.side ? "map tiles" : "map blocks",
                    .print = tiling.side ? print_map_tiles : print_map_blocks,
                    .grid = {blocks, 1, 1},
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
