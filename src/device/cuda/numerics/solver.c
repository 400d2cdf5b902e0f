/* A batch of small matrices takes one call of a batched routine. Any other matrix has a call of its
 * own, which uses the whole GPU. */
#include "device/cuda/numerics/solver.h"

#include <stdlib.h>

/* The batched Jacobi routines take matrices of up to JACOBI_SIDE. The other batched routines are
 * faster than a loop if the batch has a matrix for every ROWS_PER_MATRIX rows. */
enum { JACOBI_SIDE = 32, ROWS_PER_MATRIX = 32, MAX_BATCH = 65535 };

enum { LOWER = CUBLAS_FILL_MODE_LOWER, VECTORS = CUSOLVER_EIG_MODE_VECTOR, ECONOMY = 1 };
enum { WORKSPACE_ALIGNMENT = 256 };

static bool is_batched(const Factoring *job) {
  if (job->batch == 1 || job->routine == FACTOR_QR) return false;
  if (job->routine >= FACTOR_SVD) return job->m == job->n && job->m <= JACOBI_SIDE;
  return job->m / ROWS_PER_MATRIX <= job->batch;
}

static bool is_triangular(const Factoring *job) {
  return job->routine == FACTOR_SOLVE_LOWER || job->routine == FACTOR_SOLVE_UPPER;
}

static unsigned triangle_of(const Factoring *job) {
  return job->routine == FACTOR_SOLVE_LOWER ? LOWER : CUBLAS_FILL_MODE_UPPER;
}

/* Returns a workspace of `*length` elements, after a query that set it and gave `status`. */
static void *workspace_for(Series *series, const Factoring *job, unsigned status,
                           const int *length) {
  if (!series_check(series, status)) return NULL;
  if (*length >= 0) return series_workspace(series, (size_t)*length * dtypes[job->dtype].size);
  error_set(series->error, "a matrix of %d by %d is too large: cuSOLVER counts in 32 bits", job->m,
            job->n);
  return NULL;
}

/* The reflectors' factors come first in the workspace. */
static bool factor_qr(Series *series, const TypedCusolver *call, const Factoring *job) {
  CusolverHandle handle = series->libraries->solver_handle;
  int m = job->m, n = job->n, k = m < n ? m : n, length = 0, other_length = 0;
  size_t size = dtypes[job->dtype].size;
  size_t skipped = (k * size / WORKSPACE_ALIGNMENT + 1) * WORKSPACE_ALIGNMENT;
  if (!series_check(series, call->geqrf_size(handle, m, n, job->a, m, &length)) ||
      !series_check(series, call->orgqr_size(handle, m, k, k, job->a, m, job->u, &other_length)))
    return false;
  if (length < other_length) length = other_length;
  char *tau = series_workspace(series, skipped + (unsigned)length * size);
  return tau &&
         series_check(
             series, call->geqrf(handle, m, n, job->a, m, tau, tau + skipped, length, job->info)) &&
         series->device->functions->copy(series->device, (DeviceMemory *)job->u, 0,
                                         (DeviceMemory *)job->a, 0, size * m * n, series->error) &&
         series_check(series, call->orgqr(handle, m, k, k, job->a, m, tau, tau + skipped, length,
                                          job->info));
}

static bool factor_one(Series *series, const Factoring *job) {
  const CudaLibraries *all = series->libraries;
  const TypedCusolver *call = &all->solver.typed[blas_index(job->dtype)];
  CusolverHandle handle = all->solver_handle;
  int m = job->m, n = job->n, length = 0;
  void *a = job->a, *work = NULL;
  unsigned status;
  switch (job->routine) {
  case FACTOR_LU:
    work = workspace_for(series, job, call->getrf_size(handle, n, n, a, n, &length), &length);
    return work &&
           series_check(series, call->getrf(handle, n, n, a, n, work, job->pivots, job->info));
  case FACTOR_SOLVE_LU:
    return series_check(series, call->getrs(handle, CUBLAS_OP_N, m, n, job->factors, m, job->pivots,
                                            a, m, job->info));
  case FACTOR_CHOLESKY:
    work = workspace_for(series, job, call->potrf_size(handle, LOWER, n, a, n, &length), &length);
    return work &&
           series_check(series, call->potrf(handle, LOWER, n, a, n, work, length, job->info));
  case FACTOR_QR: return factor_qr(series, call, job);
  case FACTOR_SVD:
    status = call->gesvdj_size(handle, VECTORS, ECONOMY, m, n, a, m, job->values, job->u, m, job->v,
                               n, &length, all->svd_options);
    work = workspace_for(series, job, status, &length);
    return work && series_check(series, call->gesvdj(handle, VECTORS, ECONOMY, m, n, a, m,
                                                     job->values, job->u, m, job->v, n, work,
                                                     length, job->info, all->svd_options));
  case FACTOR_EIGH:
    status = call->syevd_size(handle, VECTORS, LOWER, n, a, n, job->values, &length);
    work = workspace_for(series, job, status, &length);
    return work && series_check(series, call->syevd(handle, VECTORS, LOWER, n, a, n, job->values,
                                                    work, length, job->info));
  default:
    return series_check(series, all->blas.typed[blas_index(job->dtype)].trsm(
                                    all->blas_handle, CUBLAS_SIDE_LEFT, triangle_of(job),
                                    CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, m, n, blas_one(job->dtype),
                                    job->factors, m, a, m));
  }
}

static bool factor_by_jacobi(Series *series, const Factoring *job) {
  const CudaLibraries *all = series->libraries;
  const TypedCusolver *call = &all->solver.typed[blas_index(job->dtype)];
  CusolverHandle handle = all->solver_handle;
  int n = job->n, length = 0;
  unsigned status =
      job->routine == FACTOR_SVD
          ? call->gesvdj_batch_size(handle, VECTORS, n, n, job->a, n, job->values, job->u, n,
                                    job->v, n, &length, all->svd_options, job->batch)
          : call->syevj_batch_size(handle, VECTORS, LOWER, n, job->a, n, job->values, &length,
                                   all->eigh_options, job->batch);
  void *work = workspace_for(series, job, status, &length);
  if (!work) return false;
  status =
      job->routine == FACTOR_SVD
          ? call->gesvdj_batch(handle, VECTORS, n, n, job->a, n, job->values, job->u, n, job->v, n,
                               work, length, job->info, all->svd_options, job->batch)
          : call->syevj_batch(handle, VECTORS, LOWER, n, job->a, n, job->values, work, length,
                              job->info, all->eigh_options, job->batch);
  return series_check(series, status);
}

/* Returns a list on the device of the address of each `a`, and then of each of the `factors`. */
static void **upload_addresses(Series *series, const Factoring *job) {
  size_t bytes = 2 * sizeof(void *) * job->batch;
  void **addresses = (void **)malloc(bytes);
  if (!addresses) return error_no_memory(series->error), NULL;
  for (int i = 0; i < job->batch; i++) {
    Factoring one = factoring_of_one(job, i);
    addresses[i] = one.a;
    addresses[job->batch + i] = one.factors;
  }
  void *list = series_workspace(series, bytes);
  bool ok = list && series->device->functions->upload(series->device, list, 0, (void *)addresses,
                                                      bytes, series->error);
  free((void *)addresses);
  return ok ? (void **)list : NULL;
}

static bool factor_by_addresses(Series *series, const Factoring *job) {
  const CudaLibraries *all = series->libraries;
  const TypedCublas *call = &all->blas.typed[blas_index(job->dtype)];
  void **a = upload_addresses(series, job);
  if (!a) return false;
  const void *const *factors = (const void *const *)a + job->batch;
  int m = job->m, n = job->n, bad_argument;
  unsigned status;
  if (job->routine == FACTOR_LU)
    status = call->getrf_batch(all->blas_handle, n, a, n, job->pivots, job->info, job->batch);
  else if (job->routine == FACTOR_SOLVE_LU)
    status = call->getrs_batch(all->blas_handle, CUBLAS_OP_N, m, n, factors, m, job->pivots, a, m,
                               &bad_argument, job->batch);
  else if (job->routine == FACTOR_CHOLESKY)
    status = all->solver.typed[blas_index(job->dtype)].potrf_batch(all->solver_handle, LOWER, n, a,
                                                                   n, job->info, job->batch);
  else
    status = call->trsm_batch(all->blas_handle, CUBLAS_SIDE_LEFT, triangle_of(job), CUBLAS_OP_N,
                              CUBLAS_DIAG_NON_UNIT, m, n, blas_one(job->dtype), factors, m, a, m,
                              job->batch);
  return series_check(series, status);
}

bool cuda_factor(Device *device, Pool *pool, const Factoring *factoring, Error *error) {
  bool batched = is_batched(factoring), ok = true;
  bool uses_blas = is_triangular(factoring) || (batched && factoring->routine <= FACTOR_SOLVE_LU);
  Series series;
  if (!series_start(&series, device, pool, uses_blas ? CUBLAS : CUSOLVER, error)) return false;
  for (int64_t first = 0; ok && first < factoring->batch; first += batched ? MAX_BATCH : 1) {
    Factoring job = factoring_of_one(factoring, first);
    int64_t left = factoring->batch - first;
    if (batched) job.batch = left < MAX_BATCH ? (int)left : MAX_BATCH;
    ok = (!batched                    ? factor_one
          : job.routine >= FACTOR_SVD ? factor_by_jacobi
                                      : factor_by_addresses)(&series, &job);
  }
  return series_end(&series, ok);
}
