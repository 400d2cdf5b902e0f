/* Chooses the buffers that a write stores into, removes its hazards, and updates their outcomes. */
#include "ops/map/write.h"

#include "ops/map/map.h"
#include "runtime/graph/detach.h"
#include "runtime/launch/outcome.h"

#include <stdlib.h>

enum { FEW_TARGETS = 8 };

bool array_make_exclusive(const Array *array, Error *error) {
  Buffer *buffer = array_buffer(array);
  array->storage->writes++;
  if (!buffer_evaluate(buffer, error)) return false;
  if (!buffer->borrowers && (!buffer->readers || buffer->pinned || readers_are_small(buffer)))
    return detach_readers(buffer, error);
  Buffer *clone = buffer_clone(buffer, (Span){0, buffer->count}, error);
  if (!clone) return false;
  array->storage->buffer = clone;
  buffer_abandon(buffer);
  return true;
}

static bool check_writable(const Array *array, Error *error) {
  return array_check_live(array, error) &&
         (!array->readonly || error_set(error, "the array is read-only: write to a :copy() of it"));
}

bool array_prepare_write(const Array *array, Error *error) {
  return check_writable(array, error) && array_make_exclusive(array, error);
}

typedef struct {
  const Call *call;
  Context *context;
  Shape space;
  Array *const *targets;
  uint32_t count;
  Destination *destinations; /* each holds a reference to its buffer */
} Write;

static const Array *operand_of(const Call *call, uint32_t index) {
  uint32_t inputs = call->program->inputs.count;
  return index < inputs ? call->inputs[index] : call->arrays[index - inputs];
}

/* Whether some element might be read after another element's result has replaced it. */
static bool is_hazard(const Write *write, uint32_t operand, const Array *target) {
  const Array *source = operand_of(write->call, operand);
  if (source->storage != target->storage)
    return buffers_alias(array_buffer(source), array_buffer(target));
  if (!array_may_overlap(source, target)) return false;
  if (operand >= write->call->program->inputs.count) return true;
  Access reads, writes;
  access_of_array(&reads, source, &write->space);
  access_of_array(&writes, target, &write->space);
  return !access_equal(&reads, &writes, &write->space);
}

static bool covers_buffer(const Array *array) {
  return shape_size(&array->shape) == array_buffer(array)->count;
}

/* A write that covers the whole buffer needs none of the old contents. So it can take a new buffer,
 * and leave the old one to its readers, with no copy. */
static bool takes_new_buffer(const Write *write, uint32_t index) {
  const Array *target = write->targets[index];
  const Buffer *buffer = array_buffer(target);
  const Program *program = write->call->program;
  if (!covers_buffer(target) || buffer->pinned) return false;
  for (uint32_t other = 0; other < write->count; other++)
    if (other != index && write->targets[other]->storage == target->storage) return false;
  if (buffer->producer || buffer->readers || buffer->borrowers) return true;
  for (uint32_t i = 0; i < program->inputs.count + program->arrays.count; i++)
    if (is_hazard(write, i, target)) return true;
  return false;
}

static bool check_target(const Write *write, const Array *target, Error *error) {
  if (!array_check_on(target, write->context->device, error) || !check_writable(target, error))
    return false;
  return shape_equal(&target->shape, &write->space) ||
         error_set(error, "shape %s does not broadcast to %s", shape_text(&write->space).text,
                   shape_text(&target->shape).text);
}

/* Whether an operand, rather than a target, gets the write's outcome. An apply that only checks its
 * elements has no outputs, since it leaves them unchanged, so its inputs get the outcome. */
static bool is_written_operand(const Program *program, uint32_t operand) {
  if (operand >= program->inputs.count)
    return program->arrays.items[operand - program->inputs.count].written;
  VEC_EACH (array, program->arrays) {
    if (array->written) return false;
  }
  return program->outputs.count == 0;
}

static bool choose_destinations(Write *write, Error *error) {
  const Program *program = write->call->program;
  for (uint32_t i = 0; write->count == 0 && i < program->inputs.count; i++)
    if (is_written_operand(program, i) &&
        !buffer_evaluate(array_buffer(write->call->inputs[i]), error))
      return false;
  for (uint32_t i = 0; i < program->arrays.count; i++)
    if (program->arrays.items[i].written && !array_prepare_write(write->call->arrays[i], error))
      return false;
  for (uint32_t i = 0; i < write->count; i++) {
    const Array *target = write->targets[i];
    Buffer *buffer = NULL;
    if (takes_new_buffer(write, i)) {
      buffer =
          buffer_new_allocated(write->context, target->dtype, array_buffer(target)->count, error);
    } else if (array_make_exclusive(target, error)) {
      buffer = array_buffer(target);
      buffer->references++;
    }
    if (!buffer) return false;
    write->destinations[i] = (Destination){buffer, target};
  }
  return true;
}

/* An operand that the write could overwrite before reading it is replaced by a copy. */
static bool remove_hazards(const Write *write, Node *node, Error *error) {
  for (uint32_t operand = 0; operand < node->operand_count; operand++) {
    for (uint32_t i = 0; i < write->count; i++) {
      Buffer *buffer = node->operands[operand].buffer;
      const Buffer *written = write->destinations[i].buffer;
      if ((buffer != written && !buffers_alias(buffer, written)) ||
          !is_hazard(write, operand, write->targets[i]))
        continue;
      if (!operand_read_copy(&node->operands[operand], error)) return false;
    }
  }
  return true;
}

static void set_outcome(Buffer *buffer, Outcome *outcome) {
  Outcome *old = buffer->outcome;
  buffer->outcome = outcome_retain(outcome);
  outcome_release(old);
}

/* Returns an array's outcome after a write. A failed array stays failed until one write has
 * replaced all its placeholder values. */
static Outcome *outcome_after(Outcome *old, bool is_whole, Outcome *written) {
  if (!written) return is_whole && outcome_may_be_fatal(old) ? NULL : old;
  if (!outcome_is_fatal(old)) return written;
  Error ignored; /* the write has been done, so it must not be tried again */
  return is_whole && outcome_wait(written, &ignored) && outcome_has_succeeded(written) ? written
                                                                                       : old;
}

static void install_destinations(const Write *write, Stored result, bool inherits) {
  for (uint32_t i = 0; i < write->count; i++) {
    const Array *target = write->targets[i];
    Buffer *old = array_buffer(target);
    Buffer *buffer = result.stored ? write->destinations[i].buffer : old;
    bool is_whole = result.stored && !inherits && covers_buffer(target);
    set_outcome(buffer, outcome_after(old->outcome, is_whole, result.outcome));
    if (buffer == old) continue;
    buffer->references++;
    target->storage->buffer = buffer;
    target->storage->writes++;
    buffer_abandon(old);
  }
  const Program *program = write->call->program;
  for (uint32_t i = 0; result.outcome && i < program->inputs.count + program->arrays.count; i++) {
    Buffer *buffer = array_buffer(operand_of(write->call, i));
    if (is_written_operand(program, i))
      set_outcome(buffer, outcome_after(buffer->outcome, false, result.outcome));
  }
}

/* If nothing was stored, each target keeps its buffer, which must be computed before it can take
 * the write's outcome. */
static bool evaluate_targets(const Write *write, Error *error) {
  for (uint32_t i = 0; i < write->count; i++) {
    Buffer *buffer = array_buffer(write->targets[i]);
    if (!buffer_evaluate(buffer, error) || !outcome_wait(buffer->outcome, error)) return false;
  }
  return true;
}

static bool perform(Write *write, bool inherits, Error *error) {
  if (!choose_destinations(write, error)) return false;
  Stored result = {0};
  Call call = *write->call;
  call.op = &array_ops[OP_WRITE];
  call.settings = &(Store){write->destinations, inherits, &result};
  call.settings_size = sizeof(Store);
  Node *node = node_new(write->context, &call, &write->space, error);
  if (!node) return false;
  bool ok = remove_hazards(write, node, error) && node_evaluate(node, error) &&
            (result.stored || evaluate_targets(write, error));
  node_release(node);
  if (ok) install_destinations(write, result, inherits);
  outcome_release(result.outcome);
  return ok;
}

bool call_write(Runtime *runtime, const Call *call, Array *const *targets, bool inherits,
                Error *error) {
  Call placed = *call;
  Write write = {.call = &placed, .targets = targets, .count = call->program->outputs.count};
  if (write.count > 0) placed.device = targets[0]->device;
  if (write.count > 0 && !placed.shape) placed.shape = &targets[0]->shape;
  if (!call_resolve(runtime, &placed, &write.context, &write.space, error)) return false;
  for (uint32_t i = 0; i < write.count; i++)
    if (!check_target(&write, targets[i], error)) return false;
  if (shape_size(&write.space) == 0) return true;
  Destination few[FEW_TARGETS] = {0};
  write.destinations = write.count <= FEW_TARGETS ? few : calloc(write.count, sizeof(Destination));
  if (!write.destinations) return error_no_memory(error);
  bool ok = perform(&write, inherits, error);
  for (uint32_t i = 0; i < write.count; i++) buffer_release(write.destinations[i].buffer);
  if (write.destinations != few) free(write.destinations);
  if (write.context->orphans) detach_orphans(write.context);
  return ok;
}
