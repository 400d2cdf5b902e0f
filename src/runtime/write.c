#include "runtime/write.h"

#include "runtime/map.h"
#include "runtime/outcome.h"
#include "runtime/sharing.h"

#include <stdlib.h>

/* A write to a large buffer with a few small readers computes them, instead of copying it. */
enum { LARGE_BUFFER_BYTES = 1 << 20, FEW_READERS = 64, SMALL_READERS_SHARE = 4 };

enum { FEW_TARGETS = 8 };

static bool has_only_small_readers(const Buffer *buffer) {
  if (buffer->block.size < LARGE_BUFFER_BYTES) return false;
  int64_t elements = 0, count = 0;
  for (const Operand *reader = buffer->readers; reader; reader = reader->next) {
    const Node *node = reader->node;
    elements += shape_size(node->fold ? &node->fold->shape : &node->shape);
    if (++count > FEW_READERS || elements > buffer->count / SMALL_READERS_SHARE ||
        node->estimate.can_fail || node->estimate.loops)
      return false;
  }
  return true;
}

bool array_make_exclusive(const Array *array, Error *error) {
  Buffer *buffer = array_buffer(array);
  if (!buffer_evaluate(buffer, error)) return false;
  if (!buffer->readers) return true;
  if (buffer->pinned || has_only_small_readers(buffer)) {
    while (buffer->readers)
      if (!node_evaluate(buffer->readers->node, error)) return false;
    return true;
  }
  Buffer *clone = buffer_clone(buffer, (Span){0, buffer->count}, error);
  if (!clone) return false;
  array->storage->buffer = clone;
  buffer_release(buffer);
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
  Destination *destinations; /* each holds its buffer */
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

/* A write of everything needs none of the old contents, so it can leave them to their readers. */
static bool takes_new_buffer(const Write *write, uint32_t index) {
  const Array *target = write->targets[index];
  const Buffer *buffer = array_buffer(target);
  const Program *program = write->call->program;
  if (!covers_buffer(target) || buffer->pinned) return false;
  for (uint32_t other = 0; other < write->count; other++)
    if (other != index && write->targets[other]->storage == target->storage) return false;
  if (buffer->producer || buffer->readers) return true;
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

static bool choose_destinations(Write *write, Error *error) {
  const Program *program = write->call->program;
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

/* Operands that the write would overtake are read from copies. */
static bool remove_hazards(const Write *write, Node *node, Error *error) {
  for (uint32_t operand = 0; operand < node->operand_count; operand++) {
    for (uint32_t i = 0; i < write->count; i++) {
      Buffer *buffer = node->operands[operand].buffer;
      const Buffer *written = write->destinations[i].buffer;
      if ((buffer != written && !buffers_alias(buffer, written)) ||
          !is_hazard(write, operand, write->targets[i]))
        continue;
      Span span = array_span(operand_of(write->call, operand));
      Buffer *clone = buffer_clone(buffer, span, error);
      if (!clone) return false;
      node_replace_operand(node, operand, clone);
      node->operands[operand].access.offset -= span.first;
    }
  }
  return true;
}

/* An array that was written whole no longer depends on whatever failed before. */
static void install_destinations(const Write *write, bool inherits) {
  for (uint32_t i = 0; i < write->count; i++) {
    Storage *storage = write->targets[i]->storage;
    Buffer *buffer = write->destinations[i].buffer;
    write->destinations[i].buffer = storage->buffer;
    storage->buffer = buffer;
    if (inherits || !buffer->outcome || !covers_buffer(write->targets[i])) continue;
    outcome_release(buffer->outcome);
    buffer->outcome = NULL;
  }
}

static bool perform(Write *write, bool inherits, Error *error) {
  if (!choose_destinations(write, error)) return false;
  Node *node = node_new(write->context, write->call, &write->space, error);
  if (!node) return false;
  bool stored = false;
  bool ok = remove_hazards(write, node, error) &&
            node_store(node, write->destinations, inherits, &stored, error);
  node_release(node);
  if (stored) install_destinations(write, inherits);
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
  return ok;
}
