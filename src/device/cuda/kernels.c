/* Loads CUDA modules, and launches generated and raw kernels. */
#include "device/cuda/kernels.h"

#include "device/cuda/reserve.h"
#include "device/cuda/signature.h"
#include "device/disk_cache.h"

#include <stdlib.h>

enum { FIRST_TO_OVERLAP = 90, MAX_BUFFERS = MAX_ARGUMENT_BYTES / 8, MAX_BLOCK_DEPTH = 64 };

struct DeviceKernel {
  CudaModule module;
  CudaFunction function;
  int local_bytes; /* of a thread */
  bool allows_large_clusters;
  int parameter_count; /* of a raw kernel */
  RawParameter parameters[];
};

static DeviceKernel *load_binary(Device *device, const KernelSource *source, Bytes binary,
                                 Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  const char *names[SIGNATURE_NAMES] = {[NAME_OF_ENTRY] = source->entry, [NAME_OF_PARAMETERS] = ""};
  if (source->is_raw && !signature_find(binary, names, error)) return NULL;
  size_t count = (size_t)signature_read(names[NAME_OF_PARAMETERS], NULL);
  DeviceKernel *kernel = calloc(1, sizeof *kernel + count * sizeof(RawParameter));
  if (!kernel) error_no_memory(error);
  if (kernel && cuda_enter_to_wait(device, error)) {
    kernel->parameter_count = signature_read(names[NAME_OF_PARAMETERS], kernel->parameters);
    CudaResult result = queue->call->module_load(&kernel->module, binary.data);
    if (result == CUDA_SUCCESS) {
      result =
          queue->call->module_function(&kernel->function, kernel->module, names[NAME_OF_ENTRY]);
      if (result == CUDA_SUCCESS)
        result = queue->call->function_attribute(
            &kernel->local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel->function);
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

DeviceKernel *cuda_load(Device *device, const KernelSource *source, bool *from_disk, Error *error) {
  Toolchain toolchain = {((CudaDevice *)device)->nvrtc.identity, compile, load_binary};
  return disk_cache_load(device, &toolchain, source, from_disk, error);
}

void cuda_unload(Device *device, DeviceKernel *kernel) {
  CudaQueue *queue = cuda_queue_of(device);
  Error ignored;
  if (cuda_enter_to_wait(device, &ignored)) {
    queue->call->stream_wait(queue->stream);
    cuda_leave(queue, queue->call->module_unload(kernel->module), "unload a kernel", &ignored);
  }
  free(kernel);
}

/* The driver waits for the GPU before it enlarges the reserve. */
static bool enter_to_launch(Device *device, const DeviceKernel *kernel, Error *error) {
  if ((size_t)kernel->local_bytes > ((CudaDevice *)device)->reserve.stack)
    return cuda_enter_to_wait(device, error);
  return device_throttle_queue(device, 0, error) && cuda_enter(cuda_queue_of(device), error);
}

/* From sm_90, programmatic dependent launch sets a kernel up while the previous one is ending,
 * which closes most of the gap between them. Generated kernels start by waiting for the previous
 * kernel's writes. */
bool cuda_launch(Device *device, DeviceKernel *kernel, const Launch *launch, Error *error) {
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
  CudaLaunchAttribute attributes[2];
  unsigned count = 0;
  if (launch->is_cluster)
    attributes[count++] =
        (CudaLaunchAttribute){CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {(int)grid[0], 1, 1}};
  if (launch->is_cooperative)
    attributes[count++] = (CudaLaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {true}};
  else if (device->target.architecture >= FIRST_TO_OVERLAP)
    attributes[count++] =
        (CudaLaunchAttribute){CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {true}};
  CudaLaunchConfig config = {.grid = {grid[0], grid[1], grid[2]},
                             .block = {block[0], block[1], block[2]},
                             .stream = queue->stream,
                             .attributes = attributes,
                             .attribute_count = count};
  if (!enter_to_launch(device, kernel, error)) return false;
  CudaResult result = reserve_prepare((CudaDevice *)device, (size_t)kernel->local_bytes);
  if (!result && launch->is_cluster && !kernel->allows_large_clusters)
    result = queue->call->function_set_attribute(
        kernel->function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, true);
  kernel->allows_large_clusters |= launch->is_cluster;
  if (!result)
    result = queue->call->launch_with((const struct CUlaunchConfig_st *)&config, kernel->function,
                                      arguments, NULL);
  if (!result) reserve_count((CudaDevice *)device, (size_t)kernel->local_bytes);
  device->watch.is_busy |= launch->polls;
  return cuda_leave(queue, result, "launch a kernel", error);
}

RawSignature cuda_signature(const DeviceKernel *kernel) {
  return (RawSignature){kernel->parameters, kernel->parameter_count};
}

/* Checks a launch's sizes, for which the driver would only report an invalid argument. It also opts
 * in to more shared memory if the launch needs that. */
static bool check_raw_shape(Device *device, const DeviceKernel *kernel, const RawLaunch *launch,
                            Error *error) {
  const CudaFunctions *call = cuda_queue_of(device)->call;
  const uint32_t *block = launch->block, *most = device->target.max_grid;
  int threads = 0, shared_bytes = 0, fixed_bytes = 0;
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
  if ((int)launch->shared_bytes <= shared_bytes) return true;
  call->function_attribute(&fixed_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel->function);
  int room = ((CudaDevice *)device)->most_shared_bytes - fixed_bytes;
  if ((int)launch->shared_bytes > room)
    return error_set(error,
                     "%u bytes of shared memory are more than a block can have on %s, which is %d",
                     launch->shared_bytes, device->about.name, room);
  return cuda_check(call->function_set_attribute(kernel->function,
                                                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                 (int)launch->shared_bytes),
                    "reserve shared memory", error);
}

static CudaResult start_raw(CudaDevice *cuda, const DeviceKernel *kernel, const RawLaunch *launch) {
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
  CudaResult result = reserve_prepare(cuda, (size_t)kernel->local_bytes);
  if (!result)
    result = cuda->queue.call->launch(kernel->function, grid[0], grid[1], grid[2], block[0],
                                      block[1], block[2], launch->shared_bytes, cuda->queue.stream,
                                      arguments, NULL);
  if (!result) reserve_count(cuda, (size_t)kernel->local_bytes);
  free((void *)arguments);
  return result;
}

bool cuda_launch_raw(Device *device, DeviceKernel *kernel, const RawLaunch *launch, Error *error) {
  CudaQueue *queue = cuda_queue_of(device);
  if (!enter_to_launch(device, kernel, error)) return false;
  /* After an unreported fault the checks fail too, so the stream is queried for the real cause. */
  bool fits = check_raw_shape(device, kernel, launch, error);
  CudaResult result = fits ? start_raw((CudaDevice *)device, kernel, launch)
                           : queue->call->stream_query(queue->stream);
  if (result == CUDA_ERROR_NOT_READY) result = CUDA_SUCCESS;
  return cuda_leave(queue, result, "launch a kernel", error) && fits;
}
