/* Declares the parts of OpenCL 1.2 that gpufunc uses. */
#ifndef GPUFUNC_DEVICE_OPENCL_API_H
#define GPUFUNC_DEVICE_OPENCL_API_H

#include "os/library.h"

#include <stddef.h>
#include <stdint.h>

typedef int32_t ClResult;
/* NOLINTBEGIN(bugprone-reserved-identifier): the standard's own tags */
typedef struct _cl_platform_id *ClPlatform;
typedef struct _cl_device_id *ClDevice;
typedef struct _cl_context *ClContext;
typedef struct _cl_command_queue *ClQueue;
typedef struct _cl_mem *ClBuffer;
typedef struct _cl_program *ClProgram;
typedef struct _cl_kernel *ClKernel;
typedef struct _cl_event *ClEvent;
/* NOLINTEND(bugprone-reserved-identifier) */

#define OPENCL_CONSTANTS(X) \
  X(CL_SUCCESS, 0) \
  X(CL_DEVICE_NOT_AVAILABLE, -2) \
  X(CL_COMPILER_NOT_AVAILABLE, -3) \
  X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
  X(CL_OUT_OF_RESOURCES, -5) \
  X(CL_OUT_OF_HOST_MEMORY, -6) \
  X(CL_BUILD_PROGRAM_FAILURE, -11) \
  X(CL_INVALID_VALUE, -30) \
  X(CL_INVALID_COMMAND_QUEUE, -36) \
  X(CL_INVALID_KERNEL_NAME, -46) \
  X(CL_INVALID_ARG_SIZE, -51) \
  X(CL_INVALID_KERNEL_ARGS, -52) \
  X(CL_INVALID_WORK_GROUP_SIZE, -54) \
  X(CL_INVALID_BUFFER_SIZE, -61) \
  X(CL_COMPLETE, 0) \
  X(CL_TRUE, 1) \
  X(CL_DEVICE_TYPE_CPU, 2) \
  X(CL_DEVICE_TYPE_GPU, 4) \
  X(CL_DEVICE_TYPE_ACCELERATOR, 8) \
  X(CL_PLATFORM_VERSION, 0x0901) \
  X(CL_PLATFORM_NAME, 0x0902) \
  X(CL_DEVICE_TYPE, 0x1000) \
  X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002) \
  X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
  X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
  X(CL_DEVICE_MAX_PARAMETER_SIZE, 0x1017) \
  X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B) \
  X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F) \
  X(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023) \
  X(CL_DEVICE_COMPILER_AVAILABLE, 0x1028) \
  X(CL_DEVICE_NAME, 0x102B) \
  X(CL_DRIVER_VERSION, 0x102D) \
  X(CL_DEVICE_VERSION, 0x102F) \
  X(CL_DEVICE_EXTENSIONS, 0x1030) \
  X(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032) \
  X(CL_DEVICE_HOST_UNIFIED_MEMORY, 0x1035) \
  X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7) \
  X(CL_CONTEXT_PLATFORM, 0x1084) \
  X(CL_MEM_READ_WRITE, 1) \
  X(CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 2) \
  X(CL_PROGRAM_BINARY_SIZES, 0x1165) \
  X(CL_PROGRAM_BINARIES, 0x1166) \
  X(CL_PROGRAM_BUILD_LOG, 0x1183) \
  X(CL_KERNEL_WORK_GROUP_SIZE, 0x11B0) \
  X(CL_EVENT_COMMAND_EXECUTION_STATUS, 0x11D3)

LIBRARY_CONSTANTS(OPENCL_CONSTANTS);

/* clang-format off */
#define OPENCL_FUNCTIONS(X) \
  X(ClResult, platforms, clGetPlatformIDs, (uint32_t, ClPlatform *, uint32_t *)) \
  X(ClResult, platform_info, clGetPlatformInfo, (ClPlatform, uint32_t, size_t, void *, size_t *)) \
  X(ClResult, devices, clGetDeviceIDs, (ClPlatform, uint64_t, uint32_t, ClDevice *, uint32_t *)) \
  X(ClResult, device_info, clGetDeviceInfo, (ClDevice, uint32_t, size_t, void *, size_t *)) \
  X(ClContext, context_create, clCreateContext, (const intptr_t *, uint32_t, const ClDevice *, \
    void (*)(const char *, const void *, size_t, void *), void *, ClResult *)) \
  X(ClResult, context_release, clReleaseContext, (ClContext)) \
  X(ClQueue, queue_create, clCreateCommandQueue, (ClContext, ClDevice, uint64_t, ClResult *)) \
  X(ClResult, queue_release, clReleaseCommandQueue, (ClQueue)) \
  X(ClResult, flush, clFlush, (ClQueue)) \
  X(ClResult, finish, clFinish, (ClQueue)) \
  X(ClResult, mark, clEnqueueMarkerWithWaitList, (ClQueue, uint32_t, const ClEvent *, ClEvent *)) \
  X(ClResult, event_info, clGetEventInfo, (ClEvent, uint32_t, size_t, void *, size_t *)) \
  X(ClResult, event_release, clReleaseEvent, (ClEvent)) \
  X(ClBuffer, buffer_create, clCreateBuffer, (ClContext, uint64_t, size_t, void *, ClResult *)) \
  X(ClResult, buffer_release, clReleaseMemObject, (ClBuffer)) \
  X(ClResult, migrate, clEnqueueMigrateMemObjects, (ClQueue, uint32_t, const ClBuffer *, \
    uint64_t, uint32_t, const ClEvent *, ClEvent *)) \
  X(ClResult, upload, clEnqueueWriteBuffer, (ClQueue, ClBuffer, uint32_t, size_t, size_t, \
    const void *, uint32_t, const ClEvent *, ClEvent *)) \
  X(ClResult, download, clEnqueueReadBuffer, (ClQueue, ClBuffer, uint32_t, size_t, size_t, \
    void *, uint32_t, const ClEvent *, ClEvent *)) \
  X(ClResult, copy, clEnqueueCopyBuffer, (ClQueue, ClBuffer, ClBuffer, size_t, size_t, size_t, \
    uint32_t, const ClEvent *, ClEvent *)) \
  X(ClProgram, program_from_source, clCreateProgramWithSource, (ClContext, uint32_t, \
    const char **, const size_t *, ClResult *)) \
  X(ClProgram, program_from_binary, clCreateProgramWithBinary, (ClContext, uint32_t, \
    const ClDevice *, const size_t *, const unsigned char **, ClResult *, ClResult *)) \
  X(ClResult, build, clBuildProgram, (ClProgram, uint32_t, const ClDevice *, const char *, \
    void (*)(ClProgram, void *), void *)) \
  X(ClResult, build_info, clGetProgramBuildInfo, (ClProgram, ClDevice, uint32_t, size_t, void *, \
    size_t *)) \
  X(ClResult, program_info, clGetProgramInfo, (ClProgram, uint32_t, size_t, void *, size_t *)) \
  X(ClResult, program_release, clReleaseProgram, (ClProgram)) \
  X(ClKernel, kernel_create, clCreateKernel, (ClProgram, const char *, ClResult *)) \
  X(ClResult, kernel_info, clGetKernelWorkGroupInfo, (ClKernel, ClDevice, uint32_t, size_t, \
    void *, size_t *)) \
  X(ClResult, kernel_release, clReleaseKernel, (ClKernel)) \
  X(ClResult, set_argument, clSetKernelArg, (ClKernel, uint32_t, size_t, const void *)) \
  X(ClResult, launch, clEnqueueNDRangeKernel, (ClQueue, ClKernel, uint32_t, const size_t *, \
    const size_t *, const size_t *, uint32_t, const ClEvent *, ClEvent *))
/* clang-format on */

typedef struct {
  OPENCL_FUNCTIONS(LIBRARY_FIELD)
} ClFunctions;

#endif
