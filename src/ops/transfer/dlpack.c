/* Converts between arrays and DLPack tensors, and manages the tensors' ownership. */
#include "ops/transfer/dlpack.h"

#include "device/registry.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A version number this high means that the pointer is not to a versioned tensor. */
enum { IMPLAUSIBLE_VERSION = 256 };

enum { QUARANTINED_EXPORTS = 256 };

typedef struct Export {
  DlpackTensor tensor;
  int64_t shape[MAX_DIMENSIONS], strides[MAX_DIMENSIONS];
  Share *share;
  atomic_bool is_claimed;
  struct Export *next;
} Export;

/* A script may keep a pointer that has been consumed. To make using it again an error rather than a
 * crash, deleted exports are never freed. They are quarantined in this queue, and later reused. */
static struct {
  pthread_mutex_t mutex;
  Export *oldest, *newest;
  size_t count;
} spent = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void lock_spent(void) {
  pthread_mutex_lock(&spent.mutex);
}

static void unlock_spent(void) {
  pthread_mutex_unlock(&spent.mutex);
}

static void quarantine(Export *export) {
  export->next = NULL;
  lock_spent();
  *(spent.count++ > 0 ? &spent.newest->next : &spent.oldest) = export;
  spent.newest = export;
  unlock_spent();
}

/* The queue starts with static exports, so that few programs have any left on the heap at exit. */
static void start_queue(void) {
  static Export first[2 * QUARANTINED_EXPORTS];
  for (size_t i = 0; i < COUNT_OF(first); i++) quarantine(&first[i]);
  pthread_atfork(lock_spent, unlock_spent, unlock_spent);
}

static Export *new_export(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_queue);
  lock_spent();
  Export *export = spent.count > QUARANTINED_EXPORTS ? spent.oldest : NULL;
  if (export) spent.oldest = export->next;
  if (export) spent.count--;
  unlock_spent();
  return export ? export : malloc(sizeof *export);
}

static void delete_export(DlpackTensor *tensor) {
  Export *export = tensor->manager_ctx;
  atomic_store(&export->is_claimed, true);
  share_release(export->share);
  quarantine(export);
}

static uint8_t code_of(DType dtype) {
  static const uint8_t CODES[] = {[KIND_BOOL] = DL_BOOL,
                                  [KIND_SIGNED] = DL_INT,
                                  [KIND_UNSIGNED] = DL_UINT,
                                  [KIND_FLOAT] = DL_FLOAT,
                                  [KIND_COMPLEX] = DL_COMPLEX};
  return dtype == DTYPE_BF16 ? DL_BFLOAT : CODES[dtypes[dtype].kind];
}

static bool make_ready(Device *device, OtherStream stream, Error *error) {
  return stream.is_given && device->sharing->order
             ? device->sharing->order(device, stream.handle, true, error)
             : device->functions->synchronize(device, error);
}

DlpackTensor *dlpack_export(const Array *array, OtherStream stream, Error *error) {
  void *data;
  if (!array_pin(array, &data, error) || !make_ready(array->device, stream, error)) return NULL;
  Share *share = share_take(array, error);
  if (!share) return NULL;
  Export *export = new_export();
  if (!export) return share_release(share), error_no_memory(error), NULL;
  *export = (Export){.share = share};
  memcpy(export->shape, array->shape.extent, array->shape.ndim * sizeof(int64_t));
  memcpy(export->strides, array->strides, array->shape.ndim * sizeof(int64_t));
  /* The offset is added to the address, as every major producer does, since some consumers ignore
   * byte_offset. */
  export->tensor = (DlpackTensor){
      .version = {DL_MAJOR_VERSION, 0},
      .manager_ctx = export,
      .deleter = delete_export,
      .flags = array->readonly ? DL_READ_ONLY : 0,
      .dl_tensor = {.data = data,
                    .device = {array->device->sharing->dlpack_types[0], array->device->number},
                    .ndim = array->shape.ndim,
                    .dtype = {code_of(array->dtype), 8 * dtypes[array->dtype].size, 1},
                    .shape = export->shape,
                    .strides = export->strides}};
  return &export->tensor;
}

bool dlpack_claim(DlpackTensor *tensor, Error *error) {
  if (!tensor) return error_set(error, "the DLPack pointer is NULL");
  /* The older struct starts with an address, and has its deleter elsewhere. */
  if ((uintptr_t)tensor % _Alignof(DlpackTensor) != 0 || tensor->version.major == 0 ||
      (tensor->version.major | tensor->version.minor) >= IMPLAUSIBLE_VERSION)
    return error_set(error, "the pointer is not to a DLManagedTensorVersioned of DLPack 1.x: in "
                            "Python, ask for one with __dlpack__(max_version=(1, 0))");
  return tensor->deleter != delete_export ||
         !atomic_exchange(&((Export *)tensor->manager_ctx)->is_claimed, true) ||
         error_set(error, "the DLPack tensor has been consumed already: call todlpack again");
}

void dlpack_discard(void *tensor) {
  DlpackTensor *packed = tensor;
  if (packed->deleter) packed->deleter(packed);
}

static bool find_dtype(const DlpackTensor *tensor, DType *dtype, Error *error) {
  __typeof__(tensor->dl_tensor.dtype) type = tensor->dl_tensor.dtype;
  for (*dtype = 0; *dtype < DTYPE_COUNT && type.lanes == 1; (*dtype)++)
    if (code_of(*dtype) == type.code && 8 * dtypes[*dtype].size == type.bits) return true;
  return error_set(error, "no dtype matches DLPack's type code %d, with %d bits and %d lane%s",
                   type.code, type.bits, type.lanes, type.lanes == 1 ? "" : "s");
}

bool dlpack_import(Array *blank, Runtime *runtime, DlpackTensor *tensor, OtherStream stream,
                   Error *error) {
  if (tensor->version.major != DL_MAJOR_VERSION)
    return error_set(error, "the tensor is of DLPack version %u.%u, and only 1.x is known",
                     tensor->version.major, tensor->version.minor);
  const __typeof__(tensor->dl_tensor) *packed = &tensor->dl_tensor;
  ForeignMemory memory = {.data = packed->data ? (char *)packed->data + packed->byte_offset : NULL,
                          .ndim = packed->ndim,
                          .shape = packed->shape,
                          .strides = packed->strides,
                          .readonly = tensor->flags & DL_READ_ONLY,
                          .release = dlpack_discard,
                          .owner = tensor};
  char name[DEVICE_NAME_SIZE];
  if (!find_dtype(tensor, &memory.dtype, error) ||
      !device_name_of_dlpack(packed->device.device_type, packed->device.device_id, name, error))
    return false;
  Context *context = runtime_open(runtime, name, error);
  if (!context) return false;
  const DeviceSharing *sharing = context->device->sharing;
  if (stream.is_given && sharing->order &&
      !sharing->order(context->device, stream.handle, false, error))
    return false;
  return array_wrap(blank, context, &memory, error);
}
