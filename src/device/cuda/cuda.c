/* An NVIDIA GPU as a device. A DeviceMemory pointer is the address on the GPU. */
#include "device/backend.h"
#include "device/cuda/driver.h"
#include "device/cuda/nvrtc.h"
#include "device/cuda/sharing.h"
#include "device/cuda/signature.h"
#include "device/cuda/transfer.h"
#include "device/disk_cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  OLDEST_ARCHITECTURE = 70,
  FIRST_TO_OVERLAP = 90,
  MAX_ARGUMENT_BYTES = 4096 - 16, /* less what aligning the parameters may take */
  MAX_BUFFERS = MAX_ARGUMENT_BYTES / 8,
  MAX_BLOCK_DEPTH = 64,
};

struct DeviceKernel {
  CudaModule module;
  CudaFunction function;
  int parameter_count; /* of a raw kernel */
  RawParameter parameters[];
};

typedef struct {
  Device device;
  CudaQueue queue;
  Staging staging;
  Nvrtc nvrtc;
} CudaDevice;

CudaQueue *cuda_queue_of(Device *device) {
  return &((CudaDevice *)device)->queue;
}

static CudaAddress address_of(const DeviceMemory *memory, size_t offset) {
  return (uintptr_t)memory + offset;
}

static void cuda_close(Device *device) {
  CudaDevice *cuda = (CudaDevice *)device;
  Error ignored;
  if (cuda_enter(&cuda->queue, &ignored)) {
    CudaResult result = cuda->queue.call->stream_wait(cuda->queue.stream);
    staging_release(&cuda->staging, &cuda->queue);
    cuda_leave(&cuda->queue, result, "close the device", &ignored);
  }
  free(cuda);
}

static DeviceMemory *cuda_allocate(Device *device, size_t size, Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  CudaAddress address = 0;
  if (!cuda_enter(queue, error) ||
      !cuda_leave(queue, queue->call->allocate(&address, size), "allocate GPU memory", error)) {
    return NULL;
  }
  return (DeviceMemory *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void cuda_free(Device *device, DeviceMemory *memory, size_t size) {
  (void)size;
  CudaQueue *queue = cuda_queue_of(device);
  Error ignored;
  if (!cuda_enter(queue, &ignored)) return;
  queue->call->stream_wait(queue->stream); /* the driver does not promise to */
  cuda_leave(queue, queue->call->free(address_of(memory, 0)), "free GPU memory", &ignored);
}

static bool cuda_upload(Device *device, DeviceMemory *to, size_t offset, const void *from,
                        size_t size, Error *error) {
  CudaDevice *cuda = (CudaDevice *)device;
  if (size == 0) return true;
  if (!cuda_enter(&cuda->queue, error)) return false;
  CudaResult result =
      staging_upload(&cuda->staging, &cuda->queue, address_of(to, offset), from, size);
  return cuda_leave(&cuda->queue, result, "copy to the GPU", error);
}

static bool cuda_download(Device *device, void *to, DeviceMemory *from, size_t offset, size_t size,
                          Error *error) {
  CudaDevice *cuda = (CudaDevice *)device;
  if (size == 0) return true;
  if (!cuda_enter(&cuda->queue, error)) return false;
  CudaResult result =
      staging_download(&cuda->staging, &cuda->queue, to, address_of(from, offset), size);
  return cuda_leave(&cuda->queue, result, "copy from the GPU", error);
}

static bool cuda_copy(Device *device, DeviceMemory *to, size_t to_offset, DeviceMemory *from,
                      size_t from_offset, size_t size, Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  if (size == 0) return true;
  if (!cuda_enter(queue, error)) return false;
  CudaResult result = queue->call->copy(address_of(to, to_offset), address_of(from, from_offset),
                                        size, queue->stream);
  return cuda_leave(queue, result, "copy on the GPU", error);
}

static DeviceKernel *load_binary(Device *device, const KernelSource *source, Bytes binary,
                                 Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  const char *names[SIGNATURE_NAMES] = {[NAME_OF_ENTRY] = source->entry, [NAME_OF_PARAMETERS] = ""};
  if (source->is_raw && !signature_find(binary, names, error)) return NULL;
  size_t count = (size_t)signature_read(names[NAME_OF_PARAMETERS], NULL);
  DeviceKernel *kernel = malloc(sizeof *kernel + count * sizeof(RawParameter));
  if (!kernel) error_no_memory(error);
  if (kernel && cuda_enter(queue, error)) {
    kernel->parameter_count = signature_read(names[NAME_OF_PARAMETERS], kernel->parameters);
    CudaResult result = queue->call->module_load(&kernel->module, binary.data);
    if (result == CUDA_SUCCESS) {
      result =
          queue->call->module_function(&kernel->function, kernel->module, names[NAME_OF_ENTRY]);
      if (result != CUDA_SUCCESS) queue->call->module_unload(kernel->module);
    }
    if (cuda_leave(queue, result, "load a kernel", error)) return kernel;
  }
  free(kernel);
  return NULL;
}

static DeviceKernel *compile(Device *device, const KernelSource *source, Bytes *binary,
                             Error *error) {
  if (!nvrtc_compile_to_load(&((CudaDevice *)device)->nvrtc, source, binary, error)) return NULL;
  return load_binary(device, source, *binary, error);
}

static DeviceKernel *cuda_load(Device *device, const KernelSource *source, bool *from_disk,
                               Error *error) {
  Toolchain toolchain = {((CudaDevice *)device)->nvrtc.identity, compile, load_binary};
  return disk_cache_load(device, &toolchain, source, from_disk, error);
}

static void cuda_unload(Device *device, DeviceKernel *kernel) {
  CudaQueue *queue = cuda_queue_of(device);
  Error ignored;
  if (cuda_enter(queue, &ignored)) {
    queue->call->stream_wait(queue->stream);
    cuda_leave(queue, queue->call->module_unload(kernel->module), "unload a kernel", &ignored);
  }
  free(kernel);
}

/* Where it can, the GPU sets a kernel up while the one before it is ending, which closes most of
 * the gap between them. Generated code first waits for that one's writes. */
static bool cuda_launch(Device *device, DeviceKernel *kernel, const Launch *launch, Error *error) {
  static const CudaLaunchAttribute OVERLAP = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                              {true}};
  CudaQueue *queue = cuda_queue_of(device);
  const uint64_t *grid = launch->grid;
  const uint32_t *block = launch->block;
  if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0) return true;
  if ((grid[0] | grid[1] | grid[2]) > UINT32_MAX || launch->buffer_count > MAX_BUFFERS) {
    return error_set(error, "a launch has too many blocks or arrays for %s", device->about.name);
  }
  void *arguments[MAX_BUFFERS + 1];
  for (int i = 0; i < launch->buffer_count; i++) arguments[i] = (void *)&launch->buffers[i];
  arguments[launch->buffer_count] = (void *)launch->parameters;
  CudaLaunchConfig config = {.grid = {grid[0], grid[1], grid[2]},
                             .block = {block[0], block[1], block[2]},
                             .stream = queue->stream,
                             .attributes = &OVERLAP,
                             .attribute_count = device->target.architecture >= FIRST_TO_OVERLAP};
  if (!cuda_enter(queue, error)) return false;
  CudaResult result = queue->call->launch_with((const struct CUlaunchConfig_st *)&config,
                                               kernel->function, arguments, NULL);
  return cuda_leave(queue, result, "launch a kernel", error);
}

static RawSignature cuda_signature(const DeviceKernel *kernel) {
  return (RawSignature){kernel->parameters, kernel->parameter_count};
}

/* The driver calls all of these an invalid argument. It allows more shared memory on request. */
static bool check_raw_shape(Device *device, const DeviceKernel *kernel, const RawLaunch *launch,
                            Error *error) {
  const CudaFunctions *call = cuda_queue_of(device)->call;
  const uint32_t *block = launch->block, *most = device->target.max_grid;
  int threads = 0, shared_bytes = 0;
  call->function_attribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel->function);
  call->function_attribute(&shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                           kernel->function);
  if (launch->grid[1] > most[1] || launch->grid[2] > most[2])
    return error_set(error, "a grid may have at most %u blocks along y and z", most[1]);
  if (block[2] > MAX_BLOCK_DEPTH)
    return error_set(error, "a block may have at most %d threads along z", MAX_BLOCK_DEPTH);
  if ((double)block[0] * block[1] * block[2] > threads)
    return error_set(error, "a block of {%u, %u, %u} is too large: this kernel allows %d threads",
                     block[0], block[1], block[2], threads);
  if ((int)launch->shared_bytes > shared_bytes &&
      call->function_set_attribute(kernel->function,
                                   CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                   (int)launch->shared_bytes) != CUDA_SUCCESS)
    return error_set(error, "%u bytes of shared memory are more than a block can have on %s",
                     launch->shared_bytes, device->about.name);
  return true;
}

static CudaResult start_raw(const CudaQueue *queue, const DeviceKernel *kernel,
                            const RawLaunch *launch) {
  const uint32_t *grid = launch->grid, *block = launch->block;
  if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0) return CUDA_SUCCESS;
  size_t count = (size_t)kernel->parameter_count;
  void **arguments = (void **)calloc(count + 1, sizeof(void *) + sizeof(CudaAddress));
  if (!arguments) return CUDA_ERROR_OUT_OF_MEMORY;
  CudaAddress *addresses = (CudaAddress *)(arguments + count);
  for (size_t i = 0; i < count; i++) {
    const RawArgument *argument = &launch->arguments[i];
    addresses[i] = address_of(argument->memory, argument->offset);
    arguments[i] = argument->value ? (void *)argument->value : &addresses[i];
  }
  CudaResult result =
      queue->call->launch(kernel->function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                          launch->shared_bytes, queue->stream, arguments, NULL);
  free((void *)arguments);
  return result;
}

static bool cuda_launch_raw(Device *device, DeviceKernel *kernel, const RawLaunch *launch,
                            Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  if (!cuda_enter(queue, error)) return false;
  /* After a fault that nobody has seen yet, the checks fail too, and waiting finds the cause. */
  bool fits = check_raw_shape(device, kernel, launch, error);
  CudaResult result =
      fits ? start_raw(queue, kernel, launch) : queue->call->stream_wait(queue->stream);
  return cuda_leave(queue, result, "launch a kernel", error) && fits;
}

static bool cuda_is_lost(Device *device) {
  return cuda_queue_of(device)->fault != CUDA_SUCCESS;
}

static bool cuda_synchronize(Device *device, Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  return cuda_enter(queue, error) &&
         cuda_leave(queue, queue->call->stream_wait(queue->stream), "wait for the GPU", error);
}

static const DeviceFunctions FUNCTIONS = {
    .close = cuda_close,
    .allocate = cuda_allocate,
    .free = cuda_free,
    .upload = cuda_upload,
    .download = cuda_download,
    .copy = cuda_copy,
    .load = cuda_load,
    .unload = cuda_unload,
    .launch = cuda_launch,
    .synchronize = cuda_synchronize,
    .signature = cuda_signature,
    .launch_raw = cuda_launch_raw,
    .is_lost = cuda_is_lost,
};

/* These limits are the same on every supported GPU. */
static Target target_for(int architecture) {
  return (Target){.dialect = DIALECT_CUDA,
                  .architecture = architecture,
                  .has_blocks = true,
                  .has_fences = true,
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
  int architecture, multiprocessors;
} Card;

/* A card is usable only with an NVRTC that can compile for it. */
static bool examine(int index, Card *card, Nvrtc *nvrtc, Error *error) {
  const CudaDriver *driver = cuda_driver(error);
  if (!driver) return false;
  const CudaFunctions *call = &driver->call;
  int handle = 0, major = 0, minor = 0;
  const struct {
    unsigned name;
    int *value;
  } attributes[] = {{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
                    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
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
  cuda->device.target = target_for(card.architecture);
  cuda->device.processors = card.multiprocessors;
  return &cuda->device;
}

static void cuda_report(Report *report) {
  Error reason;
  Card card = {0};
  Nvrtc nvrtc;
  const CudaDriver *driver = cuda_driver(&reason);
  if (driver) {
    report_line(report, "  driver: CUDA %d.%d", driver->version / 1000,
                driver->version % 1000 / 10);
  }
  bool found =
      examine(0, &card, &nvrtc, &reason) || nvrtc_find(&nvrtc, INT_MAX, ANY_DRIVER, &reason);
  report_line(report, "  NVRTC: %s", found ? nvrtc.path : "not found");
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
      !nvrtc_compile_to_read(&nvrtc, source, &ptx, &cubin, error)) {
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
