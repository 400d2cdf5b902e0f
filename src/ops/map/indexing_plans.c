/* Chooses the block sizes of the schedules for functions that index arrays themselves. */
#include "ops/map/indexing_plans.h"

#include "codegen/gpu/cooperation.h"
#include "ops/ops.h"
#include "runtime/launch/sizing.h"
#include "runtime/launch/walk.h"

/* Memory bandwidth is saturated once each thread has BYTES_IN_FLIGHT of loads outstanding. */
enum { BYTES_IN_FLIGHT = 32, MAX_COPIES = 8 };
enum { MAX_LANES = 4, MAX_LANE_COST = 256, LOCKSTEP_THREADS = 256 };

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

bool is_plain_take(const Fusion *fusion) {
  const Node *root = fusion->root;
  return root->op == &array_ops[OP_TAKE] && root->check && root->program->first_index_factor &&
         fusion->visits.count == 1;
}

/* Whether consecutive results of a `take` come from consecutive elements, along the last axis. Its
 * leaves are the index, and then the sum of the other axes' offsets. */
static bool takes_rows(const Fusion *fusion, DType dtype) {
  const Wire *wires = fusion->kernel.wires.items;
  int last = fusion->space.ndim - 1;
  const AccessAxis *index = &fusion->places.items[wires[0].index].access.axes[last];
  return fusion->root->program->params.count > fusion->root->program->first_index_factor &&
         !index->stride && !index->jump &&
         fusion->places.items[wires[1].index].access.axes[last].stride ==
             (dtype == dtype_component(dtype) ? 1 : 2);
}

/* Rows of narrow elements are copied in vectors even if those straddle two rows. */
static int64_t gathered_vector(int64_t row, int64_t size) {
  bool may_straddle = size < 4 && row * size % 8 != 0;
  int64_t vector = VECTOR_BYTES / size;
  while (may_straddle ? vector > row : row % vector != 0) vector /= 2;
  return vector;
}

bool plan_gather(Fusion *fusion, MapPlan *plan, Dispatch *dispatch) {
  if (!is_plain_take(fusion)) return false;
  DType dtype = fusion->root->program->outputs.items[0];
  int64_t size = dtypes[dtype].size, row = fusion->space.extent[fusion->space.ndim - 1];
  int64_t vector = takes_rows(fusion, dtype) ? gathered_vector(row, size) : 1;
  plan->threads = (uint32_t)clamp(fusion->target->max_block_threads, 1, LOCKSTEP_THREADS);
  plan->vector = (uint32_t)vector;
  plan->straddles = row % vector != 0;
  plan->copies = (uint32_t)clamp(BYTES_IN_FLIGHT / (vector * size), 1, MAX_COPIES);
  *dispatch = dispatch_of(fusion, vector > 1 ? "row copies" : "gather", print_map_gather,
                          plan->threads, plan->vector * plan->copies);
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
