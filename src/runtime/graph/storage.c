#include "runtime/graph/storage.h"

#include "runtime/graph/detach.h"
#include "runtime/launch/outcome.h"

#include <stdlib.h>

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
  buffer->is_orphan = true;
  if (buffer->readers) orphan_list(buffer);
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

bool array_adopt(Array *array, Buffer *buffer, const Shape *shape, Error *error) {
  Storage *storage = malloc(sizeof *storage);
  if (!storage) {
    buffer_release(buffer);
    return error_no_memory(error);
  }
  *storage = (Storage){.references = 1, .buffer = buffer};
  array->dtype = buffer->dtype;
  array->readonly = false;
  array->shape = *shape;
  array->offset = 0;
  array->storage = storage;
  array->device = buffer->context->device;
  shape_row_major_strides(shape, array->strides);
  return true;
}

void array_share(Array *blank, const Array *array) {
  *blank = *array;
  array->storage->references++;
}

void array_release(Array *array) {
  Storage *storage = array->storage;
  array->storage = NULL;
  if (!storage || --storage->references > 0) return;
  Context *context = storage->buffer->context;
  Runtime *runtime = context->runtime;
  runtime->references++; /* the last buffer may otherwise take the context with it */
  buffer_abandon(storage->buffer);
  free(storage);
  if (context->orphans) detach_orphans(context);
  runtime_release(runtime);
}

bool array_check_live(const Array *array, Error *error) {
  return array->storage || error_set(error, "the array has been freed");
}

bool array_check_on(const Array *array, const Device *device, Error *error) {
  if (!array_check_live(array, error)) return false;
  return array->device == device ||
         error_set(error, "the operands are on two devices, %s and %s: move one with :to()",
                   device->about.name, array->device->about.name);
}
