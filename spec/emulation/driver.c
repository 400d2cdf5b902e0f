/* The CUDA driver, with one GPU and one stream. Commands run on the caller's thread as soon as they
 * are queued. A kernel that polls the host's memory pauses there, as if it were still running, and
 * goes on whenever the host asks about the stream. */
#include "device/cuda/api.h"
#include "emulator.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define DECLARE(result, field, symbol, parameters) result symbol parameters;
CUDA_FUNCTIONS(DECLARE)

enum { INVALID_VALUE = 1, INVALID_IMAGE = 200, ARGUMENT_ALIGNMENT = 16 };

/* With few multiprocessors, small arrays get the schedules that fill a real GPU with large ones. */
enum { MULTIPROCESSORS = 8, THREADS_PER_MULTIPROCESSOR = 2048 };

/* A launch, or else a copy. `data` holds the arguments, or what is to be uploaded. */
typedef struct Command {
  STAILQ_ENTRY(Command) link;
  Grid grid;
  void *to;
  const void *from;
  size_t size;
  _Alignas(ARGUMENT_ALIGNMENT) char data[];
} Command;

Counts counts;

static STAILQ_HEAD(, Command) queue = STAILQ_HEAD_INITIALIZER(queue);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char the_context, the_event;

static void *pointer(CudaAddress address) {
  return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* ---- The stream ---- */

static Command *command_new(size_t data_bytes) {
  Command *command = calloc(1, sizeof *command + data_bytes);
  if (!command) abort();
  return command;
}

static CudaResult run_queue(void) {
  for (Command *command; !*grid_fault_message && (command = STAILQ_FIRST(&queue));) {
    if (!command->grid.kernel)
      memmove(command->to, command->from, command->size);
    else if (grid_run(&command->grid) == GRID_POLLED)
      return CUDA_ERROR_NOT_READY;
    STAILQ_REMOVE_HEAD(&queue, link);
    free(command);
  }
  return *grid_fault_message ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

static CudaResult submit(Command *command) {
  pthread_mutex_lock(&lock);
  bool was_idle = STAILQ_EMPTY(&queue);
  STAILQ_INSERT_TAIL(&queue, command, link);
  if (was_idle) run_queue();
  pthread_mutex_unlock(&lock);
  return CUDA_SUCCESS;
}

CudaResult cuStreamQuery(CudaStream stream) {
  pthread_mutex_lock(&lock);
  CudaResult result = run_queue();
  pthread_mutex_unlock(&lock);
  return result;
}

CudaResult cuCtxSynchronize(void) {
  CudaResult result;
  do result = cuStreamQuery(NULL);
  while (result == CUDA_ERROR_NOT_READY);
  return result;
}

CudaResult cuStreamSynchronize(CudaStream stream) {
  return cuCtxSynchronize();
}

CudaResult cuEventSynchronize(CudaEvent event) {
  return cuCtxSynchronize();
}

CudaResult cuEventCreate(CudaEvent *event, unsigned flags) {
  *event = (CudaEvent)&the_event;
  return CUDA_SUCCESS;
}

/* ---- Memory ---- */

static CudaResult allocate(MemoryKind kind, size_t size, void *place) {
  pthread_mutex_lock(&lock);
  void *memory = memory_allocate(kind, size);
  pthread_mutex_unlock(&lock);
  memcpy(place, (void *)&memory, sizeof memory);
  return memory ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CudaResult cuMemAlloc_v2(CudaAddress *address, size_t size) {
  return allocate(MEMORY_GLOBAL, size, address);
}

CudaResult cuMemHostAlloc(void **memory, size_t size, unsigned flags) {
  return allocate(MEMORY_PINNED, size, (void *)memory);
}

CudaResult cuMemFreeHost(void *memory) {
  CudaResult result = cuCtxSynchronize();
  pthread_mutex_lock(&lock);
  memory_free(memory);
  pthread_mutex_unlock(&lock);
  return result;
}

CudaResult cuMemFree_v2(CudaAddress address) {
  return cuMemFreeHost(pointer(address));
}

CudaResult cuPointerGetAttributes(unsigned count, unsigned *names, void **values,
                                  CudaAddress address) {
  *(CudaAddress *)values[0] = memory_holds(pointer(address), 1) ? address : 0;
  return CUDA_SUCCESS;
}

static CudaResult submit_copy(Command *command, void *to, const void *from, size_t size) {
  command->to = to;
  command->from = from;
  command->size = size;
  return submit(command);
}

CudaResult cuMemcpyHtoDAsync_v2(CudaAddress to, const void *from, size_t size, CudaStream stream) {
  if (!memory_holds(pointer(to), size)) return INVALID_VALUE;
  Command *command = command_new(size);
  return submit_copy(command, pointer(to), memcpy(command->data, from, size), size);
}

CudaResult cuMemcpyDtoDAsync_v2(CudaAddress to, CudaAddress from, size_t size, CudaStream stream) {
  if (!memory_holds(pointer(to), size) || !memory_holds(pointer(from), size)) return INVALID_VALUE;
  return submit_copy(command_new(0), pointer(to), pointer(from), size);
}

CudaResult cuMemcpyDtoHAsync_v2(void *to, CudaAddress from, size_t size, CudaStream stream) {
  if (!memory_holds(pointer(from), size)) return INVALID_VALUE;
  submit_copy(command_new(0), to, pointer(from), size);
  return cuCtxSynchronize();
}

/* ---- Kernels ---- */

/* A "cubin" is the path of a shared library: see nvrtc.c. */
CudaResult cuModuleLoadData(CudaModule *module, const void *image) {
  *module = dlopen(image, RTLD_NOW);
  if (*module) return CUDA_SUCCESS;
  (void)fprintf(stderr, "%s\n", dlerror());
  return INVALID_IMAGE;
}

CudaResult cuModuleUnload(CudaModule module) {
  CudaResult result = cuCtxSynchronize();
  dlclose(module);
  return result;
}

CudaResult cuModuleGetFunction(CudaFunction *function, CudaModule module, const char *name) {
  *function = dlsym(module, "emulated_kernel");
  return *function && dlsym(module, name) ? CUDA_SUCCESS : INVALID_VALUE;
}

CudaResult cuFuncGetAttribute(int *value, unsigned name, CudaFunction function) {
  const EmulatedKernel *kernel = (const EmulatedKernel *)function;
  *value = name == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? kernel->max_threads : 0;
  return CUDA_SUCCESS;
}

static size_t padded(size_t size) {
  return (size + ARGUMENT_ALIGNMENT - 1) / ARGUMENT_ALIGNMENT * ARGUMENT_ALIGNMENT;
}

CudaResult cuLaunchKernelEx(const struct CUlaunchConfig_st *given, CudaFunction function,
                            void **arguments, void **extra) {
  const CudaLaunchConfig *config = (const CudaLaunchConfig *)given;
  const EmulatedKernel *kernel = (const EmulatedKernel *)function;
  dim3 size = {config->grid[0], config->grid[1], config->grid[2]};
  dim3 block = {config->block[0], config->block[1], config->block[2]};
  bool is_together = false;
  for (unsigned i = 0; i < config->attribute_count; i++)
    is_together |= config->attributes[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE ||
                   config->attributes[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  if (size.x - 1 >= INT32_MAX || size.y - 1 >= UINT16_MAX || size.z - 1 >= UINT16_MAX ||
      (uint64_t)block.x * block.y * block.z - 1 >= (uint64_t)kernel->max_threads ||
      config->shared_bytes > 0)
    return INVALID_VALUE;
  const size_t *sizes = kernel->parameter_sizes;
  size_t count = 0, bytes = 0;
  while (sizes[count]) bytes += padded(sizes[count++]);
  Command *command = command_new(bytes + count * sizeof(void *));
  void **copies = (void **)(command->data + bytes);
  for (size_t i = 0, offset = 0; i < count; offset += padded(sizes[i++]))
    copies[i] = memcpy(command->data + offset, arguments[i], sizes[i]);
  command->grid = (Grid){kernel, copies, size, block, is_together, 0};
  return submit(command);
}

CudaResult cuLaunchKernel(CudaFunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned x, unsigned y, unsigned z, unsigned shared, CudaStream stream,
                          void **arguments, void **extra) {
  CudaLaunchConfig config = {{grid_x, grid_y, grid_z}, {x, y, z}, .shared_bytes = shared};
  return cuLaunchKernelEx((const struct CUlaunchConfig_st *)&config, function, arguments, extra);
}

/* ---- The device, and calls that have nothing to do here ---- */

#define ANSWER(name, parameters, statement) \
  CudaResult name parameters { \
    statement; \
    return CUDA_SUCCESS; \
  }

/* clang-format off */
ANSWER(cuInit, (unsigned flags), )
ANSWER(cuDriverGetVersion, (int *version), *version = 13000)
ANSWER(cuGetErrorName, (CudaResult result, const char **name), *name = "EMULATED")
ANSWER(cuGetErrorString, (CudaResult result, const char **text),
       *text = result == CUDA_ERROR_LAUNCH_FAILED ? grid_fault_message
               : result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "invalid argument")
ANSWER(cuDeviceGetCount, (int *count), *count = 1)
ANSWER(cuDeviceGet, (int *device, int ordinal), *device = ordinal)
ANSWER(cuDeviceGetName, (char *name, int size, int device), (void)snprintf(name, size, "Emulator"))
ANSWER(cuDeviceTotalMem_v2, (size_t *bytes, int device), *bytes = DEVICE_MEMORY)
ANSWER(cuDevicePrimaryCtxRetain, (CudaContext *context, int device),
       *context = (CudaContext)&the_context)
ANSWER(cuCtxGetCurrent, (CudaContext *context), *context = (CudaContext)&the_context)
ANSWER(cuCtxPushCurrent_v2, (CudaContext context), )
ANSWER(cuCtxPopCurrent_v2, (CudaContext *context), *context = (CudaContext)&the_context)
ANSWER(cuCtxGetLimit, (size_t *value, unsigned name), *value = 0)
ANSWER(cuCtxSetLimit, (unsigned name, size_t value), )
ANSWER(cuFuncSetAttribute, (CudaFunction function, unsigned name, int value), )
ANSWER(cuStreamWaitEvent, (CudaStream stream, CudaEvent event, unsigned flags), )
ANSWER(cuEventRecord, (CudaEvent event, CudaStream stream), )
ANSWER(cuEventElapsedTime, (float *milliseconds, CudaEvent start, CudaEvent end), *milliseconds = 1)
ANSWER(cuEventDestroy_v2, (CudaEvent event), )
/* clang-format on */

CudaResult cuDeviceGetAttribute(int *value, unsigned name, int device) {
  switch (name) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = ARCHITECTURE / 10; break;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = ARCHITECTURE % 10; break;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = MULTIPROCESSORS; break;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
    *value = THREADS_PER_MULTIPROCESSOR;
    break;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = MAX_SHARED_BYTES; break;
  default: return INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

/* ---- require("emulator") gives a function that returns the counts so far ---- */

static int push_counts(lua_State *L) {
  lua_newtable(L);
#define SET_FIELD(name) lua_pushinteger(L, counts.name), lua_setfield(L, -2, #name);
  COUNTERS(SET_FIELD)
  return 1;
}

int luaopen_emulator(lua_State *L) {
  lua_pushcfunction(L, push_counts);
  return 1;
}
