/* Sizes each routine's workspaces, and calls it for each matrix of a batch. */
#include "device/cpu/numerics/lapack.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A blocked routine is fastest with this much more workspace for each row and column. */
enum { BLOCK = 64 };

/* The workspaces' lengths. LAPACK could be asked, but it answers in a float, which rounds them. So
 * these are the bounds from its documentation. */
typedef struct {
  int64_t elements, reals, integers;
} Lengths;

static Lengths lengths_for(const Factoring *job) {
  int64_t m = job->m, n = job->n;
  bool is_real = dtypes[job->dtype].kind != KIND_COMPLEX;
  switch (job->routine) {
  case FACTOR_QR: return (Lengths){(BLOCK + 1) * n, 0, 0};
  case FACTOR_EIGH:
    return (Lengths){(is_real ? 2 : 1) * n * n + (BLOCK + 6) * n + 1,
                     is_real ? 0 : 2 * n * n + 5 * n + 1, 5 * n + 3};
  case FACTOR_SVD:
    return (Lengths){(is_real ? 4 : 2) * n * n + (3 * BLOCK + 7) * n,
                     is_real ? 0 : n * (5 * n + 7 > 2 * (m + n) + 1 ? 5 * n + 7 : 2 * (m + n) + 1),
                     8 * n};
  default: return (Lengths){0};
  }
}

typedef struct {
  char *elements, *reals;
  int *integers;
  int element_count, real_count, integer_count;
} Workspace;

static void factor_qr(const TypedBlas *call, const Factoring *job, const Workspace *work) {
  size_t size = dtypes[job->dtype].size;
  int k = job->m < job->n ? job->m : job->n, length = work->element_count - k;
  char *tau = work->elements, *rest = tau + k * size;
  call->geqrf(&job->m, &job->n, job->a, &job->m, tau, rest, &length, job->info);
  memcpy(job->u, job->a, size * job->m * job->n);
  call->orgqr(&job->m, &k, &k, job->a, &job->m, tau, rest, &length, job->info);
}

/* LAPACK gives the adjoint of V. */
static void take_adjoint(char *matrix, int64_t n, DType dtype) {
  size_t size = dtypes[dtype].size;
  for (int64_t i = 0; i < n; i++) {
    for (int64_t j = 0; j < i; j++) {
      char held[sizeof(double[2])], *lower = matrix + (j * n + i) * size;
      char *upper = matrix + (i * n + j) * size;
      memcpy(held, lower, size);
      memcpy(lower, upper, size);
      memcpy(upper, held, size);
    }
  }
  for (int64_t i = 0; dtype == DTYPE_C64 && i < n * n; i++) ((float *)matrix)[2 * i + 1] *= -1;
  for (int64_t i = 0; dtype == DTYPE_C128 && i < n * n; i++) ((double *)matrix)[2 * i + 1] *= -1;
}

static void factor_one(const OpenBlas *blas, Factoring job, const Workspace *work) {
  const TypedBlas *call = &blas->typed[blas_index(job.dtype)];
  bool is_real = dtypes[job.dtype].kind != KIND_COMPLEX;
  int wide = dtype_component(job.dtype) == DTYPE_F64, *m = &job.m, *n = &job.n;
  *job.info = 0;
  switch (job.routine) {
  case FACTOR_LU: call->getrf(n, n, job.a, n, job.pivots, job.info); break;
  case FACTOR_SOLVE_LU:
    call->getrs("N", m, n, job.factors, m, job.pivots, job.a, m, job.info, 1);
    break;
  case FACTOR_CHOLESKY: call->potrf("L", n, job.a, n, job.info, 1); break;
  case FACTOR_QR: factor_qr(call, &job, work); break;
  case FACTOR_SVD:
    if (is_real)
      blas->reals[wide].gesdd("S", m, n, job.a, m, job.values, job.u, m, job.v, n, work->elements,
                              &work->element_count, work->integers, job.info, 1);
    else
      blas->complexes[wide].gesdd("S", m, n, job.a, m, job.values, job.u, m, job.v, n,
                                  work->elements, &work->element_count, work->reals, work->integers,
                                  job.info, 1);
    take_adjoint(job.v, job.n, job.dtype);
    break;
  case FACTOR_EIGH:
    if (is_real)
      blas->reals[wide].syevd("V", "L", n, job.a, n, job.values, work->elements,
                              &work->element_count, work->integers, &work->integer_count, job.info,
                              1, 1);
    else
      blas->complexes[wide].heevd("V", "L", n, job.a, n, job.values, work->elements,
                                  &work->element_count, work->reals, &work->real_count,
                                  work->integers, &work->integer_count, job.info, 1, 1);
    break;
  default:
    call->trsm("L", job.routine == FACTOR_SOLVE_LOWER ? "L" : "U", "N", "N", m, n,
               blas_one(job.dtype), job.factors, m, job.a, m);
  }
}

typedef struct {
  const OpenBlas *blas;
  const Factoring *factoring;
  Lengths lengths;
  atomic_bool *lacks_memory;
} Batch;

static void factor_range(const void *context, int64_t first, int64_t end) {
  const Batch *batch = context;
  Lengths lengths = batch->lengths;
  DType dtype = batch->factoring->dtype;
  size_t element_bytes = lengths.elements * dtypes[dtype].size;
  size_t real_bytes = lengths.reals * dtypes[dtype_component(dtype)].size;
  char *memory = malloc(element_bytes + real_bytes + (lengths.integers + 1) * sizeof(int));
  if (!memory) {
    *batch->lacks_memory = true;
    return;
  }
  Workspace work = {memory,
                    memory + element_bytes,
                    (int *)(memory + element_bytes + real_bytes),
                    (int)lengths.elements,
                    (int)lengths.reals,
                    (int)lengths.integers};
  for (int64_t i = first; i < end; i++)
    factor_one(batch->blas, factoring_of_one(batch->factoring, i), &work);
  free(memory);
}

bool lapack_factor(Device *device, Pool *pool, const Factoring *factoring, Error *error) {
  (void)device, (void)pool;
  atomic_bool lacks_memory = false;
  Batch batch = {openblas_open(error), factoring, lengths_for(factoring), &lacks_memory};
  if (!batch.blas) return false;
  if (batch.lengths.elements > INT_MAX || batch.lengths.reals > INT_MAX)
    return error_set(error, "a matrix of %d by %d is too large: LAPACK counts in 32 bits",
                     factoring->m, factoring->n);
  openblas_run_batch(factor_range, &batch, factoring->batch,
                     (double)factoring->m * factoring->m * factoring->n);
  return !lacks_memory || error_no_memory(error);
}
