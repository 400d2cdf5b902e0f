/* Compiles only if our declarations of the vendors' interfaces agree with their own headers. */
#define SAME_CONSTANT(name, value) _Static_assert((name) == (value), #name);
#define LIBRARY_CONSTANTS(list) list(SAME_CONSTANT) struct Unused
#define SAME_FUNCTION(result, field, symbol, parameters) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), #symbol);
#define SAME_PLACE(Ours, field, Theirs, original) \
  _Static_assert(sizeof(Ours) == sizeof(Theirs) && \
                     offsetof(Ours, field) == offsetof(Theirs, original), \
                 #original)

#ifdef CHECK_CUDA
#include <cuda.h>
#include <nvrtc.h>

#include "device/cuda/api.h"

CUDA_FUNCTIONS(SAME_FUNCTION)
NVRTC_FUNCTIONS(SAME_FUNCTION)

SAME_PLACE(CudaLaunchAttribute, value, CUlaunchAttribute, value);
SAME_PLACE(CudaLaunchConfig, block, CUlaunchConfig, blockDimX);
SAME_PLACE(CudaLaunchConfig, shared_bytes, CUlaunchConfig, sharedMemBytes);
SAME_PLACE(CudaLaunchConfig, stream, CUlaunchConfig, hStream);
SAME_PLACE(CudaLaunchConfig, attributes, CUlaunchConfig, attrs);
SAME_PLACE(CudaLaunchConfig, attribute_count, CUlaunchConfig, numAttrs);
#endif

#ifdef CHECK_OPENCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "device/opencl/api.h"

OPENCL_FUNCTIONS(SAME_FUNCTION)
#endif

#ifdef CHECK_DLPACK
#include <dlpack/dlpack.h>

#include "base/dlpack.h"

#define SAME_VALUE(name, original, value) _Static_assert((original) == (value), #original);
#define SAME_FIELD(field) \
  _Static_assert(offsetof(DlpackTensor, field) == offsetof(DLManagedTensorVersioned, field) && \
                     sizeof((DlpackTensor){0}.field) == \
                         sizeof((DLManagedTensorVersioned){0}.field), \
                 #field)

DL_CONSTANTS(SAME_VALUE)
_Static_assert(sizeof(DlpackTensor) == sizeof(DLManagedTensorVersioned), "the size");
SAME_FIELD(version.major);
SAME_FIELD(version.minor);
SAME_FIELD(manager_ctx);
SAME_FIELD(deleter);
SAME_FIELD(flags);
SAME_FIELD(dl_tensor.data);
SAME_FIELD(dl_tensor.device.device_type);
SAME_FIELD(dl_tensor.device.device_id);
SAME_FIELD(dl_tensor.ndim);
SAME_FIELD(dl_tensor.dtype.code);
SAME_FIELD(dl_tensor.dtype.bits);
SAME_FIELD(dl_tensor.dtype.lanes);
SAME_FIELD(dl_tensor.shape);
SAME_FIELD(dl_tensor.strides);
SAME_FIELD(dl_tensor.byte_offset);
#endif

#ifdef CHECK_FILES
#include <png.h>
#include <stddef.h>
#include <zip.h>

#include "formats/libpng.h"
#include "formats/libzip.h"

PNG_FUNCTIONS(SAME_FUNCTION)
ZIP_FUNCTIONS(SAME_FUNCTION)
SAME_PLACE(ZipError, code, zip_error_t, zip_err);
SAME_PLACE(ZipSeek, offset, zip_source_args_seek_t, offset);
SAME_PLACE(ZipSeek, whence, zip_source_args_seek_t, whence);
SAME_PLACE(ZipStat, valid, zip_stat_t, valid);
SAME_PLACE(ZipStat, name, zip_stat_t, name);
SAME_PLACE(ZipStat, size, zip_stat_t, size);
SAME_PLACE(ZipStat, compressed_size, zip_stat_t, comp_size);
SAME_PLACE(ZipStat, time, zip_stat_t, mtime);
SAME_PLACE(ZipStat, method, zip_stat_t, comp_method);
SAME_PLACE(ZipStat, encryption, zip_stat_t, encryption_method);
#endif
