/* Uploads, downloads and copies arrays. */
#include "ops/transfer/transfer.h"

#include "device/sharing.h"
#include "ops/map/map.h"
#include "ops/map/operators.h"
#include "ops/map/write.h"
#include "runtime/launch/outcome.h"

#include <stdlib.h>
#include <string.h>

/* A strided view that spans no more than this is gathered on the host, which needs no kernel. */
enum { HOST_GATHER_BYTES = 1 << 20 };

static size_t bytes_of(const Array *array, int64_t count) {
  return (size_t)count * dtypes[array->dtype].size;
}

bool array_upload(const Array *array, const void *bytes, Error *error) {
  if (!array_prepare_write(array, error)) return false;
  int64_t count = shape_size(&array->shape);
  return count == 0 || array->device->functions->upload(
                           array->device, array_buffer(array)->block.memory,
                           bytes_of(array, array->offset), bytes, bytes_of(array, count), error);
}

bool array_create(Array *blank, Context *context, DType dtype, const Shape *shape,
                  const void *bytes, Error *error) {
  Buffer *buffer = buffer_new_allocated(context, dtype, shape_size(shape), error);
  if (!buffer || !array_adopt(blank, buffer, shape, error)) return false;
  if (!bytes || array_upload(blank, bytes, error)) return true;
  array_release(blank);
  return false;
}

static bool array_copy(Array *blank, const Array *array, Error *error) {
  if (!array_check_live(array, error)) return false;
  Buffer *buffer = array_buffer(array);
  if (!buffer->producer && array_is_contiguous(array)) {
    Buffer *clone = buffer_clone(buffer, array_span(array), error);
    return clone && array_adopt(blank, clone, &array->shape, error);
  }
  Runtime *runtime = buffer->context->runtime;
  OperatorCall copy;
  return operator_call_cast(&copy, runtime, &(Argument){.array = array}, array->dtype, error) &&
         call_run(runtime, &copy.call, &blank, true, error);
}

static bool download_span(const Array *array, Span span, void *bytes, Error *error) {
  return span.end == span.first ||
         array->device->functions->download(array->device, bytes, array_buffer(array)->block.memory,
                                            bytes_of(array, span.first),
                                            bytes_of(array, span.end - span.first), error);
}

static char *gather(char *to, const char *from, const Array *array, int axis) {
  size_t size = dtypes[array->dtype].size;
  if (axis == array->shape.ndim) return (char *)memcpy(to, from, size) + size;
  for (int64_t i = 0; i < array->shape.extent[axis]; i++)
    to = gather(to, from + i * array->strides[axis] * (int64_t)size, array, axis + 1);
  return to;
}

static bool download_and_gather(const Array *array, Span span, void *bytes, Error *error) {
  char *spanned = malloc(bytes_of(array, span.end - span.first));
  if (!spanned) return error_no_memory(error);
  bool ok = download_span(array, span, spanned, error);
  if (ok) gather(bytes, spanned + bytes_of(array, array->offset - span.first), array, 0);
  free(spanned);
  return ok;
}

bool array_settle(const Array *array, Error *error) {
  return array_check_live(array, error) && buffer_evaluate(array_buffer(array), error) &&
         outcome_check(array_buffer(array)->outcome, error);
}

bool array_download(const Array *array, void *bytes, Error *error) {
  if (!array_settle(array, error)) return false;
  Span span = array_span(array);
  if (span.end == span.first || array_is_contiguous(array))
    return download_span(array, span, bytes, error);
  if (bytes_of(array, span.end - span.first) <= HOST_GATHER_BYTES)
    return download_and_gather(array, span, bytes, error);
  Array copy = {0};
  bool ok = array_copy(&copy, array, error) && array_download(&copy, bytes, error);
  array_release(&copy);
  return ok;
}

static bool is_host_memory(const Device *device) {
  return device->sharing && device->sharing->is_host_memory;
}

static bool upload_from(Array *blank, const Array *array, Context *context, Error *error) {
  if (!array_settle(array, error)) return false;
  const Buffer *source = array_buffer(array);
  const char *bytes = (const char *)source->block.memory + bytes_of(array, array->offset);
  /* Shared memory may be page-locked, and the driver then reads it after the upload has
   * returned. */
  return array_create(blank, context, array->dtype, &array->shape, bytes, error) &&
         (!source->pinned || context->device->functions->synchronize(context->device, error));
}

static bool download_into(Array *blank, const Array *array, Context *context, Error *error) {
  return array_create(blank, context, array->dtype, &array->shape, NULL, error) &&
         array_download(array, array_buffer(blank)->block.memory, error);
}

static bool copy_through_host(Array *blank, const Array *array, Context *context, Error *error) {
  void *bytes = malloc(bytes_of(array, shape_size(&array->shape)) + 1);
  if (!bytes) return error_no_memory(error);
  bool ok = array_download(array, bytes, error) &&
            array_create(blank, context, array->dtype, &array->shape, bytes, error);
  free(bytes);
  return ok;
}

bool array_copy_to(Array *blank, const Array *array, Context *context, Error *error) {
  if (context->device == array->device) return array_copy(blank, array, error);
  bool ok;
  if (is_host_memory(context->device))
    ok = download_into(blank, array, context, error);
  else if (is_host_memory(array->device) && array_is_contiguous(array) &&
           shape_size(&array->shape) > 0)
    ok = upload_from(blank, array, context, error);
  else
    ok = copy_through_host(blank, array, context, error);
  if (!ok) array_release(blank);
  return ok;
}
