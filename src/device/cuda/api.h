/* Declares the parts of the CUDA Driver API and of NVRTC that gpufunc uses. */
#ifndef GPUFUNC_DEVICE_CUDA_API_H
#define GPUFUNC_DEVICE_CUDA_API_H

#include "os/library.h"

#include <stddef.h>

typedef unsigned CudaResult;
typedef unsigned long long CudaAddress;
typedef struct CUctx_st *CudaContext;
typedef struct CUstream_st *CudaStream;
typedef struct CUevent_st *CudaEvent;
typedef struct CUmod_st *CudaModule;
typedef struct CUfunc_st *CudaFunction;
typedef struct _nvrtcProgram *NvrtcProgram; /* NOLINT(bugprone-reserved-identifier) */

typedef struct {
  unsigned id;
  _Alignas(8) int value[16];
} CudaLaunchAttribute;

/* This has the layout of struct CUlaunchConfig_st. */
typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  CudaStream stream;
  const CudaLaunchAttribute *attributes;
  unsigned attribute_count;
} CudaLaunchConfig;

struct CUlaunchConfig_st;

#define CUDA_CONSTANTS(X) \
  X(CUDA_SUCCESS, 0) \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
  X(CUDA_ERROR_NO_DEVICE, 100) \
  X(CUDA_ERROR_ECC_UNCORRECTABLE, 214) \
  X(CUDA_ERROR_NOT_READY, 600) \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700) \
  X(CUDA_ERROR_LAUNCH_TIMEOUT, 702) \
  X(CUDA_ERROR_ASSERT, 710) \
  X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714) \
  X(CUDA_ERROR_LAUNCH_FAILED, 719) \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0) \
  X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1) \
  X(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3) \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14) \
  X(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2) \
  X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4) \
  X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
  X(CU_LIMIT_STACK_SIZE, 0) \
  X(CU_EVENT_DISABLE_TIMING, 2) \
  X(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3) \
  X(NVRTC_SUCCESS, 0) \
  X(NVRTC_ERROR_OUT_OF_MEMORY, 1)

LIBRARY_CONSTANTS(CUDA_CONSTANTS);

/* clang-format off */
#define CUDA_FUNCTIONS(X) \
  X(CudaResult, init, cuInit, (unsigned)) \
  X(CudaResult, version, cuDriverGetVersion, (int *)) \
  X(CudaResult, error_name, cuGetErrorName, (CudaResult, const char **)) \
  X(CudaResult, error_string, cuGetErrorString, (CudaResult, const char **)) \
  X(CudaResult, device_count, cuDeviceGetCount, (int *)) \
  X(CudaResult, device_get, cuDeviceGet, (int *, int)) \
  X(CudaResult, device_name, cuDeviceGetName, (char *, int, int)) \
  X(CudaResult, device_memory, cuDeviceTotalMem_v2, (size_t *, int)) \
  X(CudaResult, device_attribute, cuDeviceGetAttribute, (int *, unsigned, int)) \
  X(CudaResult, context_retain, cuDevicePrimaryCtxRetain, (CudaContext *, int)) \
  X(CudaResult, context_get, cuCtxGetCurrent, (CudaContext *)) \
  X(CudaResult, context_push, cuCtxPushCurrent_v2, (CudaContext)) \
  X(CudaResult, context_pop, cuCtxPopCurrent_v2, (CudaContext *)) \
  X(CudaResult, context_wait, cuCtxSynchronize, (void)) \
  X(CudaResult, limit_get, cuCtxGetLimit, (size_t *, unsigned)) \
  X(CudaResult, limit_set, cuCtxSetLimit, (unsigned, size_t)) \
  X(CudaResult, pointer_attributes, cuPointerGetAttributes, (unsigned, unsigned *, void **, \
    CudaAddress)) \
  X(CudaResult, allocate, cuMemAlloc_v2, (CudaAddress *, size_t)) \
  X(CudaResult, free, cuMemFree_v2, (CudaAddress)) \
  X(CudaResult, allocate_pinned, cuMemHostAlloc, (void **, size_t, unsigned)) \
  X(CudaResult, free_pinned, cuMemFreeHost, (void *)) \
  X(CudaResult, upload, cuMemcpyHtoDAsync_v2, (CudaAddress, const void *, size_t, CudaStream)) \
  X(CudaResult, download, cuMemcpyDtoHAsync_v2, (void *, CudaAddress, size_t, CudaStream)) \
  X(CudaResult, copy, cuMemcpyDtoDAsync_v2, (CudaAddress, CudaAddress, size_t, CudaStream)) \
  X(CudaResult, stream_wait, cuStreamSynchronize, (CudaStream)) \
  X(CudaResult, stream_query, cuStreamQuery, (CudaStream)) \
  X(CudaResult, stream_follow, cuStreamWaitEvent, (CudaStream, CudaEvent, unsigned)) \
  X(CudaResult, event_create, cuEventCreate, (CudaEvent *, unsigned)) \
  X(CudaResult, event_destroy, cuEventDestroy_v2, (CudaEvent)) \
  X(CudaResult, event_record, cuEventRecord, (CudaEvent, CudaStream)) \
  X(CudaResult, event_elapsed, cuEventElapsedTime, (float *, CudaEvent, CudaEvent)) \
  X(CudaResult, event_wait, cuEventSynchronize, (CudaEvent)) \
  X(CudaResult, module_load, cuModuleLoadData, (CudaModule *, const void *)) \
  X(CudaResult, module_unload, cuModuleUnload, (CudaModule)) \
  X(CudaResult, module_function, cuModuleGetFunction, (CudaFunction *, CudaModule, const char *)) \
  X(CudaResult, function_attribute, cuFuncGetAttribute, (int *, unsigned, CudaFunction)) \
  X(CudaResult, function_set_attribute, cuFuncSetAttribute, (CudaFunction, unsigned, int)) \
  X(CudaResult, launch, cuLaunchKernel, (CudaFunction, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, unsigned, CudaStream, void **, void **)) \
  X(CudaResult, launch_with, cuLaunchKernelEx, (const struct CUlaunchConfig_st *, CudaFunction, \
    void **, void **))

#define NVRTC_FUNCTIONS(X) \
  X(unsigned, version, nvrtcVersion, (int *, int *)) \
  X(const char *, error_string, nvrtcGetErrorString, (unsigned)) \
  X(unsigned, architecture_count, nvrtcGetNumSupportedArchs, (int *)) \
  X(unsigned, architectures, nvrtcGetSupportedArchs, (int *)) \
  X(unsigned, create, nvrtcCreateProgram, (NvrtcProgram *, const char *, const char *, int, \
    const char *const *, const char *const *)) \
  X(unsigned, destroy, nvrtcDestroyProgram, (NvrtcProgram *)) \
  X(unsigned, compile, nvrtcCompileProgram, (NvrtcProgram, int, const char *const *)) \
  X(unsigned, ask_name, nvrtcAddNameExpression, (NvrtcProgram, const char *)) \
  X(unsigned, mangled_name, nvrtcGetLoweredName, (NvrtcProgram, const char *, const char **)) \
  X(unsigned, log_size, nvrtcGetProgramLogSize, (NvrtcProgram, size_t *)) \
  X(unsigned, log, nvrtcGetProgramLog, (NvrtcProgram, char *)) \
  X(unsigned, ptx_size, nvrtcGetPTXSize, (NvrtcProgram, size_t *)) \
  X(unsigned, ptx, nvrtcGetPTX, (NvrtcProgram, char *)) \
  X(unsigned, cubin_size, nvrtcGetCUBINSize, (NvrtcProgram, size_t *)) \
  X(unsigned, cubin, nvrtcGetCUBIN, (NvrtcProgram, char *))
/* clang-format on */

typedef struct {
  CUDA_FUNCTIONS(LIBRARY_FIELD)
} CudaFunctions;

typedef struct {
  NVRTC_FUNCTIONS(LIBRARY_FIELD)
} NvrtcFunctions;

#endif
