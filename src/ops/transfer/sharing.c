/* Validates foreign memory, and counts the references to shared memory. */
#include "ops/transfer/sharing.h"

#include "ops/map/write.h"
#include "ops/transfer/transfer.h"
#include "runtime/memory/usage.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

struct Share {
  atomic_size_t references; /* one for the buffer, and one for each share_take */
  Context *context;         /* valid only while the buffer lives */
  PoolBlock block;
  const DeviceSharing *sharing;
  int number;
  bool is_foreign;
  void (*release)(void *owner);
  void *owner;
};

static const DeviceSharing *sharing_of(const Device *device, Error *error) {
  if (!device->sharing)
    error_set(error,
              "the memory of %s cannot be shared: use an array on another device, as from "
              "x:to(\"cpu\")",
              device->about.name);
  return device->sharing;
}

void share_release(Share *share) {
  if (atomic_fetch_sub(&share->references, 1) > 1) return;
  if (share->release) share->release(share->owner);
  if (!share->is_foreign && share->block.memory)
    share->sharing->free(share->number, share->block.memory);
  free(share);
}

/* The owner may reuse foreign memory at once, so this first waits for our kernels. */
static void return_foreign(void *owner) {
  Share *share = owner;
  Device *device = share->context->device;
  Error ignored;
  device->functions->synchronize(device, &ignored);
  if (share->release) runtime_count_bytes(share->context, share->block.size, false);
  share_release(share);
}

/* If no one else holds the memory, it goes back to the pool, once their streams have finished with
 * it. */
static void return_own(void *owner) {
  Share *share = owner;
  runtime_count_bytes(share->context, share->block.size, false);
  if (share->block.memory && atomic_load(&share->references) == 1) {
    Error ignored;
    device_await_idle(share->context->device, &ignored);
    if (share->sharing->wait_for_all) share->sharing->wait_for_all(share->number);
    pool_give(share->context->pool, share->block);
    share->block.memory = NULL;
  } else {
    pool_disown(share->context->pool, share->block);
  }
  share_release(share);
}

static Share *attach_share(Buffer *buffer, void (*give_back)(void *owner), Error *error) {
  const Device *device = buffer->context->device;
  Share *share = malloc(sizeof *share);
  if (!share) return error_no_memory(error), NULL;
  *share = (Share){.references = 1,
                   .context = buffer->context,
                   .block = buffer->block,
                   .sharing = device->sharing,
                   .number = device->number};
  buffer->give_back = give_back;
  buffer->owner = share;
  return share;
}

Share *share_take(const Array *array, Error *error) {
  Buffer *buffer = array_buffer(array);
  Share *share = buffer->give_back ? buffer->owner : attach_share(buffer, return_own, error);
  if (share) atomic_fetch_add(&share->references, 1);
  return share;
}

bool array_pin(const Array *array, void **data, Error *error) {
  if (!array_check_live(array, error) || !sharing_of(array->device, error) ||
      !array_settle(array, error) || !array_make_exclusive(array, error))
    return false;
  Buffer *buffer = array_buffer(array);
  buffer->pinned = true;
  *data = shape_size(&array->shape) == 0
              ? NULL
              : (char *)buffer->block.memory + array->offset * dtypes[array->dtype].size;
  return true;
}

static bool take_layout(Array *array, const ForeignMemory *memory, Error *error) {
  if (memory->ndim < 0 || memory->ndim > MAX_DIMENSIONS)
    return error_set(error, "the memory has %" PRId64 " dimensions, and arrays have 0 to %d",
                     memory->ndim, MAX_DIMENSIONS);
  if (memory->ndim > 0 && !memory->shape) return error_set(error, "the memory's shape is NULL");
  Shape *shape = &array->shape;
  for (shape->ndim = 0; shape->ndim < memory->ndim; shape->ndim++)
    if ((shape->extent[shape->ndim] = memory->shape[shape->ndim]) < 0)
      return error_set(error, "the memory's shape has a negative extent");
  if (!shape_fits(shape))
    return error_set(error, "shape %s is too large: its size overflows", shape_text(shape).text);
  shape_row_major_strides(shape, array->strides);
  if (!memory->strides || shape_size(shape) == 0) return true;
  for (int axis = 0; axis < shape->ndim; axis++) {
    if (shape->extent[axis] == 1) continue;
    int64_t stride = memory->strides[axis],
            most = MAX_ELEMENTS / MAX_DIMENSIONS / shape->extent[axis];
    if (stride > most || stride < -most)
      return error_set(error, "the memory's stride %" PRId64 " is too large", stride);
    array->strides[axis] = stride;
  }
  return true;
}

/* An array cannot overlap itself if each stride exceeds the span of all the smaller strides. */
static bool may_overlap_itself(const Array *array) {
  const Shape *shape = &array->shape;
  for (int axis = 0; axis < shape->ndim; axis++) {
    int64_t stride = llabs(array->strides[axis]), reach = 0;
    for (int other = 0; other < shape->ndim; other++)
      if (other != axis && llabs(array->strides[other]) <= stride)
        reach += llabs(array->strides[other]) * (shape->extent[other] - 1);
    if (shape->extent[axis] > 1 && stride <= reach) return true;
  }
  return false;
}

/* A misaligned or unreachable address would make a kernel fault, which on a GPU destroys the
 * context. */
static bool check_address(Device *device, DType dtype, const char *lowest, size_t size,
                          Error *error) {
  const DeviceSharing *sharing = device->sharing;
  int alignment = dtypes[sharing->is_host_memory ? dtype_component(dtype) : dtype].size;
  if ((uintptr_t)lowest % alignment != 0)
    return error_set(error, "the memory is misaligned: elements of %s must be at multiples of %d",
                     dtypes[dtype].name, alignment);
  bool can = true;
  if (sharing->can_reach && (!sharing->can_reach(device, lowest, &can, error) ||
                             (can && !sharing->can_reach(device, lowest + size - 1, &can, error))))
    return false;
  return can || error_set(error, "the %zu bytes at %p are not memory that %s can reach", size,
                          (const void *)lowest, device->about.name);
}

bool array_wrap(Array *blank, Context *context, const ForeignMemory *memory, Error *error) {
  Array layout = {0};
  if (!sharing_of(context->device, error) || !take_layout(&layout, memory, error)) return false;
  Span span = array_span(&layout);
  int64_t count = span.end - span.first, size = dtypes[memory->dtype].size;
  if (count > 0 && !memory->data) return error_set(error, "the memory's address is NULL");
  char *lowest = count > 0 ? (char *)memory->data + span.first * size : NULL;
  if (count > 0 && !check_address(context->device, memory->dtype, lowest, count * size, error))
    return false;
  Buffer *buffer = buffer_new(context, memory->dtype, count, error);
  if (!buffer || !array_adopt(blank, buffer, &layout.shape, error)) return false;
  Share *share = attach_share(buffer, return_foreign, error);
  if (!share) return array_release(blank), false;
  share->block = buffer->block = (PoolBlock){(DeviceMemory *)lowest, (size_t)(count * size)};
  share->is_foreign = buffer->pinned = true;
  share->release = memory->release;
  share->owner = memory->owner;
  /* The bytes count towards a collection, since collecting the array may free them. */
  if (share->release) runtime_count_bytes(context, share->block.size, true);
  for (int axis = 0; axis < layout.shape.ndim; axis++) blank->strides[axis] = layout.strides[axis];
  blank->offset = -span.first;
  blank->readonly = memory->readonly || (count > 0 && may_overlap_itself(&layout));
  return true;
}
