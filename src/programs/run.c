/* Runs an executable: prepares its inputs, launches its kernel, and then either adopts its arrays
 * or undoes its writes. */
#include "programs/executable.h"

#include "ops/map/write.h"
#include "ops/transfer/transfer.h"
#include "os/workers.h"
#include "runtime/graph/detach.h"
#include "runtime/launch/kernel_cache.h"
#include "runtime/launch/launch.h"
#include "runtime/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A run that does not wait has no addresses from the device, so it spaces its buffers this far
 * apart. */
enum { PRETENDED_ADDRESS_BITS = 48 };

/* `buffers` has the inputs' and then the slots'. A run holds a reference to the slots, to `control`
 * and to the `saved` copies of the inputs. */
typedef struct {
  const Executable *executable;
  const Call *call;
  Context *context;
  uint32_t input_count, buffer_count;
  Buffer **buffers, **saved, *control;
  DeviceMemory **memory;
  int64_t *words;
  Scalar *reported; /* the control words, the outputs, and the buffers' addresses */
} Running;

static bool decline(Run *run, const char *why) {
  run->ending = RUN_DECLINED;
  (void)snprintf(run->failure, sizeof run->failure, "%.*s", (int)sizeof run->failure - 1, why);
  return true;
}

static bool shares_memory(const Running *r, uint32_t written) {
  Array *const *inputs = r->call->inputs;
  for (uint32_t i = 0; array_buffer(inputs[written])->pinned && i < r->input_count; i++)
    if (buffers_alias(array_buffer(inputs[written]), array_buffer(inputs[i]))) return true;
  return false;
}

static bool prepare_inputs(Running *r, Run *run, Error *error) {
  const GraphInput *inputs = r->executable->inputs.items;
  Array *const *arrays = r->call->inputs;
  for (uint32_t i = 0; i < r->input_count; i++) {
    if (!array_check_live(arrays[i], error)) return false;
    if (!inputs[i].is_used) continue;
    if (!buffer_evaluate_early(array_buffer(arrays[i]), error) ||
        !outcome_wait(array_buffer(arrays[i])->outcome, error))
      return false;
    if (!outcome_is_clear(array_buffer(arrays[i])->outcome))
      return decline(run, "an array that it uses has an error to raise");
    if (inputs[i].is_written && (arrays[i]->readonly || shares_memory(r, i)))
      return decline(run, "an array that it writes is read-only, or shares imported memory");
  }
  for (uint32_t i = 0; i < r->input_count; i++)
    if (inputs[i].is_written && !array_make_exclusive(arrays[i], error)) return false;
  for (uint32_t i = 0; i < r->input_count; i++) r->buffers[i] = array_buffer(arrays[i]);
  for (uint32_t i = 0; r->executable->can_fail && i < r->input_count; i++)
    if (inputs[i].is_written &&
        !(r->saved[i] = buffer_clone(r->buffers[i], array_span(arrays[i]), error)))
      return false;
  return true;
}

static bool allocate(Running *r, Error *error) {
  const Executable *executable = r->executable;
  for (uint32_t i = r->input_count; i < r->buffer_count; i++) {
    const Slot *slot = &executable->slots.items[i - r->input_count];
    r->buffers[i] = buffer_new_allocated(r->context, slot->dtype, slot->count, error);
    if (!r->buffers[i]) return false;
  }
  int64_t words = reported_words(executable) + executable->scratch_words +
                  (executable->has_log ? MAX_LOGGED * LOG_WORDS : 0);
  r->control = buffer_new_allocated(r->context, DTYPE_U64, words, error);
  return r->control != NULL;
}

static DeviceKernel *find_kernel(const Running *r, Error *error) {
  uint64_t words[] = {r->executable->id, (uintptr_t)find_kernel};
  KernelKey key = {words, COUNT_OF(words)};
  DeviceKernel *kernel = kernel_cache_find(r->context, key);
  if (kernel) return kernel;
  KernelSource source = kernel_source_of(r->executable->source);
  source.entry = r->executable->entry;
  profile_label(r->context->runtime, r->executable->where, 0);
  kernel = kernel_cache_load(r->context, key, &source, error);
  profile_label(r->context->runtime, NULL, 0);
  return kernel;
}

static Launch gather_arguments(const Running *r) {
  const Call *call = r->call;
  const Program *program = call->program;
  DeviceMemory **memory = r->memory;
  int64_t *word = r->words;
  *memory++ = r->control->block.memory;
  for (uint32_t i = 0; i < r->buffer_count; i++) *memory++ = r->buffers[i]->block.memory;
  for (uint32_t i = 0; i < program->arrays.count; i++)
    *memory++ = array_buffer(call->arrays[i])->block.memory;
  for (uint32_t i = 0; i < program->params.count; i++)
    *word++ = parameter_word(program->params.items[i], call->params[i]);
  for (uint32_t i = 0; i < r->input_count; i++)
    *word++ = call->inputs[i]->offset * dtypes[call->inputs[i]->dtype].size;
  word[EXTRA_WATCH] = r->context->device->watch.address;
  word[EXTRA_WORKERS] = (intptr_t)workers_run_watched;
  Team team = r->executable->team;
  return (Launch){{team.blocks, 1, 1},
                  {team.threads, 1, 1},
                  r->memory,
                  (int)(memory - r->memory),
                  r->words,
                  (word + EXTRA_WORDS - r->words) * sizeof *word,
                  .polls = r->executable->has_loops && r->context->device->target.can_stop,
                  .is_cooperative =
                      team.blocks > 1 && !team.is_cluster && r->executable->has_barriers,
                  .is_cluster = team.is_cluster};
}

static bool launch(const Running *r, DeviceKernel *kernel, Error *error) {
  static const uint64_t CLEAR[CONTROL_WORDS] = {[CONTROL_FAILURE] = NO_FAULT};
  const Executable *executable = r->executable;
  Device *device = r->context->device;
  const DeviceFunctions *functions = device->functions;
  if (executable->has_loops && !device->watch.address && functions->prepare_watch &&
      !functions->prepare_watch(device, error))
    return false;
  Launch arguments = gather_arguments(r);
  if ((executable->can_fail || arguments.is_cooperative) &&
      !functions->upload(device, r->control->block.memory, 0, CLEAR, sizeof CLEAR, error))
    return false;
  profile_label(r->context->runtime, executable->where, executable->bytes);
  if (!functions->launch(device, kernel, &arguments, error)) return false;
  runtime_count_launch(r->context->runtime, executable->team.blocks == 1  ? "program"
                                            : executable->team.is_cluster ? "program cluster"
                                                                          : "program grid");
  return true;
}

static bool undo_writes(const Running *r, Error *error) {
  Device *device = r->context->device;
  for (uint32_t i = 0; i < r->input_count; i++) {
    const Buffer *saved = r->saved[i];
    size_t size = dtypes[r->call->inputs[i]->dtype].size;
    if (saved && !device->functions->copy(device, r->buffers[i]->block.memory,
                                          array_span(r->call->inputs[i]).first * size,
                                          saved->block.memory, 0, saved->count * size, error))
      return false;
  }
  return true;
}

static void note_failure(const Running *r, Run *run) {
  int64_t failure = r->reported[CONTROL_FAILURE].i, code = failure & ((1 << FAILURE_BITS) - 1);
  decline(run, code == FAILED_ELEMENT ? "an element has failed"
               : code == FAILED_POLL  ? "it was stopped, or ran for too long"
                                      : r->call->program->failures.items[code - FAILED_CHECKS]);
  run->ending = RUN_FAILED;
  run->trips = failure >> FAILURE_BITS;
}

static void read_outputs(const Running *r, Scalar *outputs) {
  const Executable *executable = r->executable;
  Scalar *reported = r->reported + CONTROL_WORDS, *bases = reported + executable->outputs.count;
  for (uint32_t i = 0; !executable->must_wait && i < r->buffer_count; i++)
    bases[i].i = (int64_t)(i + 1) << PRETENDED_ADDRESS_BITS;
  for (uint32_t i = 0; i < executable->outputs.count; i++) {
    const Output *output = &executable->outputs.items[i];
    outputs[i] = output->kind == OUTPUT_DEVICE  ? reported[i]
                 : output->kind == OUTPUT_PARAM ? r->call->params[output->number]
                                                : output->value;
    if (output->kind != OUTPUT_ADDRESS) continue;
    outputs[i].i += bases[output->number].i;
    if (output->number < r->input_count)
      outputs[i].i += r->words[r->call->program->params.count + output->number];
  }
}

/* Returns the number of the buffer that holds an address, or buffer_count. */
static uint32_t find_buffer(const Running *r, DType dtype, int64_t address, int64_t *offset) {
  const Scalar *bases = r->reported + CONTROL_WORDS + r->executable->outputs.count;
  uint32_t i = 0;
  for (; i < r->buffer_count; i++) {
    if ((i < r->input_count && !r->executable->inputs.items[i].is_used) ||
        r->buffers[i]->dtype != dtype || address < bases[i].i)
      continue;
    *offset = (address - bases[i].i) / dtypes[dtype].size;
    if (*offset < r->buffers[i]->count) break;
  }
  return i;
}

/* An array that belongs to a path not taken has a meaningless address, and stays blank. The first
 * array in a slot takes the run's reference to it. */
static bool adopt_array(Running *r, uint32_t number, const Scalar *outputs, Array *const *blanks,
                        Error *error) {
  const MadeArray *made = &r->executable->arrays.items[number];
  Array view = made->layout, *blank = blanks[number];
  for (int axis = 0; axis < view.shape.ndim; axis++)
    view.shape.extent[axis] = outputs[made->extents[axis]].i;
  uint32_t found = find_buffer(r, view.dtype, outputs[made->address].i, &view.offset);
  if (shape_size(&view.shape) == 0) {
    if (!array_create(blank, r->context, view.dtype, &view.shape, NULL, error)) return false;
    blank->readonly = view.readonly;
    return true;
  }
  if (found == r->buffer_count) return true;
  const Array *owner = found < r->input_count ? r->call->inputs[found] : NULL;
  if (owner) view.readonly |= owner->readonly;
  for (uint32_t i = 0; !owner && i < number; i++)
    if (blanks[i]->storage && array_buffer(blanks[i]) == r->buffers[found]) owner = blanks[i];
  if (owner) {
    array_share(blank, owner);
  } else {
    r->buffers[found]->references++;
    if (!array_adopt(blank, r->buffers[found], &view.shape, error)) return false;
  }
  view.storage = blank->storage;
  view.device = blank->device;
  *blank = view;
  return true;
}

static bool read_log(const Running *r, Run *run, Error *error) {
  const Executable *executable = r->executable;
  Device *device = r->context->device;
  run->logged = executable->has_log ? r->reported[CONTROL_LOGGED].i : 0;
  if (run->logged == 0) return true;
  size_t size = run->logged * LOG_WORDS * sizeof(Scalar);
  if (!(*run->log = malloc(size))) return error_no_memory(error);
  return device->functions->download(
      device, *run->log, r->control->block.memory,
      (reported_words(executable) + executable->scratch_words) * sizeof(Scalar), size, error);
}

static bool transact(Running *r, Array *const *blanks, Run *run, Error *error) {
  static const char NO_MEMORY[] = "there is too little memory";
  if (!prepare_inputs(r, run, error)) return error->out_of_memory && decline(run, NO_MEMORY);
  if (run->ending != RUN_DONE) return true;
  if (!allocate(r, error)) return error->out_of_memory && decline(run, NO_MEMORY);
  DeviceKernel *kernel = find_kernel(r, error);
  if (!kernel) return decline(run, error->message);
  Device *device = r->context->device;
  if (device->functions->block_limit &&
      device->functions->block_limit(kernel) < r->executable->team.threads)
    return decline(run, "its kernel needs too many registers");
  if (!launch(r, kernel, error)) return decline(run, error->message);
  if (r->executable->must_wait &&
      !device->functions->download(device, r->reported, r->control->block.memory, 0,
                                   reported_words(r->executable) * sizeof(Scalar), error))
    return error->out_of_memory = false; /* the kernel has run, so it must not be tried again */
  if (r->executable->can_fail && (uint64_t)r->reported[CONTROL_FAILURE].i != NO_FAULT) {
    note_failure(r, run);
    return undo_writes(r, error) || (error->out_of_memory = false);
  }
  read_outputs(r, run->outputs);
  bool ok = read_log(r, run, error);
  for (uint32_t i = 0; ok && i < r->executable->arrays.count; i++)
    ok = adopt_array(r, i, run->outputs, blanks, error);
  error->out_of_memory = false; /* the writes have been made, so it must not be tried again */
  return ok;
}

bool executable_run(const Executable *executable, const Call *call, Array *const *blanks, Run *run,
                    Error *error) {
  uint32_t inputs = executable->inputs.count, buffers = inputs + executable->slots.count;
  uint32_t arguments = 1 + buffers + call->program->arrays.count;
  uint32_t words = call->program->params.count + inputs + EXTRA_WORDS;
  int64_t *space = calloc(buffers + inputs + arguments + words + reported_words(executable), 8);
  if (!space) return error_no_memory(error);
  Running r = {executable, call, runtime_context_of(executable->runtime, executable->device),
               inputs, .buffer_count = buffers};
  r.buffers = (Buffer **)space;
  r.saved = r.buffers + buffers;
  r.memory = (DeviceMemory **)(r.saved + inputs);
  r.words = (int64_t *)(r.memory + arguments);
  r.reported = (Scalar *)(r.words + words);
  run->ending = RUN_DONE;
  memcpy(r.words + words - GENERATOR_WORDS, run->generator, sizeof run->generator);
  bool ok = transact(&r, blanks, run, error);
  for (uint32_t i = inputs; i < buffers + inputs; i++) buffer_release(r.buffers[i]);
  buffer_release(r.control);
  free(space);
  if (r.context->orphans) detach_orphans(r.context);
  return ok;
}
