/* Sizes the heaps and the number of threads, and tries again with larger heaps for the elements
 * that filled theirs. */
#include "ops/general/general.h"

#include "ops/general/machine.h"
#include "runtime/launch/sizing.h"
#include "runtime/profile.h"

#include <stdlib.h>

/* In cells. A GPU's heaps start small, so that all its threads can have one, unless the elements
 * are few. */
enum { LEAST_SPACE = 1 << 9, CHEAP_CELLS = 1 << 22, MOST_FIRST_SPACE = 1 << 18, GROWTH = 4 };
enum { MEMORY_SHARE = 4, WARP_BITS = 5, CHUNKS_FOR_A_WORKER = 64, LONGEST_CHUNK = 256 };

typedef struct {
  Context *context;
  GeneralRun *run;
  DeviceMemory **buffers;
  int64_t tally[TALLY_WORDS];
} Passes;

/* An OpenCL device that can be stopped is a CPU. */
static bool is_gpu(const Target *target) {
  return target->dialect == DIALECT_CUDA || !target->can_stop;
}

static int64_t count_threads(const Device *device, int64_t elements) {
  int64_t each = is_gpu(&device->target) ? MACHINE_BLOCK_THREADS * MACHINE_RESIDENT_BLOCKS : 1;
  return clamp(elements, 1, each * device->processors);
}

/* Takes the memory for the image and as many heaps as fit, and sets the launch's threads and shift.
 */
static bool take_memory(const Passes *passes, FixedLaunch *launch, PoolBlock *block, Error *error) {
  const Device *device = passes->context->device;
  int64_t image = passes->run->image->count, heap = HOME_CELLS + 2 * passes->run->space;
  int64_t room =
      clamp((int64_t)(device->about.memory / MEMORY_SHARE / sizeof(Cell)), 0, UINT32_MAX - image);
  int64_t wanted = count_threads(device, passes->run->elements - passes->tally[TALLY_ENDED]);
  for (int64_t threads = clamp(room / heap, 1, wanted);; threads /= 2) {
    int shift = is_gpu(&device->target) && threads >> WARP_BITS ? WARP_BITS : 0;
    launch->words[WORD_SHIFT] = shift;
    launch->threads = launch->words[WORD_THREADS] = threads;
    int64_t cells = image + (divide_up(threads, 1 << shift) << shift) * heap;
    if (cells <= UINT32_MAX && pool_take(passes->context->pool, cells * sizeof(Cell), block, error))
      return true;
    if (threads == 1) return error_no_memory(error), false;
  }
}

static bool run_pass(Passes *passes, Error *error) {
  Device *device = passes->context->device;
  const GeneralRun *run = passes->run;
  FixedLaunch launch = {passes->buffers, FIRST_ARRAY_BUFFER + run->array_count, .grain = 1,
                        .polls = true};
  PoolBlock block;
  if (!take_memory(passes, &launch, &block, error)) return false;
  passes->buffers[0] = block.memory;
  launch.words[WORD_ELEMENTS] = run->elements;
  launch.words[WORD_IMAGE_CELLS] = run->image->count;
  launch.words[WORD_SPACE_CELLS] = run->space;
  launch.words[WORD_CHUNK] =
      is_gpu(&device->target)
          ? 1
          : clamp(run->elements / launch.threads / CHUNKS_FOR_A_WORKER, 1, LONGEST_CHUNK);
  launch.words[WORD_WATCH] = device->target.can_stop ? device->watch.address : 0;
  launch.is_sparse = !is_gpu(&device->target);
  passes->tally[TALLY_NEXT] = 0;
  passes->tally[TALLY_FIRST_FULL] = INT64_MAX;
  const DeviceFunctions *functions = device->functions;
  bool ok = functions->upload(device, block.memory, 0, run->image->cells,
                              run->image->count * sizeof(Cell), error) &&
            functions->upload(device, passes->buffers[1], 0, passes->tally, sizeof passes->tally,
                              error) &&
            fixed_launch(passes->context, &general_machine, &launch, error) &&
            device_await_idle(device, error) &&
            functions->download(device, passes->tally, passes->buffers[1], 0, sizeof passes->tally,
                                error);
  pool_give(passes->context->pool, block);
  return ok;
}

static bool run_passes(Passes *passes, Error *error) {
  GeneralRun *run = passes->run;
  int64_t most = clamp(run->max_memory / (int64_t)sizeof(Cell) * 2, LEAST_SPACE, INT32_MAX / 2);
  int64_t threads = count_threads(passes->context->device, run->elements), first = 0;
  if (run->space < CHEAP_CELLS / threads)
    run->space = clamp(CHEAP_CELLS / threads, LEAST_SPACE, MOST_FIRST_SPACE);
  for (run->space = clamp(run->space, LEAST_SPACE, most);;) {
    if (!run_pass(passes, error)) return false;
    /* The next call starts with the heap that sufficed for most elements. */
    if (!first && 2 * passes->tally[TALLY_ENDED] > run->elements) first = run->space;
    run->first_past_limit = passes->tally[TALLY_FIRST_FULL];
    bool is_full = run->first_past_limit < INT64_MAX, is_largest = run->space == most;
    run->end = passes->tally[TALLY_HALTED] ? GENERAL_HALTED
               : !is_full                  ? GENERAL_DONE
               : is_largest                ? GENERAL_PAST_LIMIT
                                           : GENERAL_NEEDS_UNDO;
    if (run->end != GENERAL_NEEDS_UNDO) break;
    run->space = clamp(GROWTH * run->space, 0, most);
    if (run->has_effects) return true;
  }
  if (!run->has_effects) run->space = first;
  return true;
}

bool general_run(Context *context, GeneralRun *run, Error *error) {
  Device *device = context->device;
  if (!device->watch.address && device->functions->prepare_watch &&
      !device->functions->prepare_watch(device, error))
    return false;
  size_t tally_size = TALLY_WORDS * sizeof(int64_t) + run->elements;
  Passes passes = {
      context, run, calloc(FIRST_ARRAY_BUFFER + run->array_count, sizeof(DeviceMemory *)), {0}};
  void *zeros = calloc(1, tally_size);
  PoolBlock tally = {0};
  bool ok = passes.buffers && zeros;
  if (!ok) error_no_memory(error);
  ok = ok && pool_take(context->pool, tally_size, &tally, error);
  if (ok) {
    passes.buffers[1] = tally.memory;
    for (uint32_t i = 0; i < run->array_count; i++) {
      DeviceMemory *memory = array_buffer(run->arrays[i])->block.memory;
      passes.buffers[FIRST_ARRAY_BUFFER + i] = memory ? memory : tally.memory;
    }
    ok = device->functions->upload(device, tally.memory, 0, zeros, tally_size, error) &&
         run_passes(&passes, error);
    pool_give(context->pool, tally);
  }
  free(zeros);
  free((void *)passes.buffers);
  return ok;
}
