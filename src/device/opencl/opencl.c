/* An OpenCL device. A DeviceMemory pointer is a ClBuffer. */
#include "device/backend.h"
#include "device/disk_cache.h"
#include "device/opencl/clblast.h"
#include "device/opencl/platforms.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  /* Larger work-groups gain nothing, and fewer kernels could have them. */
  MAX_BLOCK_THREADS = 256,
  /* A CPU keeps a whole work-group's private memory on one thread's stack, of 2 MiB or more. */
  MAX_CPU_PRIVATE_BYTES = 1 << 20,
  /* Queues have no limit of their own, and each waiting command holds memory. */
  MAX_QUEUED = 4096,
  PARAMETER_ALIGNMENT = 16,
};

struct DeviceKernel {
  ClKernel handle;
  size_t block_limit;
};

typedef struct {
  Device device;
  const ClFunctions *call;
  ClDevice id;
  ClContext context;
  ClQueue queue;
  int queued;
  bool has_used_clblast;
  ClEvent marker; /* marks the end of the queue while we poll for it */
  OpenClProperties properties;
  char identity[5 * OPENCL_TEXT_SIZE];
} OpenClDevice;

/* Fails in a forked child, where the driver's threads are gone and any call might hang. */
static OpenClDevice *enter(Device *device, Error *error) {
  return opencl_start(error) ? (OpenClDevice *)device : NULL;
}

/* Use this before a call that may wait for the kernels in the queue. */
static OpenClDevice *enter_to_wait(Device *device, Error *error) {
  return device_await_idle(device, error) ? enter(device, error) : NULL;
}

static OpenClDevice *enter_to_queue(Device *device, Error *error) {
  return device_throttle_queue(device, 0, error) ? enter(device, error) : NULL;
}

static void drop_marker(OpenClDevice *cl) {
  if (cl->marker) cl->call->event_release(cl->marker);
  cl->marker = NULL;
}

static bool opencl_query_idle(Device *device, bool *is_idle, Error *error) {
  OpenClDevice *cl = enter(device, error);
  if (!cl) return false;
  ClResult result = CL_SUCCESS, status = CL_COMPLETE;
  if (!cl->marker) {
    result = cl->call->mark(cl->queue, 0, NULL, &cl->marker);
    if (!result) result = cl->call->flush(cl->queue);
  }
  if (!result)
    result = cl->call->event_info(cl->marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                                  &status, NULL);
  *is_idle = status <= CL_COMPLETE; /* a negative status is an error, which the next call reports */
  if (*is_idle) drop_marker(cl);
  return opencl_check(result, "wait for the OpenCL device", error);
}

static bool opencl_is_lost(Device *device) {
  Error ignored;
  return *device->watch.flag && !device_await_idle(device, &ignored);
}

static void opencl_close(Device *device) {
  Error ignored;
  OpenClDevice *cl = enter_to_wait(device, &ignored);
  if (cl && cl->queue) {
    cl->call->finish(cl->queue);
    cl->call->queue_release(cl->queue);
  }
  if (cl && cl->has_used_clblast) clblast_forget_kernels();
  if (cl && cl->context) cl->call->context_release(cl->context);
  free(device);
}

static bool opencl_synchronize(Device *device, Error *error) {
  OpenClDevice *cl = enter_to_wait(device, error);
  if (!cl) return false;
  cl->queued = 0;
  return opencl_check(cl->call->finish(cl->queue), "wait for the OpenCL device", error);
}

/* Checks the result of queueing a command, and flushes the queue so that the command starts. */
static bool submit(OpenClDevice *cl, ClResult result, const char *action, Error *error) {
  if (!opencl_check(result, action, error)) return false;
  if (++cl->queued >= MAX_QUEUED) return opencl_synchronize(&cl->device, error);
  return opencl_check(cl->call->flush(cl->queue), action, error);
}

static DeviceMemory *opencl_allocate(Device *device, size_t size, Error *error) {
  OpenClDevice *cl = enter_to_queue(device, error);
  if (!cl) return NULL;
  ClResult result = CL_SUCCESS;
  ClBuffer buffer = cl->call->buffer_create(cl->context, CL_MEM_READ_WRITE, size, NULL, &result);
  if (result == CL_INVALID_BUFFER_SIZE) {
    error_set(error, "out of memory on %s: cannot allocate %zu bytes, since it allows %llu at once",
              device->about.name, size, (unsigned long long)cl->properties.max_allocation);
    return NULL;
  }
  /* Drivers allocate lazily, at the first use, which is too late to collect garbage and try again.
   * Migrating the buffer makes them allocate now. */
  if (buffer) {
    result = cl->call->migrate(cl->queue, 1, &buffer, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0,
                               NULL, NULL);
  }
  if (opencl_check(result, "allocate OpenCL memory", error)) return (DeviceMemory *)buffer;
  if (result == CL_OUT_OF_RESOURCES) error->out_of_memory = true;
  if (buffer) cl->call->buffer_release(buffer);
  return NULL;
}

static void opencl_free(Device *device, DeviceMemory *memory, size_t size) {
  (void)size;
  Error ignored;
  OpenClDevice *cl = enter(device, &ignored);
  if (!cl) return;
  opencl_synchronize(device, &ignored); /* queued commands would keep the memory alive */
  cl->call->buffer_release((ClBuffer)memory);
}

static bool opencl_upload(Device *device, DeviceMemory *to, size_t offset, const void *from,
                          size_t size, Error *error) {
  OpenClDevice *cl = enter_to_wait(device, error);
  if (!cl || size == 0) return cl != NULL;
  ClResult result =
      cl->call->upload(cl->queue, (ClBuffer)to, CL_TRUE, offset, size, from, 0, NULL, NULL);
  return submit(cl, result, "copy to the OpenCL device", error);
}

static bool opencl_download(Device *device, void *to, DeviceMemory *from, size_t offset,
                            size_t size, Error *error) {
  OpenClDevice *cl = enter_to_wait(device, error);
  if (!cl || size == 0) return cl != NULL;
  cl->queued = 0;
  ClResult result =
      cl->call->download(cl->queue, (ClBuffer)from, CL_TRUE, offset, size, to, 0, NULL, NULL);
  return opencl_check(result, "copy from the OpenCL device", error);
}

static bool opencl_copy(Device *device, DeviceMemory *to, size_t to_offset, DeviceMemory *from,
                        size_t from_offset, size_t size, Error *error) {
  OpenClDevice *cl = enter_to_queue(device, error);
  if (!cl || size == 0) return cl != NULL;
  ClResult result = cl->call->copy(cl->queue, (ClBuffer)from, (ClBuffer)to, from_offset, to_offset,
                                   size, 0, NULL, NULL);
  return submit(cl, result, "copy on the OpenCL device", error);
}

static void add_build_log(const OpenClDevice *cl, ClProgram program, Error *error) {
  size_t size = 0;
  if (cl->call->build_info(program, cl->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size)) return;
  char *log = calloc(size + 1, 1);
  if (log && !cl->call->build_info(program, cl->id, CL_PROGRAM_BUILD_LOG, size, log, NULL)) {
    error_set(error, "the OpenCL compiler could not compile the kernel:\n%s", log);
  }
  free(log);
}

/* The kernel keeps its program alive. */
static DeviceKernel *build(const OpenClDevice *cl, ClProgram program, const KernelSource *source,
                           Error *error) {
  bool can_round = cl->properties.single_config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  const char *options =
      can_round ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt" : "-cl-std=CL1.2 -w";
  DeviceKernel *kernel = calloc(1, sizeof *kernel);
  if (!kernel) return error_no_memory(error), NULL;
  ClResult result = cl->call->build(program, 1, &cl->id, options, NULL, NULL);
  if (!result) kernel->handle = cl->call->kernel_create(program, source->entry, &result);
  if (!result)
    result = cl->call->kernel_info(kernel->handle, cl->id, CL_KERNEL_WORK_GROUP_SIZE,
                                   sizeof kernel->block_limit, &kernel->block_limit, NULL);
  if (opencl_check(result, "build an OpenCL kernel", error)) return kernel;
  if (kernel->handle) cl->call->kernel_release(kernel->handle);
  free(kernel);
  if (result == CL_BUILD_PROGRAM_FAILURE) add_build_log(cl, program, error);
  return NULL;
}

static void fetch_binary(const OpenClDevice *cl, ClProgram program, Bytes *binary) {
  size_t size = 0;
  if (cl->call->program_info(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL)) return;
  binary->data = size > 0 ? malloc(size) : NULL;
  if (binary->data && !cl->call->program_info(program, CL_PROGRAM_BINARIES, sizeof binary->data,
                                              &binary->data, NULL)) {
    binary->size = size;
  }
}

static DeviceKernel *compile(Device *device, const KernelSource *source, Bytes *binary,
                             Error *error) {
  const OpenClDevice *cl = (OpenClDevice *)device;
  const char *text = source->text;
  ClResult result = CL_SUCCESS;
  ClProgram program =
      cl->call->program_from_source(cl->context, 1, &text, &source->length, &result);
  if (!opencl_check(result, "make an OpenCL program", error)) return NULL;
  DeviceKernel *kernel = build(cl, program, source, error);
  if (kernel) fetch_binary(cl, program, binary);
  cl->call->program_release(program);
  return kernel;
}

static DeviceKernel *load_binary(Device *device, const KernelSource *source, Bytes binary,
                                 Error *error) {
  const OpenClDevice *cl = (OpenClDevice *)device;
  const unsigned char *data = (unsigned char *)binary.data;
  ClResult result = CL_SUCCESS;
  ClProgram program =
      cl->call->program_from_binary(cl->context, 1, &cl->id, &binary.size, &data, NULL, &result);
  if (!opencl_check(result, "load an OpenCL program", error)) return NULL;
  DeviceKernel *kernel = build(cl, program, source, error);
  cl->call->program_release(program);
  return kernel;
}

static DeviceKernel *opencl_load(Device *device, const KernelSource *source, bool *from_disk,
                                 Error *error) {
  const OpenClDevice *cl = enter(device, error);
  if (!cl) return NULL;
  Toolchain toolchain = {cl->identity, compile, load_binary};
  return disk_cache_load(device, &toolchain, source, from_disk, error);
}

static void opencl_unload(Device *device, DeviceKernel *kernel) {
  Error ignored;
  const OpenClDevice *cl = enter(device, &ignored);
  if (cl) {
    opencl_synchronize(device, &ignored);
    cl->call->kernel_release(kernel->handle);
  }
  free(kernel);
}

static uint32_t at_most(uint64_t number, uint32_t limit) {
  return number < limit ? (uint32_t)number : limit;
}

static uint32_t opencl_block_limit(const DeviceKernel *kernel) {
  return at_most(kernel->block_limit, MAX_BLOCK_THREADS);
}

static bool opencl_launch(Device *device, DeviceKernel *kernel, const Launch *launch,
                          Error *error) {
  OpenClDevice *cl = enter_to_queue(device, error);
  if (!cl) return false;
  size_t global[3], local[3];
  for (int axis = 0; axis < 3; axis++) {
    local[axis] = launch->block[axis];
    global[axis] = launch->grid[axis] * local[axis];
    if (global[axis] == 0) return true;
  }
  ClResult result = CL_SUCCESS;
  uint32_t count = (uint32_t)launch->buffer_count;
  for (uint32_t i = 0; !result && i < count; i++) {
    result = cl->call->set_argument(kernel->handle, i, sizeof(void *), &launch->buffers[i]);
  }
  if (!result && launch->parameters_size > 0) {
    result =
        cl->call->set_argument(kernel->handle, count, launch->parameters_size, launch->parameters);
  }
  if (!result) {
    result = cl->call->launch(cl->queue, kernel->handle, 3, NULL, global, local, 0, NULL, NULL);
  }
  device->watch.is_busy |= launch->polls;
  return submit(cl, result, "launch an OpenCL kernel", error);
}

static const DeviceFunctions FUNCTIONS = {
    .close = opencl_close,
    .allocate = opencl_allocate,
    .free = opencl_free,
    .upload = opencl_upload,
    .download = opencl_download,
    .copy = opencl_copy,
    .load = opencl_load,
    .unload = opencl_unload,
    .launch = opencl_launch,
    .synchronize = opencl_synchronize,
    .is_lost = opencl_is_lost,
    .query_idle = opencl_query_idle,
    .block_limit = opencl_block_limit,
};

static bool opencl_multiply(Device *device, const Gemm *gemm, Error *error) {
  OpenClDevice *cl = enter_to_queue(device, error);
  if (!cl) return false;
  cl->has_used_clblast = true;
  return submit(cl, clblast_multiply(cl->queue, gemm), "multiply with CLBlast", error);
}

static const DeviceNumerics NUMERICS = {.can_multiply = clblast_can_multiply,
                                        .multiply = opencl_multiply};

static int opencl_count(Error *error) {
  const OpenCl *opencl = opencl_start(error);
  return opencl ? opencl->device_count : 0;
}

static bool opencl_describe(int index, DeviceDescription *about, Error *error) {
  OpenClProperties properties;
  if (!opencl_examine(index, &properties, error)) return false;
  snprintf(about->description, sizeof about->description, "%.80s, %.44s", properties.name,
           properties.platform_name);
  about->memory = properties.memory;
  return true;
}

static int opencl_preferred_index(void) {
  Error ignored;
  OpenClProperties properties;
  for (int i = 0, count = opencl_count(&ignored); i < count; i++) {
    if (opencl_examine(i, &properties, &ignored) && (properties.type & CL_DEVICE_TYPE_GPU))
      return i;
  }
  return 0;
}

/* OpenCL 1.2 has no memory in which a running kernel sees the host's writes. But a CPU device runs
 * in this process, so its kernels can poll the stop flag. */
static Target target_of(const OpenClProperties *properties) {
  return (Target){
      .dialect = DIALECT_OPENCL,
      .has_blocks = true,
      .can_stop = (properties->type & CL_DEVICE_TYPE_CPU) && properties->has_host_memory,
      .has_f64 = properties->double_config != 0,
      .has_atomics64 = properties->has_atomics64,
      .max_block_threads = at_most(properties->max_work_group, MAX_BLOCK_THREADS),
      .max_shared_bytes = at_most(properties->local_memory, 48 << 10),
      .max_private_bytes = properties->type & CL_DEVICE_TYPE_CPU ? MAX_CPU_PRIVATE_BYTES : 0,
      .max_argument_bytes = at_most(properties->max_parameter_bytes, 4096) - PARAMETER_ALIGNMENT,
      .max_grid = {INT32_MAX, UINT16_MAX, UINT16_MAX}};
}

static Device *opencl_open(int index, Error *error) {
  OpenClProperties properties;
  const OpenCl *opencl = opencl_start(error);
  if (!opencl || !opencl_examine(index, &properties, error)) return NULL;
  OpenClDevice *cl = calloc(1, sizeof *cl);
  if (!cl) {
    error_no_memory(error);
    return NULL;
  }
  cl->call = &opencl->call;
  cl->id = opencl->devices[index];
  intptr_t context_properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)opencl->platforms[index], 0};
  ClResult result = CL_SUCCESS;
  cl->context = cl->call->context_create(context_properties, 1, &cl->id, NULL, NULL, &result);
  if (cl->context) cl->queue = cl->call->queue_create(cl->context, cl->id, 0, &result);
  if (!opencl_check(result, "make an OpenCL context", error)) {
    opencl_close(&cl->device);
    return NULL;
  }
  cl->device.functions = &FUNCTIONS;
  cl->device.numerics = &NUMERICS;
  cl->device.target = target_of(&properties);
  cl->device.processors = (int)properties.compute_units;
  cl->properties = properties;
  cl->device.watch.address = (intptr_t)&cl->device.watch.own_flag;
  snprintf(cl->identity, sizeof cl->identity, "%s; %s; %s; %s; options 1",
           properties.platform_version, properties.name, properties.version,
           properties.driver_version);
  return &cl->device;
}

const Backend opencl_backend = {
    .name = "opencl",
    .is_numbered = true,
    .count = opencl_count,
    .describe = opencl_describe,
    .open = opencl_open,
    .preferred_index = opencl_preferred_index,
    .report = clblast_report,
};
