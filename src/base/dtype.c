/* Defines the dtypes, their promotion and their casts. */
#include "base/dtype.h"

#include <math.h>
#include <string.h>

const DTypeInfo dtypes[DTYPE_COUNT] = {
    [DTYPE_BOOL] = {"bool", "bool", KIND_BOOL, 1},
    [DTYPE_I8] = {"i8", "int8", KIND_SIGNED, 1},
    [DTYPE_I16] = {"i16", "int16", KIND_SIGNED, 2},
    [DTYPE_I32] = {"i32", "int32", KIND_SIGNED, 4},
    [DTYPE_I64] = {"i64", "int64", KIND_SIGNED, 8},
    [DTYPE_U8] = {"u8", "uint8", KIND_UNSIGNED, 1},
    [DTYPE_U16] = {"u16", "uint16", KIND_UNSIGNED, 2},
    [DTYPE_U32] = {"u32", "uint32", KIND_UNSIGNED, 4},
    [DTYPE_U64] = {"u64", "uint64", KIND_UNSIGNED, 8},
    [DTYPE_F16] = {"f16", "float16", KIND_FLOAT, 2},
    [DTYPE_BF16] = {"bf16", "bfloat16", KIND_FLOAT, 2},
    [DTYPE_F32] = {"f32", "float32", KIND_FLOAT, 4},
    [DTYPE_F64] = {"f64", "float64", KIND_FLOAT, 8},
    [DTYPE_C64] = {"c64", "complex64", KIND_COMPLEX, 8},
    [DTYPE_C128] = {"c128", "complex128", KIND_COMPLEX, 16},
};

DType dtype_named(const char *name) {
  for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++)
    if (!strcmp(name, dtypes[dtype].name) || !strcmp(name, dtypes[dtype].long_name)) return dtype;
  return DTYPE_NONE;
}

DType dtype_component(DType dtype) {
  if (dtype == DTYPE_C64) return DTYPE_F32;
  return dtype == DTYPE_C128 ? DTYPE_F64 : dtype;
}

bool dtype_is_integer(DType dtype) {
  return dtypes[dtype].kind == KIND_SIGNED || dtypes[dtype].kind == KIND_UNSIGNED;
}

bool dtype_is_inexact(DType dtype) {
  return dtypes[dtype].kind == KIND_FLOAT || dtypes[dtype].kind == KIND_COMPLEX;
}

bool dtype_is_half(DType dtype) {
  return dtype == DTYPE_F16 || dtype == DTYPE_BF16;
}

bool dtype_holds_integer(DType dtype, int64_t value) {
  if (dtype == DTYPE_F16) return isfinite(dtype_cast_integer(dtype, value).f);
  return !dtype_is_integer(dtype) || dtype_cast_integer(dtype, value).i == value;
}

/* A half float holds every 8-bit integer, and no wider one. */
static DType promote_with_integer(DType inexact, DType integer) {
  return dtype_is_half(inexact) && dtypes[integer].size > 1 ? DTYPE_F32 : inexact;
}

static DType promote_mixed_signs(DType with_sign, DType without) {
  if (dtypes[with_sign].size > dtypes[without].size) return with_sign;
  switch (without) {
  case DTYPE_U8: return DTYPE_I16;
  case DTYPE_U16: return DTYPE_I32;
  case DTYPE_U32: return DTYPE_I64;
  default: return DTYPE_F64;
  }
}

DType dtype_promote(DType a, DType b) {
  if (a == b || b == DTYPE_BOOL) return a;
  if (a == DTYPE_BOOL) return b;
  if (dtype_is_inexact(a) != dtype_is_inexact(b))
    return dtype_is_inexact(a) ? promote_with_integer(a, b) : promote_with_integer(b, a);
  if (dtype_is_inexact(a)) {
    bool wide = dtype_component(a) == DTYPE_F64 || dtype_component(b) == DTYPE_F64;
    if (dtypes[a].kind == KIND_COMPLEX || dtypes[b].kind == KIND_COMPLEX)
      return wide ? DTYPE_C128 : DTYPE_C64;
    return wide ? DTYPE_F64 : DTYPE_F32;
  }
  if (dtypes[a].kind == dtypes[b].kind) return dtypes[a].size > dtypes[b].size ? a : b;
  return dtypes[a].kind == KIND_SIGNED ? promote_mixed_signs(a, b) : promote_mixed_signs(b, a);
}

typedef struct {
  int fraction_bits, bias;
} HalfFormat;

static HalfFormat half_format(DType dtype) {
  return dtype == DTYPE_F16 ? (HalfFormat){10, 15} : (HalfFormat){7, 127};
}

/* Rounds once, from the double's own bits: going through f32 would round twice. */
uint16_t dtype_pack_half(DType dtype, double value) {
  HalfFormat format = half_format(dtype);
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  unsigned sign = (unsigned)(bits >> 48) & 0x8000;
  unsigned infinity = (2U * format.bias + 1) << format.fraction_bits;
  if (isnan(value)) return (uint16_t)(sign | infinity | 1U << (format.fraction_bits - 1));
  int exponent = (int)(bits >> 52 & 0x7FF) - 1023 + format.bias;
  int dropped = 52 - format.fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 54) return (uint16_t)sign;
  uint64_t significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
  significand += (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1);
  uint64_t magnitude = significand >> dropped;
  if (exponent > 1) magnitude += (uint64_t)(exponent - 1) << format.fraction_bits;
  return (uint16_t)(sign | (magnitude < infinity ? magnitude : infinity));
}

double dtype_unpack_half(DType dtype, uint16_t bits) {
  HalfFormat format = half_format(dtype);
  int one = 1 << format.fraction_bits;
  int fraction = bits & (one - 1), exponent = (bits & 0x7FFF) >> format.fraction_bits;
  double magnitude = fraction ? NAN : INFINITY;
  if (exponent <= 2 * format.bias) {
    uint64_t unit_bits =
        (uint64_t)((exponent ? exponent : 1) - format.bias - format.fraction_bits + 1023) << 52;
    memcpy(&magnitude, &unit_bits, sizeof magnitude);
    magnitude *= exponent ? one + fraction : fraction;
  }
  return bits & 0x8000 ? -magnitude : magnitude;
}

/* Replaces the low bits that a double cannot hold with one sticky bit, so that rounding the result
 * to a narrower float equals rounding the integer once. */
static double with_sticky_bit(int64_t value) {
  const int64_t exact = (int64_t)1 << 53, low = (1 << 11) - 1;
  if (value > -exact && value < exact) return (double)value;
  return (double)((value | ((value & low) + low)) & ~low);
}

Scalar dtype_cast_integer(DType to, int64_t value) {
  if (to == DTYPE_BOOL) return (Scalar){.i = value != 0};
  if (to == DTYPE_F64) return (Scalar){.f = (double)value};
  if (dtype_is_inexact(to)) return dtype_cast_float(to, with_sticky_bit(value));
  int unused = 64 - 8 * dtypes[to].size;
  uint64_t high = (uint64_t)value << unused;
  return (Scalar){.i = dtypes[to].kind == KIND_SIGNED ? (int64_t)high >> unused
                                                      : (int64_t)(high >> unused)};
}

Scalar dtype_cast_float(DType to, double value) {
  if (to == DTYPE_F64) return (Scalar){.f = value};
  if (to == DTYPE_F32) return (Scalar){.f = (float)value};
  if (dtype_is_inexact(to)) return (Scalar){.f = dtype_unpack_half(to, dtype_pack_half(to, value))};
  if (to == DTYPE_BOOL) return (Scalar){.i = value != 0};
  bool has_sign = dtypes[to].kind == KIND_SIGNED;
  uint64_t largest = UINT64_MAX >> (64 - 8 * dtypes[to].size + has_sign);
  int64_t smallest = has_sign ? -(int64_t)largest - 1 : 0;
  if (isnan(value)) return (Scalar){.i = 0};
  if (value <= (double)smallest) return (Scalar){.i = smallest};
  if (value >= (double)largest) return (Scalar){.i = (int64_t)largest};
  return (Scalar){.i = has_sign ? (int64_t)value : (int64_t)(uint64_t)value};
}
