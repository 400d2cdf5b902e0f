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

#ifdef CHECK_CUDA_NUMERICS
#include <cublas_v2.h>
#include <cufftXt.h>
#include <cusolverDn.h>

#include "device/cuda/numerics/api.h"

CUBLAS_FUNCTIONS(SAME_FUNCTION)
CUBLAS_TYPED_FUNCTIONS(SAME_FUNCTION, S, float)
CUBLAS_TYPED_FUNCTIONS(SAME_FUNCTION, D, double)
CUBLAS_TYPED_FUNCTIONS(SAME_FUNCTION, C, cuComplex)
CUBLAS_TYPED_FUNCTIONS(SAME_FUNCTION, Z, cuDoubleComplex)
CUSOLVER_FUNCTIONS(SAME_FUNCTION)
CUSOLVER_TYPED_FUNCTIONS(SAME_FUNCTION, S, or, sy, float, float)
CUSOLVER_TYPED_FUNCTIONS(SAME_FUNCTION, D, or, sy, double, double)
CUSOLVER_TYPED_FUNCTIONS(SAME_FUNCTION, C, un, he, cuComplex, float)
CUSOLVER_TYPED_FUNCTIONS(SAME_FUNCTION, Z, un, he, cuDoubleComplex, double)
CUFFT_FUNCTIONS(SAME_FUNCTION)
#endif

#ifdef CHECK_BLAS
#include <cblas.h>
#include <f77blas.h>
#include <fftw3.h>

#include "device/cpu/numerics/fftw_api.h"
#include "device/cpu/numerics/openblas_api.h"

OPENBLAS_FUNCTIONS(SAME_FUNCTION)
BLAS_FUNCTIONS(SAME_FUNCTION, s, float)
BLAS_FUNCTIONS(SAME_FUNCTION, d, double)
BLAS_FUNCTIONS(SAME_FUNCTION, c, float)
BLAS_FUNCTIONS(SAME_FUNCTION, z, double)
FFTW_FUNCTIONS(SAME_FUNCTION, fftwf, fftwf_plan, float, fftwf_complex)
FFTW_FUNCTIONS(SAME_FUNCTION, fftw, fftw_plan, double, fftw_complex)
SAME_PLACE(FftwAxis, input_stride, fftw_iodim64, is);
SAME_PLACE(FftwAxis, output_stride, fftw_iodim64, os);
#endif

#ifdef CHECK_LAPACK
#include <lapack.h>

#include "device/cpu/numerics/openblas_api.h"

LAPACK_FUNCTIONS(SAME_FUNCTION, s, or, float)
LAPACK_FUNCTIONS(SAME_FUNCTION, d, or, double)
LAPACK_FUNCTIONS(SAME_FUNCTION, c, un, float _Complex)
LAPACK_FUNCTIONS(SAME_FUNCTION, z, un, double _Complex)
LAPACK_REAL_FUNCTIONS(SAME_FUNCTION, s, float)
LAPACK_REAL_FUNCTIONS(SAME_FUNCTION, d, double)
LAPACK_COMPLEX_FUNCTIONS(SAME_FUNCTION, c, float _Complex, float)
LAPACK_COMPLEX_FUNCTIONS(SAME_FUNCTION, z, double _Complex, double)
#endif

#ifdef CHECK_OPENCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <clblast_c.h>

#include "device/opencl/clblast_api.h"

OPENCL_FUNCTIONS(SAME_FUNCTION)
CLBLAST_FUNCTIONS(SAME_FUNCTION, cl_float2, cl_double2)
SAME_PLACE(ClComplex64, im, cl_float2, s[1]);
SAME_PLACE(ClComplex128, im, cl_double2, s[1]);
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
