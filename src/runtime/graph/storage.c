/* Attaches arrays to buffers, and releases them. */
#include "runtime/graph/storage.h"

#include "runtime/graph/detach.h"

#include <stdlib.h>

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

bool array_can_lend(const Array *array) {
  const Buffer *buffer = array_buffer(array);
  return !buffer->producer && !buffer->pinned && array_is_contiguous(array) &&
         shape_size(&array->shape) == buffer->count;
}

bool array_borrow(Array *blank, const Array *array, Error *error) {
  Buffer *buffer = array_buffer(array);
  buffer->references++;
  if (!array_adopt(blank, buffer, &array->shape, error)) return false;
  buffer->borrowers++;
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
  runtime->references++; /* releasing the last buffer could otherwise free the context */
  buffer_abandon(storage->buffer);
  free(storage->part);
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
