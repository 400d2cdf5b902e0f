/* Multiplies matrices with cuBLAS. */
#ifndef GPUFUNC_DEVICE_CUDA_NUMERICS_BLAS_H
#define GPUFUNC_DEVICE_CUDA_NUMERICS_BLAS_H

#include "device/cuda/numerics/libraries.h"

bool cuda_can_multiply(Device *device, const Gemm *gemm);
bool cuda_multiply(Device *device, const Gemm *gemm, Error *error);

#endif
