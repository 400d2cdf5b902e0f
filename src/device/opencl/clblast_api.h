/* Declares the parts of CLBlast that gpufunc uses. */
#ifndef GPUFUNC_DEVICE_OPENCL_CLBLAST_API_H
#define GPUFUNC_DEVICE_OPENCL_CLBLAST_API_H

#include "device/opencl/api.h"

/* These are passed as cl_float2 and cl_double2 are. */
typedef struct {
  _Alignas(8) float re;
  float im;
} ClComplex64;

typedef struct {
  _Alignas(16) double re;
  double im;
} ClComplex128;

#define CLBLAST_CONSTANTS(X) \
  X(CLBlastLayoutColMajor, 102) \
  X(CLBlastTransposeNo, 111) \
  X(CLBlastTransposeYes, 112)

LIBRARY_CONSTANTS(CLBLAST_CONSTANTS);

/* clang-format off */
#define CLBLAST_GEMM(T) \
  (unsigned, unsigned, unsigned, size_t, size_t, size_t, T, ClBuffer, size_t, size_t, size_t, \
   ClBuffer, size_t, size_t, size_t, T, ClBuffer, size_t, size_t, size_t, size_t, ClQueue *, \
   ClEvent *)

#define CLBLAST_FUNCTIONS(X, C, Z) \
  X(int, sgemm, CLBlastSgemmStridedBatched, CLBLAST_GEMM(float)) \
  X(int, dgemm, CLBlastDgemmStridedBatched, CLBLAST_GEMM(double)) \
  X(int, cgemm, CLBlastCgemmStridedBatched, CLBLAST_GEMM(C)) \
  X(int, zgemm, CLBlastZgemmStridedBatched, CLBLAST_GEMM(Z)) \
  X(int, clear_cache, CLBlastClearCache, (void))
/* clang-format on */

typedef struct {
  CLBLAST_FUNCTIONS(LIBRARY_FIELD, ClComplex64, ClComplex128)
} ClBlast;

#endif
