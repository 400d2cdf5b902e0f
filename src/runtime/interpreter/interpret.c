/* Sizes the interpreter's batches and threads, and launches it. */
#include "runtime/interpreter/interpret.h"

#include "runtime/interpreter/assemble.h"
#include "runtime/interpreter/kernel.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/sizing.h"
#include "runtime/launch/tier.h"

#include <stdlib.h>

/* A CPU thread's registers should fit its cache, and it should have at least GRAIN_COST of work. */
enum { CACHED_WORDS = 1 << 15, MOST_LOCAL_WORDS = 1 << 19, VECTOR_LANES = 8, GRAIN_COST = 1 << 16 };

/* A GPU's thread is costly to start, so each takes many batches. */
enum { THREADS_FOR_A_PROCESSOR = 8192 };

typedef struct {
  Arena arena;
  Fusion *fusion;
  const Interpretation *how;
  Tier tier;
  Assembly assembly;
  FixedLaunch launch;
  DeviceMemory **buffers;
  PoolBlock code, registers;
  Interpreted result;
} Job;

static void check(Job *job, bool ok) {
  if (!ok) arena_rethrow(&job->arena, &job->fusion->error);
}

static void plan_threads(Job *job, int64_t positions) {
  const Assembly *assembly = &job->assembly;
  const Device *device = job->fusion->context->device;
  int64_t *words = job->launch.words;
  if (device->target.has_blocks) {
    job->launch.threads = clamp(divide_up(positions, 32 * GPU_LANES) * 32, 1,
                                (int64_t)device->processors * THREADS_FOR_A_PROCESSOR);
    return;
  }
  int64_t width = clamp(CACHED_WORDS / (assembly->registers + assembly->constants.count),
                        VECTOR_LANES, MOST_CPU_LANES);
  width = clamp(clamp(MOST_LOCAL_WORDS / (assembly->local_entries + 1), 1, width), 1,
                positions + VECTOR_LANES - 1);
  words[LANES_WIDTH] = assembly->has_swaps     ? 1
                       : width >= VECTOR_LANES ? width / VECTOR_LANES * VECTOR_LANES
                                               : width;
  ProgramFacts facts = kernel_facts(&job->fusion->kernel);
  int64_t grain = GRAIN_COST / (facts.cost + (facts.loops ? LOOP_COST : 0)) + words[LANES_WIDTH];
  job->launch.threads = clamp(positions / grain, 1, device->processors);
}

static void upload_code(Job *job) {
  Assembly *assembly = &job->assembly;
  Fusion *fusion = job->fusion;
  Device *device = fusion->context->device;
  VEC_EACH (late, assembly->late) {
    uint64_t bits = (uint64_t)fusion->words.items[late->word];
    assembly->constants.items[late->constant] =
        (int64_t)(late->is_narrow ? bits << 32 | (uint32_t)bits : bits);
  }
  size_t constants = assembly->constants.count * sizeof(int64_t),
         size = constants + assembly->code.count * sizeof(LaneCode);
  char *bytes = arena_allocate(&job->arena, size);
  memcpy(bytes, assembly->constants.items, constants);
  memcpy(bytes + constants, assembly->code.items, size - constants);
  check(job,
        pool_take(fusion->context->pool, size, &job->code, &fusion->error) &&
            device->functions->upload(device, job->code.memory, 0, bytes, size, &fusion->error));
}

/* Returns the work that it took on the CPU, and lowers `fault`. */
static int64_t run_piece(Job *job, int64_t first, int64_t end, uint64_t *fault) {
  Fusion *fusion = job->fusion;
  FixedLaunch *launch = &job->launch;
  uint32_t count = fusion->memory.count;
  if (job->how->prepare) check(job, job->how->prepare(job->how->context, first));
  for (uint32_t i = 0; i < count; i++)
    job->buffers[i] = fusion->memory.items[i] ? fusion->memory.items[i] : job->code.memory;
  job->buffers[count] = job->registers.memory ? job->registers.memory : job->code.memory;
  job->buffers[count + 1] = job->code.memory;
  launch->words[LANES_FIRST] = first, launch->words[LANES_END] = end;
  check(job, fixed_launch(fusion->context, &interpreter_kernel, launch, &fusion->error));
  int64_t spent = 0;
  for (int64_t thread = 0; job->registers.memory && thread < launch->threads; thread++) {
    const int64_t *header =
        (const int64_t *)job->registers.memory + thread * lane_memory_words(launch->words);
    if ((uint64_t)header[THREAD_FAULT] < *fault) *fault = (uint64_t)header[THREAD_FAULT];
    if (header[THREAD_SPENT] > launch->words[LANES_BUDGET]) return -1;
    spent += header[THREAD_SPENT];
  }
  if (job->how->use) job->how->use(job->how->context, first, end);
  return spent;
}

static void run(void *context) {
  Job *job = context;
  Fusion *fusion = job->fusion;
  const Kernel *kernel = &fusion->kernel;
  Device *device = fusion->context->device;
  int64_t size = shape_size(&fusion->space), piece = job->how->piece ? job->how->piece : size,
          *words = job->launch.words;
  plan_threads(job, piece < size ? piece : size);
  words[LANES_RANK] = fusion->space.ndim;
  words[LANES_THREADS] = job->launch.threads;
  words[LANES_CODE_BUFFER] = fusion->memory.count + 1;
  words[LANES_CONSTANTS] = job->assembly.constants.count;
  words[LANES_REGISTERS] = job->assembly.registers;
  words[LANES_LOCALS] = job->assembly.local_entries;
  words[LANES_BUDGET] = job->tier.budget / job->launch.threads;
  words[LANES_WATCH] = device->target.can_stop ? device->watch.address : 0;
  upload_code(job);
  if (!device->target.has_blocks)
    check(job, pool_take(fusion->context->pool,
                         job->launch.threads * lane_memory_words(words) * sizeof(int64_t),
                         &job->registers, &fusion->error));
  uint64_t fault = NO_FAULT;
  for (int64_t first = 0; first < size; first += piece) {
    int64_t spent = run_piece(job, first, first + piece < size ? first + piece : size, &fault);
    if (kernel_facts(kernel).loops)
      tier_count(fusion, &job->tier, spent < 0 ? job->tier.budget : spent);
    if (spent < 0) return;
  }
  if (fault != NO_FAULT)
    ((uint64_t *)
         fusion->memory.items[kernel->status_buffer])[fusion->words.items[kernel->status_word]] =
        fault;
  fusion->context->runtime->interpreted++;
  job->result = INTERPRETED;
}

static void assemble_job(void *context) {
  Job *job = context;
  job->assembly = assemble(&job->arena, job->fusion, job->how->results);
  job->buffers = ARENA_NEW(&job->arena, DeviceMemory *, job->fusion->memory.count + 2);
  job->launch = (FixedLaunch){job->buffers, job->fusion->memory.count + 2, .grain = 1,
                              .polls = kernel_polls(&job->fusion->kernel)};
}

static bool fits_device(const Job *job) {
  const Target *target = job->fusion->target;
  return !target->has_blocks ||
         (job->assembly.registers <= GPU_REGISTERS &&
          job->launch.buffer_count <= FEW_FIXED_BUFFERS && !job->assembly.has_swaps &&
          !kernel_facts(&job->fusion->kernel).has_locals);
}

static void start_outcome(void *context) {
  Job *job = context;
  fusion_label(job->fusion);
  if (!fusion_start_outcome(job->fusion, job->how->is_write)) job->result = INPUT_HAS_FAILED;
}

Interpreted fusion_interpret(Fusion *fusion, const Interpretation *how) {
  Tier tier = tier_choose(fusion, how->overwrites);
  if (!tier.interprets) return NOT_INTERPRETED;
  Job job = {.fusion = fusion, .how = how, .tier = tier};
  bool ok = arena_run(&job.arena, assemble_job, &job, &fusion->error);
  if (ok && fits_device(&job)) {
    ok = arena_run(fusion->arena, start_outcome, &job, &fusion->error);
    if (ok && job.result != INPUT_HAS_FAILED) ok = arena_run(&job.arena, run, &job, &fusion->error);
  }
  if (job.code.memory) pool_give(fusion->context->pool, job.code);
  if (job.registers.memory) pool_give(fusion->context->pool, job.registers);
  arena_free(&job.arena);
  if (!ok) fusion_raise(fusion);
  if (job.result == INTERPRETED) fusion_count_uses(fusion);
  if (job.result != NOT_INTERPRETED) return job.result;
  outcome_release(fusion->outcome);
  fusion->outcome = NULL;
  return NOT_INTERPRETED;
}
