/* The numerical libraries of a device: products, factorisations and Fourier transforms. A library
 * is opened when it is first needed, and its work is ordered with the device's other work. */
#ifndef GPUFUNC_DEVICE_NUMERICS_H
#define GPUFUNC_DEVICE_NUMERICS_H

#include "device/pool.h"

/* A batch of matrices. The numbers count elements. */
typedef struct {
  DeviceMemory *memory;
  int64_t offset, batch_stride;
  int leading;        /* the distance between columns, or between rows if it is transposed */
  bool is_transposed; /* it is row-major, where BLAS is column-major */
} Matrices;

/* c = a * b for each matrix of a batch, where a is m by k and b is k by n. */
typedef struct {
  DType dtype;
  int m, n, k, batch;
  Matrices a, b, c; /* c is never transposed */
  bool allows_tf32;
} Gemm;

/* Each routine overwrites the m by n matrix `a`. All but the solves set `info` as LAPACK does. */
typedef enum {
  FACTOR_LU,          /* also sets `pivots` */
  FACTOR_SOLVE_LU,    /* solves with the m by m `factors` and the `pivots` of FACTOR_LU */
  FACTOR_SOLVE_LOWER, /* these two solve with one triangle of `factors` */
  FACTOR_SOLVE_UPPER,
  FACTOR_CHOLESKY, /* reads and writes the lower triangle */
  FACTOR_QR,       /* `a` starts with Q, and the upper triangle of the m by n `u` is R */
  FACTOR_SVD,      /* for m >= n; sets `values`, the m by n `u` and the n by n `v` */
  FACTOR_EIGH,     /* reads the lower triangle; sets `values`, and `a` to the vectors */
  FACTOR_ROUTINES,
} FactorRoutine;

/* The matrices are column-major and packed, and each has at most INT_MAX elements. The pointers are
 * addresses on the device. */
typedef struct {
  FactorRoutine routine;
  DType dtype;
  int m, n, batch;
  char *a, *factors, *values, *u, *v;
  int *pivots, *info;
} Factoring;

/* The same work for one matrix of the batch. */
Factoring factoring_of_one(const Factoring *factoring, int64_t index);

typedef enum {
  FOURIER_FORWARD,
  FOURIER_INVERSE,      /* not scaled */
  FOURIER_REAL_FORWARD, /* the result has half of the last axis */
  FOURIER_REAL_INVERSE, /* not scaled; this overwrites its input */
} FourierKind;

enum { MAX_FOURIER_RANK = 3 };

/* All that a plan depends on. It has no padding, and the unused lengths are 0. */
typedef struct {
  FourierKind kind;
  DType real; /* f32 or f64 */
  int64_t rank, batch, lengths[MAX_FOURIER_RANK];
} FourierShape;

/* The input and the output are packed, and start at allocations of the device. */
typedef struct {
  FourierShape shape;
  void *input, *output;
} Fourier;

typedef struct {
  FourierShape shape; /* its rank is 0 if there is no plan */
  union {
    void *pointer;
    int number;
  } handle;
  size_t work_bytes;
} FourierPlan;

enum { MAX_FOURIER_PLANS = 16 };

/* The most recently used plan is first. */
typedef struct {
  FourierPlan items[MAX_FOURIER_PLANS];
} FourierPlans;

/* Returns true and the plan for this shape. Or else returns false and the least recently used
 * entry, for the caller to replace. */
bool fourier_plans_find(FourierPlans *plans, const FourierShape *shape, FourierPlan **plan);

struct DeviceNumerics {
  bool multiplies_halves;
  /* Whether the library is installed, and suits this product. */
  bool (*can_multiply)(Device *device, const Gemm *gemm);
  bool (*multiply)(Device *device, const Gemm *gemm, Error *error);
  /* Only a device whose DeviceMemory pointers are addresses has these. Their workspaces come from
   * the pool. */
  bool (*factor)(Device *device, Pool *pool, const Factoring *factoring, Error *error);
  bool (*transform)(Device *device, Pool *pool, const Fourier *fourier, Error *error);
};

/* Libraries have a version of each routine for f32, f64, c64 and c128, in this order. */
static inline int blas_index(DType dtype) {
  return (int)dtype - DTYPE_F32;
}

/* These point to a 1 and to a 0 of the dtype, or of f32 for a half float. */
void *blas_one(DType dtype);
void *blas_zero(void);

static inline char *matrices_address(const Matrices *matrices, DType dtype, int64_t index) {
  return (char *)matrices->memory +
         (matrices->offset + index * matrices->batch_stride) * dtypes[dtype].size;
}

#endif
