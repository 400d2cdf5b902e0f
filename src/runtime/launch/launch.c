/* Finds or compiles a fusion's kernel, creates its outcome, and launches it. */
#include "runtime/launch/launch.h"

#include "runtime/launch/kernel_cache.h"
#include "runtime/launch/tier.h"
#include "runtime/profile.h"

#include <stdlib.h>
#include <string.h>

static void finish_kernel(Fusion *fusion) {
  Kernel *kernel = &fusion->kernel;
  size_t limit = fusion->target->max_argument_bytes / sizeof(int64_t);
  if (fusion->words.count == 0) fusion_add_word(fusion, 0);
  kernel->word_count = fusion->words.count;
  kernel->spills = (size_t)kernel->buffers.count + kernel->word_count > limit;
  if (kernel->buffers.count >= limit)
    arena_raise(fusion->arena, "a kernel would take %u arrays, but this device allows %zu",
                kernel->buffers.count, limit - 1);
}

static void add_pair(Fusion *fusion, uint32_t high, uint32_t low) {
  VEC_PUSH(fusion->arena, fusion->key, (uint64_t)high << 32 | low);
}

/* The key ends with the lengths of its lists, so that different kernels cannot have the same
 * key. */
static KernelKey finish_key(Fusion *fusion, const Dispatch *dispatch) {
  const Kernel *kernel = &fusion->kernel;
  VEC_EACH (dtype, kernel->buffers) add_pair(fusion, 0, *dtype);
  VEC_EACH (buffer, kernel->leaves) add_pair(fusion, 0, (uint32_t)*buffer);
  VEC_EACH (wire, kernel->wires) add_pair(fusion, (uint32_t)wire->step, wire->index);
  VEC_EACH (wire, kernel->results) add_pair(fusion, (uint32_t)wire->step, wire->index);
  VEC_EACH (step, kernel->steps) {
    fusion_add_key(fusion, step->program->id);
    add_pair(fusion, step->first_word, step->first_buffer);
  }
  VEC_EACH (fallback, kernel->fallbacks) {
    add_pair(fusion, fallback->result, (uint32_t)fallback->buffer);
    add_pair(fusion, (uint32_t)fallback->wire.step, fallback->wire.index);
  }
  add_pair(fusion, 0, kernel->fallbacks.count);
  add_pair(fusion, kernel->buffers.count, kernel->leaves.count);
  add_pair(fusion, kernel->wires.count, kernel->results.count);
  add_pair(fusion, kernel->steps.count, kernel->word_count);
  fusion_add_key(fusion, (uintptr_t)dispatch->print);
  return (KernelKey){fusion->key.items, fusion->key.count};
}

typedef struct {
  Arena arena;
  const Fusion *fusion;
  const Dispatch *dispatch;
  char *text;
} Printing;

static void print_source(void *context) {
  Printing *printing = context;
  Text text = kernel_source(&printing->arena, printing->fusion->target, &printing->fusion->kernel,
                            printing->dispatch->print, printing->dispatch->plan);
  printing->text = strdup(text.chars);
  if (!printing->text) arena_raise_no_memory(&printing->arena);
}

static char *fusion_source(Fusion *fusion, const Dispatch *dispatch) {
  finish_kernel(fusion);
  Printing printing = {.fusion = fusion, .dispatch = dispatch};
  bool ok = arena_run(&printing.arena, print_source, &printing, &fusion->error);
  arena_free(&printing.arena);
  if (!ok) fusion_raise(fusion);
  return printing.text;
}

KernelSource kernel_source_of(const char *text) {
  return (KernelSource){.text = text, .length = strlen(text), .entry = KERNEL_ENTRY};
}

static DeviceKernel *find_or_load(Fusion *fusion, const Dispatch *dispatch) {
  finish_kernel(fusion);
  KernelKey key = finish_key(fusion, dispatch);
  DeviceKernel *kernel = kernel_cache_find(fusion->context, key);
  if (kernel) return kernel;
  char *text = fusion_source(fusion, dispatch);
  KernelSource source = kernel_source_of(text);
  kernel = kernel_cache_load(fusion->context, key, &source, &fusion->error);
  free(text);
  if (!kernel) fusion_raise(fusion);
  return kernel;
}

static void add_fault_sources(Fusion *fusion) {
  VEC_EACH (visit, fusion->visits) {
    const Node *node = visit->node;
    FaultSource source = {.program = node->program, .shape = node->shape};
    source.checks_index = node->check != NULL;
    if (node->check) source.check = *node->check;
    VEC_PUSH(fusion->arena, fusion->fault_sources, source);
  }
}

static void point_at_status(Fusion *fusion, DeviceMemory *status, int64_t slot) {
  const Kernel *kernel = &fusion->kernel;
  fusion->memory.items[kernel->status_buffer] = status;
  fusion->words.items[kernel->status_word] = slot++;
  for (uint32_t i = 0; i < kernel->steps.count; i++) {
    if (!fusion->visits.items[i].node->check) continue;
    const Step *step = &kernel->steps.items[i];
    uint32_t evidence = step->program->arrays.count - 1;
    fusion->memory.items[step->first_buffer + evidence] = status;
    fusion->words.items[step->first_word + step->program->params.count + evidence] = slot;
    slot += EVIDENCE_WORDS;
  }
}

static void make_outcome(Fusion *fusion, bool is_write) {
  bool can_fail = kernel_can_fail(&fusion->kernel);
  uint32_t count = fusion->causes.count + fusion->carried.count;
  if (!can_fail && count == 0) return;
  if (!can_fail && count == 1) {
    Outcome *only = fusion->causes.count ? fusion->causes.items[0] : fusion->carried.items[0];
    if (!is_write || !outcome_may_be_fatal(only)) {
      fusion->outcome = outcome_retain(only);
      return;
    }
  }
  fusion->fault_sources.count = 0;
  if (can_fail) add_fault_sources(fusion);
  OutcomeSources sources = {fusion->fault_sources.items,
                            fusion->fault_sources.count,
                            fusion->causes.items,
                            fusion->causes.count,
                            fusion->carried.items,
                            fusion->carried.count,
                            is_write};
  DeviceMemory *status;
  int64_t slot;
  fusion->outcome = outcome_new(fusion->context, &sources, &status, &slot, &fusion->error);
  if (!fusion->outcome) fusion_raise(fusion);
  if (can_fail) point_at_status(fusion, status, slot);
}

/* A failed kernel leaves placeholder values. A loop could spin on them, and a write would store
 * them in an array that stays readable. So both wait for the status of their inputs. A loop need
 * not wait for an input that can fail only by being interrupted, since the loop is then interrupted
 * too. */
static bool has_failed_input(Fusion *fusion, bool is_write) {
  if (fusion->causes.count == 0) return false;
  bool loops = kernel_facts(&fusion->kernel).loops;
  VEC_EACH (cause, fusion->causes) {
    bool waits = is_write || (loops && outcome_may_fail_unstopped(*cause));
    if (waits && !outcome_wait(*cause, &fusion->error)) fusion_raise(fusion);
    if (outcome_is_fatal(*cause)) return true;
  }
  return false;
}

bool fusion_start_outcome(Fusion *fusion, bool is_write) {
  bool input_has_failed = has_failed_input(fusion, is_write);
  make_outcome(fusion, is_write);
  return !input_has_failed;
}

static bool launch_spilled(Fusion *fusion, DeviceKernel *kernel, Launch launch) {
  Context *context = fusion->context;
  const DeviceFunctions *functions = context->device->functions;
  PoolBlock block;
  if (fusion->memory.count == fusion->kernel.buffers.count)
    VEC_PUSH(fusion->arena, fusion->memory, NULL);
  if (!pool_take(context->pool, launch.parameters_size, &block, &fusion->error)) return false;
  bool ok = functions->upload(context->device, block.memory, 0, launch.parameters,
                              launch.parameters_size, &fusion->error);
  fusion->memory.items[launch.buffer_count++] = block.memory;
  launch.buffers = fusion->memory.items;
  launch.parameters_size = 0;
  ok = ok && functions->launch(context->device, kernel, &launch, &fusion->error);
  pool_give(context->pool, block);
  return ok;
}

static int64_t bytes_at(const Fusion *fusion, const Place *place) {
  int64_t bytes =
      place->buffer == NO_BUFFER ? 0 : dtypes[fusion->kernel.buffers.items[place->buffer]].size;
  for (int axis = 0; axis < fusion->space.ndim; axis++)
    if (place->access.axes[axis].stride || place->access.axes[axis].jump)
      bytes *= fusion->space.extent[axis];
  return bytes;
}

/* Reads of one buffer count once, as the largest of them. */
void fusion_label(const Fusion *fusion) {
  if (!fusion->context->runtime->profile) return;
  const Place *places = fusion->places.items;
  uint32_t leaves = fusion->kernel.leaves.count;
  int64_t total = 0;
  for (uint32_t i = 0; i < fusion->places.count; i++) {
    int64_t bytes = bytes_at(fusion, &places[i]), counted = 0;
    for (uint32_t k = 0; bytes && i < leaves && k < i; k++)
      if (bytes_at(fusion, &places[k]) > counted &&
          fusion->memory.items[places[k].buffer] == fusion->memory.items[places[i].buffer])
        counted = bytes_at(fusion, &places[k]);
    total += bytes > counted ? bytes - counted : 0;
  }
  profile_label(fusion->context->runtime, fusion->root->where, total);
}

static void launch_pass(Fusion *fusion, DeviceKernel *kernel, const Launch *launch,
                        const char *name) {
  Device *device = fusion->context->device;
  if (!(fusion->kernel.spills ? launch_spilled(fusion, kernel, *launch)
                              : device->functions->launch(device, kernel, launch, &fusion->error)))
    fusion_raise(fusion);
  runtime_count_launch(fusion->context->runtime, name);
}

Launch fusion_arguments(const Fusion *fusion, const Dispatch *dispatch) {
  Launch launch = {.buffers = fusion->memory.items,
                   .buffer_count = (int)fusion->memory.count,
                   .parameters = fusion->words.items,
                   .parameters_size = fusion->words.count * sizeof(int64_t)};
  launch.polls = kernel_can_fail(&fusion->kernel) && kernel_polls(&fusion->kernel);
  memcpy(launch.grid, dispatch->grid, sizeof launch.grid);
  memcpy(launch.block, dispatch->block, sizeof launch.block);
  return launch;
}

/* A kernel that needs many registers may allow fewer threads in a block than its device does.
 * Setting block_limit makes fusion_run plan it again. */
static void check_block_limit(Fusion *fusion, const Dispatch *dispatch) {
  const Device *device = fusion->context->device;
  if (!device->functions->block_limit) return;
  uint32_t limit = device->functions->block_limit(fusion->loaded);
  if (dispatch->block[0] <= limit) return;
  fusion->block_limit = limit;
  arena_raise(fusion->arena, "%s allows this kernel only %u threads in a block", device->about.name,
              limit);
}

void fusion_count_uses(const Fusion *fusion) {
  for (uint32_t i = 0; i + 1 < fusion->visits.count; i++) {
    Node *node = fusion->visits.items[i].node;
    if (node->launch != fusion->context->runtime->launches) node->uses++;
    node->launch = fusion->context->runtime->launches;
  }
}

bool fusion_launch(Fusion *fusion, const Dispatch *dispatch) {
  fusion_share_literals(fusion);
  if (fusion->wants_source) return fusion->source = fusion_source(fusion, dispatch), false;
  if (fusion->target->has_blocks && dispatch->grid[0] > fusion->target->max_grid[0])
    arena_raise(fusion->arena, "shape %s is too large for one launch",
                shape_text(&fusion->root->shape).text);
  fusion_label(fusion);
  DeviceKernel *kernel = fusion->loaded = find_or_load(fusion, dispatch);
  check_block_limit(fusion, dispatch);
  if (!fusion_start_outcome(fusion, dispatch->is_write)) return false;
  Launch launch = fusion_arguments(fusion, dispatch);
  launch_pass(fusion, kernel, &launch, dispatch->name);
  for (int pass = 0; pass < MAX_LATER_PASSES && dispatch->later_grids[pass]; pass++) {
    fusion->words.items[dispatch->pass_word] = pass + 1;
    launch.grid[0] = dispatch->later_grids[pass];
    profile_label(fusion->context->runtime, fusion->root->where, 0);
    launch_pass(fusion, kernel, &launch, dispatch->name);
  }
  fusion_count_uses(fusion);
  return true;
}
