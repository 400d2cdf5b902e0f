/* Opens OpenBLAS, and multiplies matrices with it. */
#ifndef GPUFUNC_DEVICE_CPU_NUMERICS_OPENBLAS_H
#define GPUFUNC_DEVICE_CPU_NUMERICS_OPENBLAS_H

#include "device/cpu/numerics/openblas_api.h"
#include "device/numerics.h"
#include "os/workers.h"

#include <stdio.h>

const OpenBlas *openblas_open(Error *error);
void openblas_report(FILE *report);

/* Calls `function` on a batch of matrices that each cost `work` multiplications. OpenBLAS gives a
 * large one all its threads, and small ones are spread over our own. */
void openblas_run_batch(RangeFunction *function, const void *context, int batch, double work);

bool openblas_can_multiply(Device *device, const Gemm *gemm);
bool openblas_multiply(Device *device, const Gemm *gemm, Error *error);

#endif
