/* Finds and opens cuBLAS, cuSOLVER and cuFFT, and keeps one device's handles to them. */
#ifndef GPUFUNC_DEVICE_CUDA_NUMERICS_LIBRARIES_H
#define GPUFUNC_DEVICE_CUDA_NUMERICS_LIBRARIES_H

#include "device/cuda/cuda.h"
#include "device/cuda/numerics/api.h"
#include "device/numerics.h"

#include <stdio.h>

typedef enum { CUBLAS, CUSOLVER, CUFFT, LIBRARY_COUNT } CudaLibrary;

typedef struct CudaLibraries {
  bool is_open[LIBRARY_COUNT];
  bool lacks_blas; /* products do not search for it again */
  Cublas blas;
  Cusolver solver;
  Cufft fft;
  CublasHandle blas_handle;
  CusolverHandle solver_handle;
  EighOptions eigh_options;
  SvdOptions svd_options;
  FourierPlans plans;
} CudaLibraries;

/* A series of calls to one library, during which the device's context is current. */
typedef struct {
  Device *device;
  CudaLibraries *libraries;
  CudaLibrary library;
  CudaQueue queue; /* a copy, since the pool enters the device's own in between */
  Pool *pool;
  PoolBlock workspace;
  Error *error;
} Series;

/* Opens the library if need be, and points it at the device's stream. The error for a missing
 * library names its package. */
bool series_start(Series *series, Device *device, Pool *pool, CudaLibrary library, Error *error);

/* Returns whether the library's status is success. */
bool series_check(const Series *series, unsigned status);

/* Returns device memory that lasts until the series ends, or is asked for more. */
void *series_workspace(Series *series, size_t bytes);

/* Returns `ok`. */
bool series_end(Series *series, bool ok);

void cuda_libraries_close(CudaDevice *cuda); /* in the device's context */
void cuda_libraries_report(FILE *report, int newest_major);

#endif
