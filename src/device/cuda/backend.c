/* The CUDA backend: finds and opens GPUs, and allocates and copies their memory. */
#include "device/backend.h"
#include "device/cuda/cuda.h"
#include "device/cuda/kernels.h"
#include "device/cuda/numerics/blas.h"
#include "device/cuda/numerics/fft.h"
#include "device/cuda/numerics/solver.h"
#include "device/cuda/reserve.h"
#include "device/cuda/sharing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_ARCHITECTURE = 70 };

static void cuda_close(Device *device) {
  CudaDevice *cuda = (CudaDevice *)device;
  Error ignored;
  if (cuda_enter_to_wait(device, &ignored)) {
    CudaResult result = cuda->queue.call->stream_wait(cuda->queue.stream);
    cuda_libraries_close(cuda);
    staging_release(&cuda->staging, &cuda->queue);
    if (device->watch.address) cuda->queue.call->free_pinned((void *)device->watch.flag);
    cuda_leave(&cuda->queue, result, "close the device", &ignored);
  }
  free(cuda->libraries);
  free(cuda);
}

static DeviceMemory *cuda_allocate(Device *device, size_t size, Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  CudaAddress address = 0;
  if (!cuda_enter_to_wait(device, error) ||
      !cuda_leave(queue, queue->call->allocate(&address, size), "allocate GPU memory", error)) {
    return NULL;
  }
  return (DeviceMemory *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void cuda_free(Device *device, DeviceMemory *memory, size_t size) {
  (void)size;
  CudaQueue *queue = cuda_queue_of(device);
  Error ignored;
  if (!cuda_enter_to_wait(device, &ignored)) return;
  queue->call->stream_wait(queue->stream); /* cuMemFree need not wait for kernels */
  cuda_leave(queue, queue->call->free(address_of(memory, 0)), "free GPU memory", &ignored);
}

static void *cuda_lend_pinned(Device *device, size_t size, Error *error) {
  CudaDevice *cuda = (CudaDevice *)device;
  bool ok = cuda_enter(&cuda->queue, error) &&
            cuda_leave(&cuda->queue, staging_lend(&cuda->staging, &cuda->queue, size),
                       "allocate pinned memory", error);
  return ok ? cuda->staging.lent : NULL;
}

static bool cuda_upload(Device *device, DeviceMemory *to, size_t offset, const void *from,
                        size_t size, Error *error) {
  CudaDevice *cuda = (CudaDevice *)device;
  if (size == 0) return true;
  if (!device_throttle_queue(device, size, error) || !cuda_enter(&cuda->queue, error)) return false;
  CudaResult result =
      staging_upload(&cuda->staging, &cuda->queue, address_of(to, offset), from, size);
  return cuda_leave(&cuda->queue, result, "copy to the GPU", error);
}

static bool cuda_download(Device *device, void *to, DeviceMemory *from, size_t offset, size_t size,
                          Error *error) {
  CudaDevice *cuda = (CudaDevice *)device;
  if (size == 0) return true;
  if (!cuda_enter_to_wait(device, error)) return false;
  CudaResult result =
      staging_download(&cuda->staging, &cuda->queue, to, address_of(from, offset), size);
  if (!result) result = reserve_bound(cuda);
  return cuda_leave(&cuda->queue, result, "copy from the GPU", error);
}

static bool cuda_copy(Device *device, DeviceMemory *to, size_t to_offset, DeviceMemory *from,
                      size_t from_offset, size_t size, Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  if (size == 0) return true;
  if (!device_throttle_queue(device, 0, error) || !cuda_enter(queue, error)) return false;
  CudaResult result = queue->call->copy(address_of(to, to_offset), address_of(from, from_offset),
                                        size, queue->stream);
  return cuda_leave(queue, result, "copy on the GPU", error);
}

static bool cuda_is_lost(Device *device) {
  return cuda_queue_of(device)->fault != CUDA_SUCCESS;
}

static bool cuda_synchronize(Device *device, Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  if (!cuda_enter_to_wait(device, error)) return false;
  CudaResult result = queue->call->stream_wait(queue->stream);
  if (!result) result = reserve_bound((CudaDevice *)device);
  return cuda_leave(queue, result, "wait for the GPU", error);
}

static bool cuda_query_idle(Device *device, bool *is_idle, Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  if (!cuda_enter(queue, error)) return false;
  CudaResult result = queue->call->stream_query(queue->stream);
  *is_idle = result != CUDA_ERROR_NOT_READY;
  return cuda_leave(queue, *is_idle ? result : CUDA_SUCCESS, "wait for the GPU", error);
}

/* The stop flag is in pinned memory, where a running kernel sees the host's writes, at the same
 * address. */
static bool cuda_prepare_watch(Device *device, Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  void *flag = NULL;
  if (!cuda_enter(queue, error) ||
      !cuda_leave(queue, queue->call->allocate_pinned(&flag, sizeof *device->watch.flag, 0),
                  "allocate pinned memory", error))
    return false;
  device->watch.flag = flag;
  *device->watch.flag = 0;
  device->watch.address = (intptr_t)flag;
  return true;
}

static void cuda_release_reserve(Device *device) {
  Error ignored;
  if (!cuda_enter_to_wait(device, &ignored)) return;
  cuda_leave(cuda_queue_of(device), reserve_release((CudaDevice *)device), "free local memory",
             &ignored);
}

static DeviceMark *cuda_mark(Device *device) {
  CudaQueue *queue = cuda_queue_of(device);
  CudaEvent event = NULL;
  Error ignored;
  if (!cuda_enter(queue, &ignored)) return NULL;
  CudaResult result = queue->call->event_create(&event, 0);
  if (!result) result = queue->call->event_record(event, queue->stream);
  cuda_leave(queue, result, "start a timer", &ignored);
  return (DeviceMark *)event;
}

static double cuda_seconds_between(Device *device, DeviceMark *earlier, DeviceMark *later) {
  CudaQueue *queue = cuda_queue_of(device);
  float milliseconds = 0;
  Error ignored;
  if (!later || !cuda_enter(queue, &ignored)) return 0;
  CudaResult result = queue->call->event_wait((CudaEvent)later);
  if (!result)
    result = queue->call->event_elapsed(&milliseconds, (CudaEvent)earlier, (CudaEvent)later);
  queue->call->event_destroy((CudaEvent)earlier);
  queue->call->event_destroy((CudaEvent)later);
  cuda_leave(queue, result, "read a timer", &ignored);
  return milliseconds / 1e3;
}

static const DeviceFunctions FUNCTIONS = {
    .close = cuda_close,
    .allocate = cuda_allocate,
    .free = cuda_free,
    .upload = cuda_upload,
    .lend_pinned = cuda_lend_pinned,
    .download = cuda_download,
    .copy = cuda_copy,
    .load = cuda_load,
    .unload = cuda_unload,
    .launch = cuda_launch,
    .synchronize = cuda_synchronize,
    .signature = cuda_signature,
    .launch_raw = cuda_launch_raw,
    .is_lost = cuda_is_lost,
    .query_idle = cuda_query_idle,
    .prepare_watch = cuda_prepare_watch,
    .release_reserve = cuda_release_reserve,
    .mark = cuda_mark,
    .seconds_between = cuda_seconds_between,
};

static const DeviceNumerics NUMERICS = {.multiplies_halves = true,
                                        .can_multiply = cuda_can_multiply,
                                        .multiply = cuda_multiply,
                                        .factor = cuda_factor,
                                        .transform = cuda_transform};

/* These limits are the same on every supported GPU. */
static Target target_for(int architecture) {
  return (Target){.dialect = DIALECT_CUDA,
                  .architecture = architecture,
                  .has_blocks = true,
                  .has_fences = true,
                  .can_stop = true,
                  .has_f64 = true,
                  .has_atomics64 = true,
                  .max_block_threads = 1024,
                  .max_shared_bytes = 48 << 10,
                  .max_argument_bytes = MAX_ARGUMENT_BYTES,
                  .max_grid = {INT32_MAX, UINT16_MAX, UINT16_MAX}};
}

typedef struct {
  char name[96];
  size_t memory;
  int architecture, multiprocessors, threads_per_multiprocessor, most_shared_bytes;
} Card;

/* Queries a GPU's properties, and finds an NVRTC that can compile for it, without which the GPU is
 * unusable. */
static bool examine(int index, Card *card, Nvrtc *nvrtc, Error *error) {
  const CudaDriver *driver = cuda_driver(error);
  if (!driver) return false;
  const CudaFunctions *call = &driver->call;
  int handle = 0, major = 0, minor = 0;
  const struct {
    unsigned name;
    int *value;
  } attributes[] = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &card->most_shared_bytes},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &card->threads_per_multiprocessor},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &card->multiprocessors}};
  CudaResult result = call->device_get(&handle, index);
  if (!result) result = call->device_name(card->name, sizeof card->name, handle);
  if (!result) result = call->device_memory(&card->memory, handle);
  for (size_t i = 0; !result && i < COUNT_OF(attributes); i++) {
    result = call->device_attribute(attributes[i].value, attributes[i].name, handle);
  }
  if (!cuda_check(result, "examine the GPU", error)) return false;
  card->architecture = major * 10 + minor;
  if (card->architecture < OLDEST_ARCHITECTURE) {
    return error_set(error, "%s is sm_%d, and sm_%d or later is needed", card->name,
                     card->architecture, OLDEST_ARCHITECTURE);
  }
  return nvrtc_find(nvrtc, card->architecture, driver->version, error);
}

static int cuda_count(Error *error) {
  const CudaDriver *driver = cuda_driver(error);
  return driver ? driver->device_count : 0;
}

static bool cuda_describe(int index, DeviceDescription *about, Error *error) {
  Card card = {0};
  Nvrtc nvrtc;
  if (!examine(index, &card, &nvrtc, error)) return false;
  snprintf(about->description, sizeof about->description, "%s, sm_%d", card.name,
           card.architecture);
  about->memory = card.memory;
  return true;
}

static Device *cuda_open(int index, Error *error) {
  Card card = {0};
  CudaDevice *cuda = calloc(1, sizeof *cuda);
  if (!cuda) error_no_memory(error);
  if (!cuda || !examine(index, &card, &cuda->nvrtc, error) ||
      !cuda_queue_open(&cuda->queue, index, error)) {
    free(cuda);
    return NULL;
  }
  cuda->device.functions = &FUNCTIONS;
  cuda->device.numerics = &NUMERICS;
  cuda->device.target = target_for(card.architecture);
  cuda->device.processors = card.multiprocessors;
  cuda->most_shared_bytes = card.most_shared_bytes;
  cuda->reserve.threads = (size_t)card.multiprocessors * (size_t)card.threads_per_multiprocessor;
  return &cuda->device;
}

static void cuda_report(FILE *report) {
  Error reason;
  Card card = {0};
  Nvrtc nvrtc;
  const CudaDriver *driver = cuda_driver(&reason);
  if (driver) {
    fprintf(report, "  driver: CUDA %d.%d\n", driver->version / 1000, driver->version % 1000 / 10);
  }
  bool found =
      examine(0, &card, &nvrtc, &reason) || nvrtc_find(&nvrtc, INT_MAX, ANY_DRIVER, &reason);
  fprintf(report, "  NVRTC: %s\n", found ? nvrtc.path : "not found");
  if (driver && card.architecture)
    cuda_libraries_report(report, newest_major_for(card.architecture, driver->version));
}

static bool cuda_target_named(const char *name, Target *target) {
  if (strncmp(name, "sm_", strlen("sm_")) != 0) return false;
  const char *digits = name + strlen("sm_");
  size_t length = strspn(digits, "0123456789");
  if (length > 3 || digits[length] != '\0') return false;
  *target = target_for((int)strtol(digits, NULL, 10));
  return target->architecture >= OLDEST_ARCHITECTURE;
}

static bool cuda_compile_for(const Target *target, const KernelSource *source,
                             CompiledForm forms[MAX_COMPILED_FORMS], Error *error) {
  Nvrtc nvrtc;
  Bytes ptx = {0}, cubin = {0};
  if (!nvrtc_find(&nvrtc, target->architecture, ANY_DRIVER, error) ||
      !nvrtc_compile_to_inspect(&nvrtc, source, &ptx, &cubin, error)) {
    free(ptx.data);
    free(cubin.data);
    return false;
  }
  forms[0] = (CompiledForm){"ptx", ptx.data, ptx.size};
  forms[1] = (CompiledForm){"cubin", cubin.data, cubin.size};
  return true;
}

const Backend cuda_backend = {
    .name = "cuda",
    .alias = "gpu",
    .is_numbered = true,
    .may_be_default = true,
    .count = cuda_count,
    .describe = cuda_describe,
    .open = cuda_open,
    .sharing = &cuda_sharing,
    .has_driver = cuda_driver_is_expected,
    .report = cuda_report,
    .dialect = DIALECT_CUDA,
    .target_named = cuda_target_named,
    .compile_for = cuda_compile_for,
};
