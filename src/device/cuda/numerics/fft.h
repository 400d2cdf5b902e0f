/* Fourier transforms with cuFFT. */
#ifndef GPUFUNC_DEVICE_CUDA_NUMERICS_FFT_H
#define GPUFUNC_DEVICE_CUDA_NUMERICS_FFT_H

#include "device/cuda/numerics/libraries.h"

bool cuda_transform(Device *device, Pool *pool, const Fourier *fourier, Error *error);

#endif
