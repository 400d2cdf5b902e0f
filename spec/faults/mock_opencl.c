/* An OpenCL loader with one device, which has the least that OpenCL 1.2 allows, and f64. */
#include "device/opencl/api.h"
#include "mock.h"

#define DECLARE(result, field, symbol, parameters) result symbol parameters;
OPENCL_FUNCTIONS(DECLARE)

enum { WORK_GROUP_SIZE = 128, PARAMETER_BYTES = 1024, LOCAL_BYTES = 32 << 10 };

static char only_one;

static ClResult answer(const void *value, size_t size, size_t room, void *place, size_t *needed) {
  ClResult result = place && room < size ? CL_INVALID_VALUE : planned();
  if (!result && place) memcpy(place, value, size);
  if (!result && needed) *needed = size;
  return result;
}

static ClResult answer_text(const char *text, size_t room, void *place, size_t *needed) {
  return answer(text, strlen(text) + 1, room, place, needed);
}

static void *make(size_t size, ClResult *result) {
  *result = planned();
  return *result ? NULL : handle_new(size);
}

static ClResult use(const void *handle) {
  demand(*(const volatile char *)handle == 0, "a handle is alive");
  return planned();
}

static ClResult move(ClQueue queue, void *to, const void *from, size_t size) {
  demand(size > 0, "a transfer is not empty");
  ClResult result = use(queue);
  if (!result) memcpy(to, from, size); /* AddressSanitizer refuses an overlap, as OpenCL does */
  return result;
}

ClResult clGetPlatformIDs(uint32_t room, ClPlatform *platforms, uint32_t *count) {
  *platforms = (ClPlatform)&only_one;
  *count = setting("MOCK_PLATFORMS", 1);
  return CL_SUCCESS;
}

ClResult clGetPlatformInfo(ClPlatform platform, uint32_t name, size_t room, void *place,
                           size_t *needed) {
  return answer_text("Mock", room, place, needed);
}

ClResult clGetDeviceIDs(ClPlatform platform, uint64_t types, uint32_t room, ClDevice *devices,
                        uint32_t *count) {
  *devices = (ClDevice)&only_one;
  *count = 1;
  return CL_SUCCESS;
}

ClResult clGetDeviceInfo(ClDevice device, uint32_t name, size_t room, void *place, size_t *needed) {
  uint64_t number = 1;
  const char *version = getenv("MOCK_OPENCL_VERSION");
  switch (name) {
  case CL_DEVICE_NAME:
  case CL_DRIVER_VERSION: return answer_text("Mock", room, place, needed);
  case CL_DEVICE_VERSION: return answer_text(version ? version : "OpenCL 1.2", room, place, needed);
  case CL_DEVICE_EXTENSIONS: return answer_text("cl_khr_int64_base_atomics", room, place, needed);
  case CL_DEVICE_MAX_WORK_GROUP_SIZE: number = WORK_GROUP_SIZE; break;
  case CL_DEVICE_MAX_PARAMETER_SIZE: number = PARAMETER_BYTES; break;
  case CL_DEVICE_LOCAL_MEM_SIZE: number = LOCAL_BYTES; break;
  case CL_DEVICE_GLOBAL_MEM_SIZE: number = MOCK_MEMORY; break;
  case CL_DEVICE_MAX_MEM_ALLOC_SIZE: number = MOCK_MEMORY / 4; break;
  case CL_DEVICE_DOUBLE_FP_CONFIG: number = setting("MOCK_HAS_F64", 1); break;
  default: break;
  }
  return answer(&number, sizeof number, room, place, needed);
}

ClContext clCreateContext(const intptr_t *properties, uint32_t count, const ClDevice *devices,
                          void (*notify)(const char *, const void *, size_t, void *), void *data,
                          ClResult *result) {
  return make(1, result);
}

ClQueue clCreateCommandQueue(ClContext context, ClDevice device, uint64_t flags, ClResult *result) {
  return make(1, result);
}

ClBuffer clCreateBuffer(ClContext context, uint64_t flags, size_t size, void *host,
                        ClResult *result) {
  *result = CL_INVALID_BUFFER_SIZE;
  return size == 0 || size > MOCK_MEMORY / 4 ? NULL : make(size, result);
}

ClProgram clCreateProgramWithSource(ClContext context, uint32_t count, const char **texts,
                                    const size_t *lengths, ClResult *result) {
  return make(1, result);
}

ClProgram clCreateProgramWithBinary(ClContext context, uint32_t count, const ClDevice *devices,
                                    const size_t *sizes, const unsigned char **binaries,
                                    ClResult *statuses, ClResult *result) {
  demand(*sizes == sizeof MOCK_BINARY && memcmp(*binaries, MOCK_BINARY, *sizes) == 0,
         "what is loaded is what was compiled");
  return make(1, result);
}

ClKernel clCreateKernel(ClProgram program, const char *name, ClResult *result) {
  return make(1, result);
}

#define RELEASE(name, Type) \
  ClResult clRelease##name(Type handle) { \
    return handle_release(handle); \
  }

RELEASE(Context, ClContext)
RELEASE(CommandQueue, ClQueue)
RELEASE(MemObject, ClBuffer)
RELEASE(Program, ClProgram)
RELEASE(Kernel, ClKernel)
RELEASE(Event, ClEvent)

static size_t kernel_group_size(void) {
  return setting("MOCK_KERNEL_GROUP_SIZE", WORK_GROUP_SIZE);
}

ClResult clGetKernelWorkGroupInfo(ClKernel kernel, ClDevice device, uint32_t name, size_t room,
                                  void *place, size_t *needed) {
  return answer(&(size_t){kernel_group_size()}, sizeof(size_t), room, place, needed);
}

/* With MOCK_IS_BUSY, nothing in the queue ever ends. */
ClResult clGetEventInfo(ClEvent event, uint32_t name, size_t room, void *place, size_t *needed) {
  return answer(&(ClResult){setting("MOCK_IS_BUSY", CL_COMPLETE)}, sizeof(ClResult), room, place,
                needed);
}

ClResult clFlush(ClQueue queue) {
  return use(queue);
}

ClResult clFinish(ClQueue queue) {
  return use(queue);
}

#define EVENTS uint32_t wait_count, const ClEvent *waits, ClEvent *event

ClResult clEnqueueMarkerWithWaitList(ClQueue queue, EVENTS) {
  ClResult result;
  *event = make(1, &result);
  return result;
}

ClResult clEnqueueMigrateMemObjects(ClQueue queue, uint32_t count, const ClBuffer *buffers,
                                    uint64_t flags, EVENTS) {
  return use(queue);
}

ClResult clEnqueueWriteBuffer(ClQueue queue, ClBuffer to, uint32_t blocks, size_t offset,
                              size_t size, const void *from, EVENTS) {
  return move(queue, (char *)to + offset, from, size);
}

ClResult clEnqueueReadBuffer(ClQueue queue, ClBuffer from, uint32_t blocks, size_t offset,
                             size_t size, void *to, EVENTS) {
  return move(queue, to, (char *)from + offset, size);
}

ClResult clEnqueueCopyBuffer(ClQueue queue, ClBuffer from, ClBuffer to, size_t from_offset,
                             size_t to_offset, size_t size, EVENTS) {
  return move(queue, (char *)to + to_offset, (char *)from + from_offset, size);
}

ClResult clBuildProgram(ClProgram program, uint32_t count, const ClDevice *devices,
                        const char *options, void (*notify)(ClProgram, void *), void *data) {
  return use(program);
}

ClResult clGetProgramBuildInfo(ClProgram program, ClDevice device, uint32_t name, size_t room,
                               void *place, size_t *needed) {
  return answer_text("an injected fault", room, place, needed);
}

ClResult clGetProgramInfo(ClProgram program, uint32_t name, size_t room, void *place,
                          size_t *needed) {
  size_t size = sizeof MOCK_BINARY;
  if (name == CL_PROGRAM_BINARY_SIZES) return answer(&size, sizeof size, room, place, needed);
  return answer_text(MOCK_BINARY, size, *(void **)place, NULL);
}

ClResult clSetKernelArg(ClKernel kernel, uint32_t index, size_t size, const void *value) {
  demand(index * sizeof(void *) + size <= PARAMETER_BYTES, "the arguments are within the limit");
  return use(kernel);
}

ClResult clEnqueueNDRangeKernel(ClQueue queue, ClKernel kernel, uint32_t dimensions,
                                const size_t *offsets, const size_t *global, const size_t *local,
                                EVENTS) {
  demand(local[0] * local[1] * local[2] - 1 < kernel_group_size(),
         "the work-group is within the limit");
  for (uint32_t axis = 0; axis < dimensions; axis++)
    demand(global[axis] > 0 && global[axis] % local[axis] == 0, "work-groups tile the range");
  return use(kernel);
}
