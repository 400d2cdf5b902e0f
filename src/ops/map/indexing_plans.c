/* Chooses the block sizes of the schedules for functions that index arrays themselves. */
#include "ops/map/indexing_plans.h"

#include "codegen/gpu/cooperation.h"
#include "ops/ops.h"
#include "runtime/launch/sizing.h"
#include "runtime/launch/walk.h"

/* Memory bandwidth is saturated once each thread has BYTES_IN_FLIGHT of loads outstanding. */
enum { BYTES_IN_FLIGHT = 32, MAX_LANES = 4, MAX_LANE_COST = 256, LOCKSTEP_THREADS = 256 };

/* A program above MAX_STRIP_COST may need more registers than a thread of the largest block has. */
enum { MAX_STRIP_THREADS = 1024, STRIP_THREAD_MULTIPLE = 128, MAX_STRIP_COST = 256 };

static Dispatch dispatch_of(Fusion *fusion, const char *name, SchedulePrinter *print,
                            uint32_t threads, uint32_t lanes) {
  uint64_t blocks = divide_up(walk_build(fusion, (Tiling){0}), (int64_t)threads * lanes);
  return (Dispatch){name, print, .grid = {blocks, 1, 1}, .block = {threads, 1, 1}};
}

/* The threads of a block start together, so they share the lines that any of them brings into the
 * cache. Blocks are therefore as large as possible, while every multiprocessor gets equally
 * many. */
bool plan_strips(Fusion *fusion, ProgramFacts facts, MapPlan *plan, Dispatch *dispatch) {
  if (!facts.has_strips || facts.has_locals || facts.cost > MAX_STRIP_COST ||
      fusion->target->max_block_threads < MAX_STRIP_THREADS)
    return false;
  int64_t share = divide_up(shape_size(&fusion->space), fusion->context->device->processors);
  int64_t threads = divide_up(share, divide_up(share, MAX_STRIP_THREADS));
  threads = divide_up(threads, STRIP_THREAD_MULTIPLE) * STRIP_THREAD_MULTIPLE;
  plan->threads = MAX_STRIP_THREADS;
  plan->vector = 1;
  plan->is_elastic = true;
  *dispatch = dispatch_of(fusion, "map strips", print_map_blocks, (uint32_t)threads, 1);
  return true;
}

bool plan_cooperative(Fusion *fusion, MapPlan *plan, Dispatch *dispatch) {
  const ThreadBlock *block = &fusion->root->program->block;
  const Target *target = fusion->target;
  if (block->threads == 0) return false;
  if (block->threads > target->max_block_threads)
    arena_raise(fusion->arena, "a block of %u calls is too large: this device allows the kernel %u",
                block->threads, target->max_block_threads);
  if (shared_bytes_of(block) > target->max_shared_bytes)
    arena_raise(fusion->arena, "the kernel needs %u bytes of shared memory, but this device has %u",
                (uint32_t)shared_bytes_of(block), target->max_shared_bytes);
  plan->threads = block->threads;
  plan->vector = 1;
  *dispatch =
      (Dispatch){runs_in_rounds(fusion->root->program) ? "cooperative rounds" : "cooperative",
                 print_map_blocks, .grid = {(uint64_t)walk_build(fusion, (Tiling){0}), 1, 1},
                 .block = {block->threads, 1, 1}};
  return true;
}

/* The last parameter of a `take` is the source's stride along the last axis, unless that is the
 * indices'. */
bool plan_row_copies(Fusion *fusion, MapPlan *plan, Dispatch *dispatch) {
  const Node *root = fusion->root;
  const Program *program = root->program;
  int last = fusion->space.ndim - 1;
  if (root->op != &array_ops[OP_TAKE] || !root->check || fusion->visits.count > 1 ||
      root->shape.ndim == 0 || !(root->facts.indices >> (root->shape.ndim - 1) & 1) ||
      root->shape.extent[root->shape.ndim - 1] != fusion->space.extent[last])
    return false;
  DType dtype = program->outputs.items[0];
  uint32_t vector = VECTOR_BYTES / dtypes[dtype].size;
  if (vector == 1 || fusion->space.extent[last] < vector ||
      root->params[program->params.count - 1].i != (dtype == dtype_component(dtype) ? 1 : 2))
    return false;
  plan->threads = (uint32_t)clamp(fusion->target->max_block_threads, 1, LOCKSTEP_THREADS);
  plan->vector = vector;
  plan->straddles = fusion->space.extent[last] % vector != 0;
  *dispatch =
      dispatch_of(fusion, "row copies", print_map_row_copies, plan->threads, vector * ROW_COPIES);
  return true;
}

static uint32_t choose_lanes(const Program *program, ProgramFacts facts) {
  if (facts.cost > MAX_LANE_COST) return 1;
  uint32_t bytes = 0, lanes = 1;
  VEC_EACH (value, program->ir.values)
    if (value->op == IR_ARRAY_LOAD) bytes += dtypes[program->arrays.items[value->imm.i].dtype].size;
  while (lanes < MAX_LANES && lanes * bytes < BYTES_IN_FLIGHT) lanes *= 2;
  return lanes;
}

bool plan_lockstep(Fusion *fusion, ProgramFacts facts, MapPlan *plan, Dispatch *dispatch) {
  const Program *program = fusion->root->program;
  if (!facts.writes_arrays || facts.has_locals || program->ir.blocks.count > 1 ||
      program->inputs.count > 0 || program->outputs.count > 0 || program->failures.count > 0 ||
      fusion->target->max_block_threads < LOCKSTEP_THREADS)
    return false;
  plan->threads = LOCKSTEP_THREADS;
  plan->vector = choose_lanes(program, facts);
  *dispatch =
      plan->vector > 1
          ? dispatch_of(fusion, "map lockstep", print_map_lockstep, plan->threads, plan->vector)
          : dispatch_of(fusion, "map blocks", print_map_blocks, plan->threads, 1);
  return true;
}
