/* Declares the parts of OpenBLAS and of its LAPACK that gpufunc uses. `p` is a dtype's letter, T
 * its type and R its real type. The lengths of Fortran's strings are the last arguments. */
#ifndef GPUFUNC_DEVICE_CPU_NUMERICS_OPENBLAS_API_H
#define GPUFUNC_DEVICE_CPU_NUMERICS_OPENBLAS_API_H

#include "os/library.h"

#include <stddef.h>

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define OPENBLAS_FUNCTIONS(X) X(char *, configuration, openblas_get_config, (void))

#define BLAS_FUNCTIONS(X, p, T) \
  X(void, gemm, p##gemm_, (char *, char *, int *, int *, int *, T *, T *, int *, T *, int *, T *, \
    T *, int *)) \
  X(void, trsm, p##trsm_, (char *, char *, char *, char *, int *, int *, T *, T *, int *, T *, \
    int *))

#define LAPACK_FUNCTIONS(X, p, orthogonal, T) \
  X(void, getrf, p##getrf_, (const int *, const int *, T *, const int *, int *, int *)) \
  X(void, getrs, p##getrs_, (const char *, const int *, const int *, const T *, const int *, \
    const int *, T *, const int *, int *, size_t)) \
  X(void, potrf, p##potrf_, (const char *, const int *, T *, const int *, int *, size_t)) \
  X(void, geqrf, p##geqrf_, (const int *, const int *, T *, const int *, T *, T *, const int *, \
    int *)) \
  X(void, orgqr, p##orthogonal##gqr_, (const int *, const int *, const int *, T *, const int *, \
    const T *, T *, const int *, int *))

#define LAPACK_REAL_FUNCTIONS(X, p, T) \
  X(void, syevd, p##syevd_, (const char *, const char *, const int *, T *, const int *, T *, T *, \
    const int *, int *, const int *, int *, size_t, size_t)) \
  X(void, gesdd, p##gesdd_, (const char *, const int *, const int *, T *, const int *, T *, T *, \
    const int *, T *, const int *, T *, const int *, int *, int *, size_t))

#define LAPACK_COMPLEX_FUNCTIONS(X, p, T, R) \
  X(void, heevd, p##heevd_, (const char *, const char *, const int *, T *, const int *, R *, T *, \
    const int *, R *, const int *, int *, const int *, int *, size_t, size_t)) \
  X(void, gesdd, p##gesdd_, (const char *, const int *, const int *, T *, const int *, R *, T *, \
    const int *, T *, const int *, T *, const int *, R *, int *, int *, size_t))
/* NOLINTEND(bugprone-macro-parentheses) */

#define OPENBLAS_SYMBOLS(X) \
  OPENBLAS_FUNCTIONS(X) \
  BLAS_FUNCTIONS(X, s, void) LAPACK_FUNCTIONS(X, s, or, void) \
  BLAS_FUNCTIONS(X, d, void) LAPACK_FUNCTIONS(X, d, or, void) \
  BLAS_FUNCTIONS(X, c, void) LAPACK_FUNCTIONS(X, c, un, void) \
  BLAS_FUNCTIONS(X, z, void) LAPACK_FUNCTIONS(X, z, un, void) \
  LAPACK_REAL_FUNCTIONS(X, s, void) LAPACK_REAL_FUNCTIONS(X, d, void) \
  LAPACK_COMPLEX_FUNCTIONS(X, c, void, void) LAPACK_COMPLEX_FUNCTIONS(X, z, void, void)

typedef struct {
  BLAS_FUNCTIONS(LIBRARY_FIELD, s, void)
  LAPACK_FUNCTIONS(LIBRARY_FIELD, s, or, void)
} TypedBlas;

typedef struct {
  OPENBLAS_FUNCTIONS(LIBRARY_FIELD)
  TypedBlas typed[4]; /* by blas_index */
  struct { LAPACK_REAL_FUNCTIONS(LIBRARY_FIELD, s, void) } reals[2]; /* narrow, then wide */
  struct { LAPACK_COMPLEX_FUNCTIONS(LIBRARY_FIELD, c, void, void) } complexes[2];
} OpenBlas;
/* clang-format on */

#endif
