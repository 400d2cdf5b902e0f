/* The CUDA driver and NVRTC, with two GPUs. The variables MOCK_... say what kind. */
#include "device/cuda/api.h"
#include "mock.h"

#include <stdint.h>

#define DECLARE(result, field, symbol, parameters) result symbol parameters;
CUDA_FUNCTIONS(DECLARE)
NVRTC_FUNCTIONS(DECLARE)

enum { GPU_COUNT = 2, DEEPEST_STACK = 64, NVRTC_INTERNAL_ERROR = 11 };

enum { MULTIPROCESSORS = 100, THREADS_PER_MULTIPROCESSOR = 100, FIRST_STACK = 1024 };

static size_t stack_limit = FIRST_STACK;
static char contexts[GPU_COUNT];
static _Thread_local CudaContext stack[DEEPEST_STACK];
static _Thread_local int depth;

static CudaResult in_context(void) {
  demand(depth > 0, "a context is current");
  return planned();
}

static CudaResult make(void *place, size_t size) {
  CudaResult result = in_context();
  void *handle = result ? NULL : handle_new(size);
  if (handle) memcpy(place, &handle, sizeof handle);
  return result;
}

static CudaResult release(void *handle) {
  demand(depth > 0, "a context is current");
  return handle_release(handle);
}

static CudaResult use(const void *handle) {
  demand(*(const volatile char *)handle == 0, "a handle is alive");
  return in_context();
}

static CudaResult move(void *to, const void *from, size_t size) {
  CudaResult result = in_context();
  if (!result) memcpy(to, from, size);
  return result;
}

static void *pointer(CudaAddress address) {
  return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

CudaResult cuInit(unsigned flags) {
  demand(flags == 0, "cuInit's flags are 0");
  return setting("MOCK_INIT_RESULT", CUDA_SUCCESS);
}

CudaResult cuDriverGetVersion(int *version) {
  *version = setting("MOCK_DRIVER_VERSION", 13000);
  return CUDA_SUCCESS;
}

CudaResult cuGetErrorName(CudaResult result, const char **name) {
  *name = result ? "MOCK_ERROR" : "MOCK_SUCCESS";
  return CUDA_SUCCESS;
}

CudaResult cuGetErrorString(CudaResult result, const char **text) {
  *text = result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "an injected fault";
  return CUDA_SUCCESS;
}

CudaResult cuDeviceGetCount(int *count) {
  *count = GPU_COUNT;
  return CUDA_SUCCESS;
}

CudaResult cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return planned();
}

CudaResult cuDeviceGetName(char *name, int size, int device) {
  (void)snprintf(name, size, "Mock %d", device);
  return planned();
}

CudaResult cuDeviceTotalMem_v2(size_t *bytes, int device) {
  *bytes = MOCK_MEMORY;
  return planned();
}

CudaResult cuDeviceGetAttribute(int *value, unsigned name, int device) {
  int architecture = setting("MOCK_ARCHITECTURE", 90);
  *value = name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR         ? architecture / 10
           : name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR       ? architecture % 10
           : name == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT           ? MULTIPROCESSORS
           : name == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR ? THREADS_PER_MULTIPROCESSOR
                                                                        : 100;
  return planned();
}

CudaResult cuDevicePrimaryCtxRetain(CudaContext *context, int device) {
  *context = (CudaContext)&contexts[device];
  return planned();
}

CudaResult cuCtxGetCurrent(CudaContext *context) {
  *context = depth > 0 ? stack[depth - 1] : NULL;
  return CUDA_SUCCESS;
}

CudaResult cuCtxPushCurrent_v2(CudaContext context) {
  demand(depth < DEEPEST_STACK, "contexts that are pushed get popped");
  stack[depth++] = context;
  return CUDA_SUCCESS;
}

CudaResult cuCtxPopCurrent_v2(CudaContext *context) {
  demand(depth > 0, "only what was pushed is popped");
  *context = stack[--depth];
  return CUDA_SUCCESS;
}

CudaResult cuCtxGetLimit(size_t *value, unsigned name) {
  *value = stack_limit;
  return in_context();
}

CudaResult cuCtxSetLimit(unsigned name, size_t value) {
  demand(value == FIRST_STACK, "the stack size is only ever restored");
  CudaResult result = in_context();
  if (!result) stack_limit = value;
  return result;
}

CudaResult cuMemAlloc_v2(CudaAddress *address, size_t size) {
  demand(size > 0, "an allocation is not empty");
  if (size + (stack_limit - FIRST_STACK) * MULTIPROCESSORS * THREADS_PER_MULTIPROCESSOR >
      MOCK_MEMORY)
    return CUDA_ERROR_OUT_OF_MEMORY;
  return make(address, size);
}

CudaResult cuMemFree_v2(CudaAddress address) {
  return release(pointer(address));
}

CudaResult cuMemHostAlloc(void **memory, size_t size, unsigned flags) {
  return make(memory, size);
}

CudaResult cuMemFreeHost(void *memory) {
  return release(memory);
}

CudaResult cuMemcpyHtoDAsync_v2(CudaAddress to, const void *from, size_t size, CudaStream stream) {
  return move(pointer(to), from, size);
}

CudaResult cuMemcpyDtoHAsync_v2(void *to, CudaAddress from, size_t size, CudaStream stream) {
  return move(to, pointer(from), size);
}

CudaResult cuMemcpyDtoDAsync_v2(CudaAddress to, CudaAddress from, size_t size, CudaStream stream) {
  return move(pointer(to), pointer(from), size);
}

CudaResult cuStreamSynchronize(CudaStream stream) {
  return in_context();
}

CudaResult cuStreamQuery(CudaStream stream) {
  return in_context();
}

CudaResult cuCtxSynchronize(void) {
  return in_context();
}

CudaResult cuStreamWaitEvent(CudaStream stream, CudaEvent event, unsigned flags) {
  return use(event);
}

CudaResult cuPointerGetAttributes(unsigned count, unsigned *names, void **values,
                                  CudaAddress address) {
  *(CudaAddress *)values[0] = address;
  return in_context();
}

CudaResult cuEventCreate(CudaEvent *event, unsigned flags) {
  return make(event, 1);
}

CudaResult cuEventDestroy_v2(CudaEvent event) {
  return release(event);
}

CudaResult cuEventRecord(CudaEvent event, CudaStream stream) {
  return use(event);
}

CudaResult cuEventElapsedTime(float *milliseconds, CudaEvent start, CudaEvent end) {
  *milliseconds = 1;
  return use(end);
}

CudaResult cuEventSynchronize(CudaEvent event) {
  return use(event);
}

CudaResult cuModuleLoadData(CudaModule *module, const void *image) {
  bool is_real = strncmp(image, "\177ELF", 4) == 0;
  demand(is_real || strcmp(image, MOCK_BINARY) == 0, "what is loaded is what was compiled");
  return make(module, 1);
}

CudaResult cuModuleUnload(CudaModule module) {
  return release(module);
}

CudaResult cuModuleGetFunction(CudaFunction *function, CudaModule module, const char *name) {
  *function = (CudaFunction)module;
  return use(module);
}

CudaResult cuFuncGetAttribute(int *value, unsigned name, CudaFunction function) {
  *value = name == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES ? setting("MOCK_LOCAL_BYTES", 0) : 1024;
  return use(function);
}

CudaResult cuFuncSetAttribute(CudaFunction function, unsigned name, int value) {
  return use(function);
}

CudaResult cuLaunchKernel(CudaFunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned x, unsigned y, unsigned z, unsigned shared, CudaStream stream,
                          void **arguments, void **extra) {
  demand(grid_x - 1 < INT32_MAX && grid_y - 1 < UINT16_MAX && grid_z - 1 < UINT16_MAX,
         "the grid is within CUDA's limits");
  demand((uint64_t)x * y * z - 1 < 1024 && z <= 64, "the block is within CUDA's limits");
  size_t local_bytes = setting("MOCK_LOCAL_BYTES", 0);
  if (local_bytes > stack_limit) stack_limit = local_bytes;
  return use(function);
}

CudaResult cuLaunchKernelEx(const struct CUlaunchConfig_st *given, CudaFunction function,
                            void **arguments, void **extra) {
  const CudaLaunchConfig *config = (const CudaLaunchConfig *)given;
  const unsigned *grid = config->grid, *block = config->block;
  demand(config->attribute_count == 0 || setting("MOCK_ARCHITECTURE", 90) >= 90,
         "only sm_90 and later overlap their launches");
  return cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                        config->shared_bytes, config->stream, arguments, extra);
}

/* ---- NVRTC ---- */

static const int ARCHITECTURES[] = {70, 75, 80, 86, 90};

static unsigned nvrtc_planned(void) {
  int code = planned();
  return code == CUDA_ERROR_OUT_OF_MEMORY ? NVRTC_ERROR_OUT_OF_MEMORY
         : code                           ? NVRTC_INTERNAL_ERROR
                                          : NVRTC_SUCCESS;
}

unsigned nvrtcVersion(int *major, int *minor) {
  *major = setting("MOCK_NVRTC_MAJOR", 13);
  *minor = 0;
  return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(unsigned result) {
  return "an injected fault";
}

unsigned nvrtcGetNumSupportedArchs(int *count) {
  *count = COUNT_OF(ARCHITECTURES);
  return nvrtc_planned();
}

unsigned nvrtcGetSupportedArchs(int *architectures) {
  memcpy(architectures, ARCHITECTURES, sizeof ARCHITECTURES);
  return nvrtc_planned();
}

unsigned nvrtcCreateProgram(NvrtcProgram *program, const char *source, const char *name, int count,
                            const char *const *headers, const char *const *header_names) {
  unsigned result = nvrtc_planned();
  if (!result) *program = handle_new(1);
  return result;
}

unsigned nvrtcDestroyProgram(NvrtcProgram *program) {
  return handle_release(*program);
}

unsigned nvrtcAddNameExpression(NvrtcProgram program, const char *name) {
  return nvrtc_planned();
}

unsigned nvrtcGetLoweredName(NvrtcProgram program, const char *name, const char **lowered) {
  *lowered = "lowered";
  return nvrtc_planned();
}

unsigned nvrtcCompileProgram(NvrtcProgram program, int count, const char *const *options) {
  if (getenv("MOCK_SHOWS_OPTIONS")) puts(options[0]);
  return nvrtc_planned();
}

#define OUTPUT(name, text) \
  unsigned nvrtcGet##name##Size(NvrtcProgram program, size_t *size) { \
    *size = sizeof(text); \
    return nvrtc_planned(); \
  } \
  unsigned nvrtcGet##name(NvrtcProgram program, char *output) { \
    memcpy(output, text, sizeof(text)); \
    return nvrtc_planned(); \
  }

OUTPUT(ProgramLog, "an injected fault")
OUTPUT(PTX, MOCK_BINARY)
OUTPUT(CUBIN, MOCK_BINARY)
