/* Factorises matrices with OpenBLAS's LAPACK. */
#ifndef GPUFUNC_DEVICE_CPU_NUMERICS_LAPACK_H
#define GPUFUNC_DEVICE_CPU_NUMERICS_LAPACK_H

#include "device/cpu/numerics/openblas.h"

bool lapack_factor(Device *device, Pool *pool, const Factoring *factoring, Error *error);

#endif
