/* Declares the parts of cuBLAS, cuSOLVER and cuFFT that gpufunc uses. In the typed lists, `p` is a
 * dtype's letter, T its type and R its real type. Enumerations are `unsigned`. */
#ifndef GPUFUNC_DEVICE_CUDA_NUMERICS_API_H
#define GPUFUNC_DEVICE_CUDA_NUMERICS_API_H

#include "os/library.h"

#include <stddef.h>

typedef struct CUstream_st *LibraryStream;
typedef struct cublasContext *CublasHandle;
typedef struct cusolverDnContext *CusolverHandle;
typedef struct syevjInfo *EighOptions;
typedef struct gesvdjInfo *SvdOptions;

#define CUDA_NUMERICS_CONSTANTS(X) \
  X(CUDA_R_32F, 0) \
  X(CUDA_R_64F, 1) \
  X(CUDA_R_16F, 2) \
  X(CUDA_C_32F, 4) \
  X(CUDA_C_64F, 5) \
  X(CUDA_R_16BF, 14) \
  X(CUBLAS_STATUS_ALLOC_FAILED, 3) \
  X(CUBLAS_OP_N, 0) \
  X(CUBLAS_OP_T, 1) \
  X(CUBLAS_FILL_MODE_LOWER, 0) \
  X(CUBLAS_FILL_MODE_UPPER, 1) \
  X(CUBLAS_DIAG_NON_UNIT, 0) \
  X(CUBLAS_SIDE_LEFT, 0) \
  X(CUBLAS_GEMM_DEFAULT, -1) \
  X(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16) \
  X(CUBLAS_COMPUTE_32F, 68) \
  X(CUBLAS_COMPUTE_64F, 70) \
  X(CUBLAS_COMPUTE_32F_FAST_TF32, 77) \
  X(CUSOLVER_STATUS_ALLOC_FAILED, 2) \
  X(CUSOLVER_EIG_MODE_VECTOR, 1) \
  X(CUFFT_ALLOC_FAILED, 2) \
  X(CUFFT_FORWARD, -1) \
  X(CUFFT_INVERSE, 1) \
  X(CUFFT_C2C, 0x29) \
  X(CUFFT_R2C, 0x2a) \
  X(CUFFT_C2R, 0x2c) \
  X(CUFFT_Z2Z, 0x69) \
  X(CUFFT_D2Z, 0x6a) \
  X(CUFFT_Z2D, 0x6c)

LIBRARY_CONSTANTS(CUDA_NUMERICS_CONSTANTS);

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define CUBLAS_FUNCTIONS(X) \
  X(unsigned, create, cublasCreate_v2, (CublasHandle *)) \
  X(unsigned, destroy, cublasDestroy_v2, (CublasHandle)) \
  X(unsigned, set_stream, cublasSetStream_v2, (CublasHandle, LibraryStream)) \
  X(unsigned, set_math, cublasSetMathMode, (CublasHandle, unsigned)) \
  X(unsigned, gemm, cublasGemmEx, (CublasHandle, unsigned, unsigned, int, int, int, const void *, \
    const void *, unsigned, int, const void *, unsigned, int, const void *, void *, unsigned, int, \
    unsigned, int)) \
  X(unsigned, gemm_batch, cublasGemmStridedBatchedEx, (CublasHandle, unsigned, unsigned, int, int, \
    int, const void *, const void *, unsigned, int, long long, const void *, unsigned, int, \
    long long, const void *, void *, unsigned, int, long long, int, unsigned, int))

#define CUBLAS_TYPED_FUNCTIONS(X, p, T) \
  X(unsigned, trsm, cublas##p##trsm_v2, (CublasHandle, unsigned, unsigned, unsigned, unsigned, \
    int, int, const T *, const T *, int, T *, int)) \
  X(unsigned, trsm_batch, cublas##p##trsmBatched, (CublasHandle, unsigned, unsigned, unsigned, \
    unsigned, int, int, const T *, const T *const *, int, T *const *, int, int)) \
  X(unsigned, getrf_batch, cublas##p##getrfBatched, (CublasHandle, int, T *const *, int, int *, \
    int *, int)) \
  X(unsigned, getrs_batch, cublas##p##getrsBatched, (CublasHandle, unsigned, int, int, \
    const T *const *, int, const int *, T *const *, int, int *, int))

#define CUSOLVER_FUNCTIONS(X) \
  X(unsigned, create, cusolverDnCreate, (CusolverHandle *)) \
  X(unsigned, destroy, cusolverDnDestroy, (CusolverHandle)) \
  X(unsigned, set_stream, cusolverDnSetStream, (CusolverHandle, LibraryStream)) \
  X(unsigned, create_eigh_options, cusolverDnCreateSyevjInfo, (EighOptions *)) \
  X(unsigned, destroy_eigh_options, cusolverDnDestroySyevjInfo, (EighOptions)) \
  X(unsigned, create_svd_options, cusolverDnCreateGesvdjInfo, (SvdOptions *)) \
  X(unsigned, destroy_svd_options, cusolverDnDestroyGesvdjInfo, (SvdOptions))

#define CUSOLVER_TYPED_FUNCTIONS(X, p, orthogonal, symmetric, T, R) \
  X(unsigned, getrf_size, cusolverDn##p##getrf_bufferSize, (CusolverHandle, int, int, T *, int, \
    int *)) \
  X(unsigned, getrf, cusolverDn##p##getrf, (CusolverHandle, int, int, T *, int, T *, int *, \
    int *)) \
  X(unsigned, getrs, cusolverDn##p##getrs, (CusolverHandle, unsigned, int, int, const T *, int, \
    const int *, T *, int, int *)) \
  X(unsigned, potrf_size, cusolverDn##p##potrf_bufferSize, (CusolverHandle, unsigned, int, T *, \
    int, int *)) \
  X(unsigned, potrf, cusolverDn##p##potrf, (CusolverHandle, unsigned, int, T *, int, T *, int, \
    int *)) \
  X(unsigned, potrf_batch, cusolverDn##p##potrfBatched, (CusolverHandle, unsigned, int, T **, int, \
    int *, int)) \
  X(unsigned, geqrf_size, cusolverDn##p##geqrf_bufferSize, (CusolverHandle, int, int, T *, int, \
    int *)) \
  X(unsigned, geqrf, cusolverDn##p##geqrf, (CusolverHandle, int, int, T *, int, T *, T *, int, \
    int *)) \
  X(unsigned, orgqr_size, cusolverDn##p##orthogonal##gqr_bufferSize, (CusolverHandle, int, int, \
    int, const T *, int, const T *, int *)) \
  X(unsigned, orgqr, cusolverDn##p##orthogonal##gqr, (CusolverHandle, int, int, int, T *, int, \
    const T *, T *, int, int *)) \
  X(unsigned, syevd_size, cusolverDn##p##symmetric##evd_bufferSize, (CusolverHandle, unsigned, \
    unsigned, int, const T *, int, const R *, int *)) \
  X(unsigned, syevd, cusolverDn##p##symmetric##evd, (CusolverHandle, unsigned, unsigned, int, T *, \
    int, R *, T *, int, int *)) \
  X(unsigned, syevj_batch_size, cusolverDn##p##symmetric##evjBatched_bufferSize, (CusolverHandle, \
    unsigned, unsigned, int, const T *, int, const R *, int *, EighOptions, int)) \
  X(unsigned, syevj_batch, cusolverDn##p##symmetric##evjBatched, (CusolverHandle, unsigned, \
    unsigned, int, T *, int, R *, T *, int, int *, EighOptions, int)) \
  X(unsigned, gesvdj_size, cusolverDn##p##gesvdj_bufferSize, (CusolverHandle, unsigned, int, int, \
    int, const T *, int, const R *, const T *, int, const T *, int, int *, SvdOptions)) \
  X(unsigned, gesvdj, cusolverDn##p##gesvdj, (CusolverHandle, unsigned, int, int, int, T *, int, \
    R *, T *, int, T *, int, T *, int, int *, SvdOptions)) \
  X(unsigned, gesvdj_batch_size, cusolverDn##p##gesvdjBatched_bufferSize, (CusolverHandle, \
    unsigned, int, int, const T *, int, const R *, const T *, int, const T *, int, int *, \
    SvdOptions, int)) \
  X(unsigned, gesvdj_batch, cusolverDn##p##gesvdjBatched, (CusolverHandle, unsigned, int, int, \
    T *, int, R *, T *, int, T *, int, T *, int, int *, SvdOptions, int))
/* NOLINTEND(bugprone-macro-parentheses) */

#define CUFFT_FUNCTIONS(X) \
  X(unsigned, create, cufftCreate, (int *)) \
  X(unsigned, destroy, cufftDestroy, (int)) \
  X(unsigned, set_allocation, cufftSetAutoAllocation, (int, int)) \
  X(unsigned, plan, cufftMakePlanMany64, (int, int, long long *, long long *, long long, \
    long long, long long *, long long, long long, unsigned, long long, size_t *)) \
  X(unsigned, set_workspace, cufftSetWorkArea, (int, void *)) \
  X(unsigned, set_stream, cufftSetStream, (int, LibraryStream)) \
  X(unsigned, execute, cufftXtExec, (int, void *, void *, int))

#define CUBLAS_SYMBOLS(X) \
  CUBLAS_FUNCTIONS(X) \
  CUBLAS_TYPED_FUNCTIONS(X, S, void) CUBLAS_TYPED_FUNCTIONS(X, D, void) \
  CUBLAS_TYPED_FUNCTIONS(X, C, void) CUBLAS_TYPED_FUNCTIONS(X, Z, void)

#define CUSOLVER_SYMBOLS(X) \
  CUSOLVER_FUNCTIONS(X) \
  CUSOLVER_TYPED_FUNCTIONS(X, S, or, sy, void, void) \
  CUSOLVER_TYPED_FUNCTIONS(X, D, or, sy, void, void) \
  CUSOLVER_TYPED_FUNCTIONS(X, C, un, he, void, void) \
  CUSOLVER_TYPED_FUNCTIONS(X, Z, un, he, void, void)

typedef struct { CUBLAS_TYPED_FUNCTIONS(LIBRARY_FIELD, S, void) } TypedCublas;
typedef struct { CUSOLVER_TYPED_FUNCTIONS(LIBRARY_FIELD, S, or, sy, void, void) } TypedCusolver;

/* The typed functions are in the order of blas_index. */
typedef struct { CUBLAS_FUNCTIONS(LIBRARY_FIELD) TypedCublas typed[4]; } Cublas;
typedef struct { CUSOLVER_FUNCTIONS(LIBRARY_FIELD) TypedCusolver typed[4]; } Cusolver;
typedef struct { CUFFT_FUNCTIONS(LIBRARY_FIELD) } Cufft;
/* clang-format on */

#endif
