/* Fourier transforms with FFTW, on our own worker threads. */
#ifndef GPUFUNC_DEVICE_CPU_NUMERICS_FFTW_H
#define GPUFUNC_DEVICE_CPU_NUMERICS_FFTW_H

#include "device/numerics.h"

#include <stdio.h>

bool fftw_transform(FourierPlans *plans, const Fourier *fourier, Error *error);
void fftw_destroy_plans(FourierPlans *plans);
void fftw_report(FILE *report);

#endif
