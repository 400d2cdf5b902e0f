/* Multiplies matrices with CLBlast. */
#ifndef GPUFUNC_DEVICE_OPENCL_CLBLAST_H
#define GPUFUNC_DEVICE_OPENCL_CLBLAST_H

#include "device/numerics.h"
#include "device/opencl/api.h"

#include <stdio.h>

void clblast_report(FILE *report);
bool clblast_can_multiply(Device *device, const Gemm *gemm);
ClResult clblast_multiply(ClQueue queue, const Gemm *gemm);

/* Empties CLBlast's cache, whose programs would keep a closed device's context alive. */
void clblast_forget_kernels(void);

#endif
