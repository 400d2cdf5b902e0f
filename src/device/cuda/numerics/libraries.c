/* Opens the libraries that go with the driver, and creates and destroys their handles. */
#include "device/cuda/numerics/libraries.h"

#include "device/cuda/toolkit.h"

#include <stdlib.h>

static const struct {
  const char *title, *name, *symbols;
  size_t functions; /* where they are in CudaLibraries */
  int lag;          /* by which its major version is behind CUDA's */
  unsigned out_of_memory;
} LIBRARIES[LIBRARY_COUNT] = {
    [CUBLAS] = {"cuBLAS", "cublas", CUBLAS_SYMBOLS(LIBRARY_SYMBOL), offsetof(CudaLibraries, blas),
                0, CUBLAS_STATUS_ALLOC_FAILED},
    [CUSOLVER] = {"cuSOLVER", "cusolver", CUSOLVER_SYMBOLS(LIBRARY_SYMBOL),
                  offsetof(CudaLibraries, solver), 1, CUSOLVER_STATUS_ALLOC_FAILED},
    [CUFFT] = {"cuFFT", "cufft", CUFFT_FUNCTIONS(LIBRARY_SYMBOL), offsetof(CudaLibraries, fft), 1,
               CUFFT_ALLOC_FAILED}};

static bool explain_absence(CudaLibrary library, int newest_major, const char *cause,
                            Error *error) {
  return error_set(error,
                   "%s is missing: install the CUDA toolkit, or pip install nvidia-%s%s (%s)",
                   LIBRARIES[library].title, LIBRARIES[library].name,
                   newest_major == NEWEST_MAJOR ? "" : "-cu12", cause);
}

static bool find(CudaLibrary library, int newest_major, char path[PATH_MAX], Error *error) {
  int lag = LIBRARIES[library].lag;
  return toolkit_find_library(LIBRARIES[library].name, newest_major - lag, OLDEST_MAJOR - lag,
                              path) ||
         explain_absence(library, newest_major, "it was not found", error);
}

void cuda_libraries_report(FILE *report, int newest_major) {
  for (CudaLibrary library = 0; library < LIBRARY_COUNT; library++) {
    char path[PATH_MAX];
    Error error;
    if (find(library, newest_major, path, &error))
      fprintf(report, "  %s: %s\n", LIBRARIES[library].title, path);
    else
      fprintf(report, "  %s\n", error.message);
  }
}

static bool open_library(CudaDevice *cuda, CudaLibrary library, Error *error) {
  const CudaDriver *driver = cuda_driver(error);
  if (!driver) return false;
  if (!cuda->libraries) cuda->libraries = calloc(1, sizeof *cuda->libraries);
  if (!cuda->libraries) return error_no_memory(error);
  bool *is_open = &cuda->libraries->is_open[library];
  if (*is_open) return true;
  int newest_major = newest_major_for(cuda->device.target.architecture, driver->version);
  char path[PATH_MAX];
  Error cause;
  if (!find(library, newest_major, path, error)) return false;
  void *handle = library_open(path, &cause);
  *is_open = handle && library_bind(handle, path, LIBRARIES[library].symbols,
                                    (char *)cuda->libraries + LIBRARIES[library].functions, &cause);
  return *is_open || explain_absence(library, newest_major, cause.message, error);
}

bool series_check(const Series *series, unsigned status) {
  if (status == 0) return true;
  bool is_out_of_memory = status == LIBRARIES[series->library].out_of_memory;
  error_set(series->error, "%s failed on %s, with status %u%s", LIBRARIES[series->library].title,
            series->device->about.name, status, is_out_of_memory ? ": out of memory" : "");
  series->error->out_of_memory = is_out_of_memory;
  return false;
}

/* By default cuBLAS may add partial sums of half floats in half precision. */
static unsigned prepare_blas(CudaLibraries *all, LibraryStream stream) {
  unsigned status = all->blas_handle ? 0 : all->blas.create(&all->blas_handle);
  if (status) return all->blas_handle = NULL, status;
  status = all->blas.set_math(all->blas_handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  return status ? status : all->blas.set_stream(all->blas_handle, stream);
}

static unsigned prepare_solver(CudaLibraries *all, LibraryStream stream) {
  unsigned status = all->solver_handle ? 0 : all->solver.create(&all->solver_handle);
  if (status) return all->solver_handle = NULL, status;
  if (!all->eigh_options) status = all->solver.create_eigh_options(&all->eigh_options);
  if (!status && !all->svd_options) status = all->solver.create_svd_options(&all->svd_options);
  return status ? status : all->solver.set_stream(all->solver_handle, stream);
}

/* A library may wait for the device, so a kernel that polls must have ended first. */
bool series_start(Series *series, Device *device, Pool *pool, CudaLibrary library, Error *error) {
  CudaDevice *cuda = (CudaDevice *)device;
  if (!open_library(cuda, library, error) || !device_await_idle(device, error)) return false;
  CudaLibraries *all = cuda->libraries;
  *series = (Series){device, all, library, cuda->queue, pool, .error = error};
  if (!cuda_enter(&series->queue, error)) return false;
  unsigned status = library == CUBLAS     ? prepare_blas(all, cuda->queue.stream)
                    : library == CUSOLVER ? prepare_solver(all, cuda->queue.stream)
                                          : 0;
  return series_check(series, status) || series_end(series, false);
}

static void release_workspace(Series *series) {
  if (series->workspace.memory) pool_give(series->pool, series->workspace);
  series->workspace = (PoolBlock){0};
}

void *series_workspace(Series *series, size_t bytes) {
  release_workspace(series);
  PoolBlock block;
  if (!pool_take(series->pool, bytes + 1, &block, series->error)) return NULL;
  series->workspace = block;
  return block.memory;
}

/* A library that ran out of memory allocates outside the pool, so the pool makes room for it. */
bool series_end(Series *series, bool ok) {
  Error ignored;
  release_workspace(series);
  cuda_leave(&series->queue, CUDA_SUCCESS, "call a library", &ignored);
  if (!ok && series->pool && series->error->out_of_memory) pool_trim(series->pool);
  return ok;
}

void cuda_libraries_close(CudaDevice *cuda) {
  CudaLibraries *all = cuda->libraries;
  if (!all) return;
  for (int i = 0; i < MAX_FOURIER_PLANS; i++)
    if (all->plans.items[i].shape.rank) all->fft.destroy(all->plans.items[i].handle.number);
  if (all->eigh_options) all->solver.destroy_eigh_options(all->eigh_options);
  if (all->svd_options) all->solver.destroy_svd_options(all->svd_options);
  if (all->solver_handle) all->solver.destroy(all->solver_handle);
  if (all->blas_handle) all->blas.destroy(all->blas_handle);
}
