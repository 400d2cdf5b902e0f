/* The element types of arrays. */
#ifndef GPUFUNC_BASE_DTYPE_H
#define GPUFUNC_BASE_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_DIMENSIONS = 8 };

typedef enum {
  DTYPE_BOOL,
  DTYPE_I8,
  DTYPE_I16,
  DTYPE_I32,
  DTYPE_I64,
  DTYPE_U8,
  DTYPE_U16,
  DTYPE_U32,
  DTYPE_U64,
  DTYPE_F16,
  DTYPE_BF16,
  DTYPE_F32,
  DTYPE_F64,
  DTYPE_C64,
  DTYPE_C128,
  DTYPE_COUNT,
  DTYPE_NONE = DTYPE_COUNT,
} DType;

typedef enum { KIND_BOOL, KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT, KIND_COMPLEX } DTypeKind;

typedef struct {
  const char *name, *long_name;
  DTypeKind kind;
  uint8_t size;
} DTypeInfo;

extern const DTypeInfo dtypes[DTYPE_COUNT];

/* One real number or boolean (0 or 1, in `i`). A float of any width is held, exactly, in `f`. */
typedef union {
  int64_t i;
  double f;
} Scalar;

DType dtype_named(const char *name); /* DTYPE_NONE if there is none */
DType dtype_component(DType dtype);  /* f32 for c64, f64 for c128, else the dtype itself */
bool dtype_is_integer(DType dtype);
bool dtype_is_inexact(DType dtype); /* float or complex */
bool dtype_is_half(DType dtype);    /* f16 or bf16 */

/* Whether a store of the integer would neither wrap nor overflow. A u64 takes any, as its bits. */
bool dtype_holds_integer(DType dtype, int64_t value);

/* NumPy 2's promotion, except that an integer dtype widens no float or complex one beyond f32. */
DType dtype_promote(DType a, DType b);

/* These return the value that a real dtype holds after a store. Stores to a float dtype round to
 * nearest. In an integer dtype, a float truncates and saturates, and an integer wraps. */
Scalar dtype_cast_integer(DType to, int64_t value);
Scalar dtype_cast_float(DType to, double value);

/* These convert to and from the bits of an f16 or a bf16. */
uint16_t dtype_pack_half(DType dtype, double value);
double dtype_unpack_half(DType dtype, uint16_t bits);

#endif
