/* Factorises matrices with cuSOLVER and cuBLAS. */
#ifndef GPUFUNC_DEVICE_CUDA_NUMERICS_SOLVER_H
#define GPUFUNC_DEVICE_CUDA_NUMERICS_SOLVER_H

#include "device/cuda/numerics/libraries.h"

bool cuda_factor(Device *device, Pool *pool, const Factoring *factoring, Error *error);

#endif
