/* Creates, links and releases buffers and nodes. */
#include "runtime/graph/graph.h"

#include "runtime/memory/usage.h"

#include <stdlib.h>

static void orphan_list(Buffer *buffer) {
  if (buffer->orphan_link || buffer->count * dtypes[buffer->dtype].size < LEAST_ORPHAN_BYTES)
    return;
  Buffer **head = &buffer->context->orphans;
  buffer->orphan_link = head;
  buffer->next_orphan = *head;
  if (*head) (*head)->orphan_link = &buffer->next_orphan;
  *head = buffer;
}

void orphan_unlist(Buffer *buffer) {
  if (!buffer->orphan_link) return;
  *buffer->orphan_link = buffer->next_orphan;
  if (buffer->next_orphan) buffer->next_orphan->orphan_link = buffer->orphan_link;
  buffer->orphan_link = NULL;
}

Buffer *buffer_new(Context *context, DType dtype, int64_t count, Error *error) {
  Buffer *buffer = malloc(sizeof *buffer);
  if (!buffer) return error_no_memory(error), NULL;
  *buffer = (Buffer){.references = 1, .context = context, .dtype = dtype, .count = count};
  context->runtime->references++;
  runtime_count_buffer(context->runtime, true);
  return buffer;
}

bool buffer_allocate(Buffer *buffer, Error *error) {
  if (buffer->block.memory || buffer->count == 0) return true;
  PoolBlock block;
  size_t bytes = (size_t)buffer->count * dtypes[buffer->dtype].size;
  if (!pool_take(buffer->context->pool, bytes, &block, error)) return false;
  buffer->block = block;
  runtime_count_bytes(buffer->context, block.size, true);
  return true;
}

Buffer *buffer_new_allocated(Context *context, DType dtype, int64_t count, Error *error) {
  Buffer *buffer = buffer_new(context, dtype, count, error);
  if (!buffer || buffer_allocate(buffer, error)) return buffer;
  buffer_release(buffer);
  return NULL;
}

void buffer_release(Buffer *buffer) {
  if (!buffer || --buffer->references > 0) return;
  Context *context = buffer->context;
  if (buffer->orphan_link) orphan_unlist(buffer);
  if (buffer->producer) node_forget_output(buffer->producer, buffer->output);
  outcome_release(buffer->outcome);
  if (buffer->give_back) {
    buffer->give_back(buffer->owner);
  } else if (buffer->block.memory) {
    pool_give(context->pool, buffer->block);
    runtime_count_bytes(context, buffer->block.size, false);
  }
  free(buffer);
  runtime_count_buffer(context->runtime, false);
  runtime_release(context->runtime);
}

void buffer_abandon(Buffer *buffer) {
  buffer->is_orphan = buffer->borrowers == 0;
  if (buffer->borrowers > 0) buffer->borrowers--;
  if (buffer->is_orphan && buffer->readers) orphan_list(buffer);
  buffer_release(buffer);
}

Buffer *buffer_clone(const Buffer *buffer, Span span, Error *error) {
  Device *device = buffer->context->device;
  size_t size = dtypes[buffer->dtype].size;
  Buffer *clone =
      buffer_new_allocated(buffer->context, buffer->dtype, span.end - span.first, error);
  if (!clone) return NULL;
  clone->outcome = outcome_retain(buffer->outcome);
  if (clone->count == 0 ||
      device->functions->copy(device, clone->block.memory, 0, buffer->block.memory,
                              (size_t)span.first * size, (size_t)clone->count * size, error))
    return clone;
  buffer_release(clone);
  return NULL;
}

bool buffers_alias(const Buffer *a, const Buffer *b) {
  uintptr_t from_a = (uintptr_t)a->block.memory, from_b = (uintptr_t)b->block.memory;
  return a->pinned && b->pinned && a != b && from_a < from_b + b->block.size &&
         from_b < from_a + a->block.size;
}

void operand_link(Operand *operand, Buffer *buffer) {
  operand->buffer = buffer;
  operand->link = &buffer->readers;
  operand->next = buffer->readers;
  if (operand->next) operand->next->link = &operand->next;
  buffer->readers = operand;
}

/* Losing a small reader does not put an orphan back on the list. It rarely makes the orphan worth
 * freeing, and examining all the other readers each time would be slow. */
static bool is_small_reader(const Operand *reader) {
  return reader->node->op->is_elementwise && reader->node->program->outputs.count > 0 &&
         shape_size(&reader->node->shape) <= reader->buffer->count / ORPHAN_SHARE;
}

static void unlink_operand(Operand *operand) {
  *operand->link = operand->next;
  if (operand->next) operand->next->link = operand->link;
  if (operand->buffer->is_orphan && operand->buffer->readers && !is_small_reader(operand))
    orphan_list(operand->buffer);
  buffer_release(operand->buffer);
}

void node_release(Node *node) {
  if (--node->references > 0) return;
  if (node->op->release) node->op->release(node);
  for (uint32_t i = 0; i < node->operand_count; i++) unlink_operand(&node->operands[i]);
  program_release(node->program);
  free(node);
}

static bool is_capture(const Operand *operand) {
  return operand >= operand->node->operands + operand->node->program->inputs.count;
}

Span operand_span(const Operand *operand) {
  return is_capture(operand) ? operand->capture.span
                             : access_span(&operand->access, &operand->node->shape);
}

bool operand_read_copy(Operand *operand, Error *error) {
  Span span = operand_span(operand);
  Buffer *copy = buffer_clone(operand->buffer, span, error);
  if (!copy) return false;
  unlink_operand(operand);
  operand_link(operand, copy);
  operand->access.offset -= span.first;
  if (is_capture(operand)) operand->capture.span = (Span){0, copy->count};
  return true;
}

Buffer *node_add_output(Node *node, uint32_t index, Error *error) {
  ResultType type = node_result_type(node, index);
  Buffer *buffer = buffer_new(node->context, type.dtype, shape_size(type.shape), error);
  if (!buffer) return NULL;
  buffer->producer = node;
  buffer->output = index;
  node->references++;
  return node->outputs[index] = buffer;
}

void node_forget_output(Node *node, uint32_t index) {
  node->outputs[index] = NULL;
  node_release(node);
}

void node_complete(Node *node, Outcome *outcome) {
  node->references++;
  for (uint32_t i = 0; i < node->program->outputs.count; i++) {
    Buffer *buffer = node->outputs[i];
    if (!buffer) continue;
    buffer->producer = NULL;
    buffer->outcome = outcome_retain(outcome);
    node->outputs[i] = NULL;
    node->references--;
  }
  node_release(node);
}

bool buffer_evaluate_early(Buffer *buffer, Error *error) {
  Context *context = buffer->context;
  bool was_early = context->computes_early;
  context->computes_early = true;
  bool ok = buffer_evaluate(buffer, error);
  context->computes_early = was_early;
  return ok;
}
