#include "runtime/map.h"

#include "codegen/map.h"
#include "runtime/fold_job.h"
#include "runtime/indexing_plans.h"
#include "runtime/rows.h"
#include "runtime/walk.h"

#include <stdlib.h>

/* Smaller blocks measure faster once an element costs more additions than this. */
enum { BLOCK_THREADS = 256, COSTLY_BLOCK_THREADS = 128, COSTLY_ELEMENT = 20, VECTOR_BYTES = 16 };

/* In additions: the most that a thread's unrolled elements may come to, and the cost above which a
 * fused value is worth a store, so that nothing computes it again. */
enum { MAX_UNROLLED_COST = 2048, KEPT_COST = 256 };

enum { TILE_SIDE = 32, TILE_THREADS = 256, LEAST_TILED_EXTENT = 16, MAX_TILED_OPERANDS = 16 };
enum { WIDE_TILE_SIDE = 64, WIDE_TILE_THREADS = 512, MAX_WIDE_TILED_OPERANDS = 6 };
enum { HOST_TILE_SIDE = 64, HOST_TILE_BYTES = 96 << 10 };

/* Without blocks, a worker thread is handed at least this much work, in additions. */
enum { SHARE_COST = 1 << 17, ELEMENT_COST = 3, LOOP_COST = 2000, SHARE_MULTIPLE = 32 };

typedef struct {
  const Destination *destinations; /* NULL to store in the node's own outputs */
  bool inherits, launched;
  const Target *source_for; /* if not NULL, nothing is launched, and `source` is set */
  char *source;
  /* Outputs that nothing holds are computed all the same: otherwise which kernel is needed would
   * depend on when the collector ran. */
  Buffer **spares;
  uint32_t spare_count;
} MapJob;

static void add_result(Fusion *fusion, Wire wire, DeviceMemory *memory, const Access *access) {
  int32_t buffer = fusion_add_buffer(fusion, kernel_wire_dtype(&fusion->kernel, wire), memory);
  VEC_PUSH(fusion->arena, fusion->kernel.results, wire);
  VEC_PUSH(fusion->arena, fusion->places, (Place){buffer, *access});
}

static DeviceMemory *output_memory(Fusion *fusion, MapJob *job, Node *node, uint32_t output) {
  if (job->source_for) return NULL;
  if (!node->outputs[output]) {
    Buffer **spares = realloc((void *)job->spares, (job->spare_count + 1) * sizeof(Buffer *));
    if (!spares) arena_raise(fusion->arena, "out of host memory");
    job->spares = spares;
    spares[job->spare_count] = node_add_output(node, output, &fusion->error);
    if (!spares[job->spare_count++]) fusion_raise(fusion);
  }
  if (!buffer_allocate(node->outputs[output], &fusion->error)) fusion_raise(fusion);
  return node->outputs[output]->block.memory;
}

static void add_outputs(Fusion *fusion, MapJob *job, uint32_t step) {
  const Visit *visit = &fusion->visits.items[step];
  for (uint32_t i = 0; i < visit->node->program->outputs.count; i++)
    add_result(fusion, (Wire){(int32_t)step, i}, output_memory(fusion, job, visit->node, i),
               &visit->access);
}

static void add_destinations(Fusion *fusion, const Destination *destinations) {
  uint32_t count = fusion->root->program->outputs.count;
  Access access;
  for (uint32_t i = 0; i < count && kernel_can_fail(&fusion->kernel); i++) {
    access_of_array(&access, destinations[i].view, &fusion->space);
    fusion_add_fallback(fusion, i, array_buffer(destinations[i].view), &access);
  }
  for (uint32_t i = 0; i < count; i++) {
    access_of_array(&access, destinations[i].view, &fusion->space);
    add_result(fusion, (Wire){(int32_t)fusion->visits.count - 1, i},
               destinations[i].buffer->block.memory, &access);
  }
}

/* A costly step is stored along the way if the kernel computes all of it, once, and if no failure
 * but its own could be blamed on it. */
static bool is_worth_keeping(const Fusion *fusion, uint32_t step) {
  const Visit *visit = &fusion->visits.items[step];
  const Node *node = visit->node;
  if (!node->facts.loops && node->facts.cost <= KEPT_COST) return false;
  int64_t size = shape_size(&node->shape);
  if (size != shape_size(&fusion->root->shape) || fusion->causes.count > 0 ||
      !access_covers(&visit->access, &fusion->root->shape, size))
    return false;
  for (uint32_t other = 0; other < fusion->visits.count; other++)
    if (other != step && fusion->visits.items[other].node->program->failures.count > 0)
      return false;
  return true;
}

/* Returns the last step that is worth keeping, or else the root's. */
static uint32_t choose_kept_step(const Fusion *fusion) {
  uint32_t root = fusion->visits.count - 1;
  for (uint32_t step = root; step-- > 0;)
    if (is_worth_keeping(fusion, step)) return step;
  return root;
}

static uint32_t choose_vector(const Fusion *fusion, ProgramFacts facts) {
  if (facts.loops || facts.writes_arrays || facts.has_locals) return 1;
  uint32_t vector = VECTOR_BYTES;
  VEC_EACH (place, fusion->places) {
    if (place->buffer == NO_BUFFER) continue;
    uint32_t fitting = VECTOR_BYTES / dtypes[fusion->kernel.buffers.items[place->buffer]].size;
    if (fitting < vector) vector = fitting;
  }
  uint32_t cost = facts.cost + 8 * fusion->places.count;
  while (vector > 1 && vector * cost > MAX_UNROLLED_COST) vector /= 2;
  return fusion->kernel.results.count > 0 ? vector : 1;
}

/* Looks for leaves that stride along the last axis, but are contiguous along another. */
static Tiling choose_tiling(const Fusion *fusion, uint32_t side, size_t room) {
  const Shape *space = &fusion->space;
  int last = space->ndim - 1;
  Tiling tiling = {0};
  size_t shared_bytes = 0;
  if (space->extent[last] < LEAST_TILED_EXTENT || fusion->places.count > MAX_TILED_OPERANDS)
    return tiling;
  for (uint32_t leaf = 0; leaf < fusion->kernel.leaves.count; leaf++) {
    const Place *place = &fusion->places.items[leaf];
    if (place->buffer == NO_BUFFER || llabs(place->access.axes[last].stride) <= 1) continue;
    size_t bytes =
        (size_t)side * (side + 1) * dtypes[fusion->kernel.buffers.items[place->buffer]].size;
    for (int axis = 0; axis < last; axis++) {
      if (llabs(place->access.axes[axis].stride) != 1 || space->extent[axis] < LEAST_TILED_EXTENT ||
          (tiling.side && tiling.axis != axis) || shared_bytes + bytes > room)
        continue;
      tiling = (Tiling){side, axis, tiling.turned | UINT64_C(1) << leaf};
      shared_bytes += bytes;
    }
  }
  return tiling;
}

static Dispatch plan_rows(Fusion *fusion, ProgramFacts facts, MapPlan *plan) {
  uint32_t share = SHARE_COST / (facts.cost + ELEMENT_COST + (facts.loops ? LOOP_COST : 0));
  Tiling tiling =
      facts.loops ? (Tiling){0} : choose_tiling(fusion, HOST_TILE_SIDE, HOST_TILE_BYTES);
  plan->tile = tiling.side;
  plan->tile_axis = tiling.axis;
  share = tiling.side ? share / (tiling.side * tiling.side) + 1
                      : (share / SHARE_MULTIPLE + 1) * SHARE_MULTIPLE;
  SchedulePrinter *print = tiling.side ? print_map_tiled_rows : print_map_rows;
  return (Dispatch){.print = map_step_for_lanes(&fusion->kernel) ? print_map_lanes : print,
                    .grid = {(uint64_t)walk_build(fusion, tiling), 1, 1},
                    .block = {share, 1, 1}};
}

/* Wide tiles are faster, where they are filled and shared memory holds as many of them. */
static Tiling choose_block_tiling(const Fusion *fusion) {
  const Target *target = fusion->target;
  const Shape *space = &fusion->space;
  if (target->max_block_threads < TILE_THREADS) return (Tiling){0};
  Tiling narrow = choose_tiling(fusion, TILE_SIDE, target->max_shared_bytes);
  if (!narrow.side || target->max_block_threads < WIDE_TILE_THREADS ||
      fusion->places.count > MAX_WIDE_TILED_OPERANDS ||
      space->extent[narrow.axis] < WIDE_TILE_SIDE ||
      space->extent[space->ndim - 1] < WIDE_TILE_SIDE)
    return narrow;
  Tiling wide = choose_tiling(fusion, WIDE_TILE_SIDE, target->max_shared_bytes);
  return wide.turned == narrow.turned ? wide : narrow;
}

static Dispatch plan_blocks(Fusion *fusion, ProgramFacts facts, MapPlan *plan) {
  Dispatch special;
  if (plan_strips(fusion, facts, plan, &special) || plan_lockstep(fusion, facts, plan, &special))
    return special;
  uint32_t most = fusion->target->max_block_threads;
  uint32_t threads = facts.cost > COSTLY_ELEMENT ? COSTLY_BLOCK_THREADS : BLOCK_THREADS;
  plan->vector = choose_vector(fusion, facts);
  plan->threads = most < threads ? most : threads;
  Tiling tiling = plan->vector > 1 ? choose_block_tiling(fusion) : (Tiling){0};
  uint64_t blocks = (uint64_t)walk_build(fusion, tiling);
  if (tiling.side) {
    threads = tiling.side == TILE_SIDE ? TILE_THREADS : WIDE_TILE_THREADS;
    *plan = (MapPlan){plan->walk,  threads,     tiling.side * tiling.side / threads,
                      tiling.side, tiling.axis, false};
  } else {
    uint64_t per_block = (uint64_t)plan->threads * plan->vector;
    blocks = (blocks + per_block - 1) / per_block;
  }
  if (blocks > fusion->target->max_grid[0])
    arena_raise(fusion->arena, "shape %s is too large for one launch",
                shape_text(&fusion->root->shape).text);
  return (Dispatch){.print = tiling.side ? print_map_tiles : print_map_blocks,
                    .grid = {blocks, 1, 1},
                    .block = {plan->threads, 1, 1}};
}

static void pass_on_outcome(const Fusion *fusion, const Destination *destinations) {
  for (uint32_t i = 0; fusion->outcome && i < fusion->root->program->outputs.count; i++) {
    outcome_release(destinations[i].buffer->outcome);
    destinations[i].buffer->outcome = outcome_retain(fusion->outcome);
  }
}

static void schedule_with_folds(Fusion *fusion, MapJob *job) {
  if (job->source_for) {
    job->source = rows_source(fusion);
    return;
  }
  bool inherits = job->destinations && job->inherits;
  if (inherits) fusion_inherit(fusion, job->destinations[0].buffer);
  job->launched = rows_launch(fusion, job->destinations && !inherits);
  if (fusion->blocker) return;
  if (inherits) pass_on_outcome(fusion, job->destinations);
  if (!job->destinations) node_complete(fusion->root, fusion->outcome);
}

static void schedule_map(Fusion *fusion, void *context) {
  MapJob *job = context;
  uint32_t root = fusion->visits.count - 1, kept = choose_kept_step(fusion);
  bool inherits = job->destinations && job->inherits;
  if (job->source_for) fusion->target = job->source_for;
  if (job->destinations)
    add_destinations(fusion, job->destinations);
  else
    add_outputs(fusion, job, root);
  if (fusion->folds.count > 0) {
    schedule_with_folds(fusion, job);
    return;
  }
  if (kept != root) add_outputs(fusion, job, kept);
  if (job->destinations && fusion->kernel.results.count > 0)
    walk_follow(fusion, fusion->kernel.leaves.count);
  walk_merge_axes(fusion);
  ProgramFacts facts = kernel_facts(&fusion->kernel);
  MapPlan plan = {.walk = &fusion->walk};
  Dispatch dispatch = fusion->target->has_blocks ? plan_blocks(fusion, facts, &plan)
                                                 : plan_rows(fusion, facts, &plan);
  fusion_add_key(fusion, (uint64_t)plan.vector << 8 | (uint64_t)plan.tile_axis);
  dispatch.plan = &plan;
  dispatch.is_write = job->destinations && !job->inherits;
  if (job->source_for) {
    job->source = fusion_source(fusion, &dispatch);
    return;
  }
  if (inherits) fusion_inherit(fusion, job->destinations[0].buffer);
  job->launched = fusion_launch(fusion, &dispatch);
  if (inherits) pass_on_outcome(fusion, job->destinations);
  if (kept != root) node_complete(fusion->visits.items[kept].node, fusion->outcome);
  if (!job->destinations) node_complete(fusion->root, fusion->outcome);
}

static bool run_job(Node *node, MapJob *job, Error *error) {
  bool ok = true;
  node->references++;
  if (shape_size(&node->shape) > 0)
    ok = fusion_run_with_folds(node, schedule_map, job, error);
  else
    node_complete(node, NULL);
  for (uint32_t i = 0; i < job->spare_count; i++) buffer_release(job->spares[i]);
  free((void *)job->spares);
  node_release(node);
  return ok;
}

bool node_evaluate(Node *node, Error *error) {
  return node->fold ? fold_evaluate(node, error) : run_job(node, &(MapJob){0}, error);
}

bool node_store(Node *node, const Destination *destinations, bool inherits, bool *stored,
                Error *error) {
  MapJob job = {.destinations = destinations, .inherits = inherits};
  bool ok = run_job(node, &job, error);
  *stored = job.launched;
  return ok;
}

/* No kernel runs over an empty shape, so this stands in one that has elements. */
static bool give_elements(Node *node, Error *error) {
  for (uint32_t i = 0; i < node->operand_count; i++)
    if (!buffer_evaluate(node->operands[i].buffer, error)) return false;
  for (int axis = 0; axis < node->shape.ndim; axis++) node->shape.extent[axis] = 1;
  return true;
}

char *node_source(Node *node, const Target *target, Error *error) {
  if (shape_size(&node->shape) == 0 && !give_elements(node, error)) return NULL;
  MapJob job = {.source_for = target};
  run_job(node, &job, error);
  return job.source;
}
