/* Elements whose dtype, and operations whose IrOp, are known only at run time. A real element is
 * held in 64 bits: as an integer if its dtype is bool or an integer, and otherwise as an f64. */

GF_INLINE bool is_float_dtype(i32 dtype) { return dtype >= DTYPE_F16; }

GF_INLINE i64 bits_of(f64 x) { return (i64)gf_wide_bits(x); }

GF_INLINE f64 float_of(i64 bits) { return gf_from_bits_f64((u64)bits); }

GF_OUTLINE i64 load_element(GF_GLOBAL u8 *memory, i32 dtype, i64 at) {
  switch (dtype) {
  case DTYPE_BOOL: return memory[at] != 0;
  case DTYPE_I8: return (i8)memory[at];
  case DTYPE_U8: return memory[at];
  case DTYPE_I16: return ((GF_GLOBAL i16 *)memory)[at];
  case DTYPE_U16: return ((GF_GLOBAL u16 *)memory)[at];
  case DTYPE_I32: return ((GF_GLOBAL i32 *)memory)[at];
  case DTYPE_U32: return ((GF_GLOBAL u32 *)memory)[at];
  case DTYPE_F16: return bits_of(gf_load_f16(((GF_GLOBAL u16 *)memory)[at]));
  case DTYPE_BF16: return bits_of(gf_load_bf16(((GF_GLOBAL u16 *)memory)[at]));
  case DTYPE_F32: return bits_of(((GF_GLOBAL f32 *)memory)[at]);
  default: return ((GF_GLOBAL i64 *)memory)[at];
  }
}

/* The element must have been cast to the dtype. */
GF_OUTLINE void store_element(GF_GLOBAL u8 *memory, i32 dtype, i64 at, i64 bits) {
  switch (dtype) {
  case DTYPE_BOOL: case DTYPE_I8: case DTYPE_U8: memory[at] = (u8)bits; break;
  case DTYPE_I16: case DTYPE_U16: ((GF_GLOBAL u16 *)memory)[at] = (u16)bits; break;
  case DTYPE_I32: case DTYPE_U32: ((GF_GLOBAL u32 *)memory)[at] = (u32)bits; break;
  case DTYPE_F16: ((GF_GLOBAL u16 *)memory)[at] = gf_store_f16((f32)float_of(bits)); break;
  case DTYPE_BF16: ((GF_GLOBAL u16 *)memory)[at] = gf_store_bf16((f32)float_of(bits)); break;
  case DTYPE_F32: ((GF_GLOBAL f32 *)memory)[at] = (f32)float_of(bits); break;
  default: ((GF_GLOBAL i64 *)memory)[at] = bits;
  }
}

/* These two give the element that a store leaves: see dtype_cast_float. */
GF_OUTLINE i64 cast_float(i32 dtype, f64 x) {
  if (dtype == DTYPE_BOOL) return x != 0;
  if (dtype == DTYPE_F16) return bits_of(gf_load_f16(gf_store_f16(gf_round_to_odd(x))));
  if (dtype == DTYPE_BF16) return bits_of(gf_load_bf16(gf_store_bf16(gf_round_to_odd(x))));
  if (is_float_dtype(dtype)) return bits_of(dtype == DTYPE_F32 ? (f64)(f32)x : x);
  if (x != x) return 0;
  if (dtype >= DTYPE_U8) {
    const u64 highest = ~(u64)0 >> (64 - (8 << (dtype - DTYPE_U8)));
    return (i64)(x <= 0 ? 0 : x >= (f64)highest ? highest : (u64)x);
  }
  const i64 highest = (i64)(~(u64)0 >> (65 - (8 << (dtype - DTYPE_I8))));
  return x <= (f64)~highest ? ~highest : x >= (f64)highest ? highest : (i64)x;
}

GF_OUTLINE i64 cast_integer(i32 dtype, i64 x) {
  switch (dtype) {
  case DTYPE_BOOL: return x != 0;
  case DTYPE_I8: return (i8)x;
  case DTYPE_U8: return (u8)x;
  case DTYPE_I16: return (i16)x;
  case DTYPE_U16: return (u16)x;
  case DTYPE_I32: return (i32)x;
  case DTYPE_U32: return (u32)x;
  case DTYPE_I64: case DTYPE_U64: return x;
  case DTYPE_F32: return bits_of((f32)x);
  default: return cast_float(dtype, dtype == DTYPE_BF16 ? (f64)gf_integer_to_odd(x) : (f64)x);
  }
}

/* The element after an atomic operation. `b` is only for IR_ATOMIC_CAS. */
GF_INLINE i64 updated(i32 op, i32 dtype, i64 old, i64 a, i64 b) {
  if (op == IR_ATOMIC_CAS) return old == a ? b : old;
  const i64 low = op == IR_ATOMIC_MIN ? a : old, high = op == IR_ATOMIC_MIN ? old : a;
  if (!is_float_dtype(dtype)) {
    if (op == IR_ATOMIC_ADD) return (i64)((u64)old + (u64)a);
    return (dtype == DTYPE_U64 ? (u64)low < (u64)high : low < high) ? a : old;
  }
  if (op == IR_ATOMIC_ADD) return bits_of(float_of(old) + float_of(a));
  return float_of(low) < float_of(high) || float_of(a) != float_of(a) ? a : old;
}

/* Does an atomic operation on an element of 32 or 64 bits, and returns the old one. */
GF_OUTLINE i64 update_element(i32 op, GF_GLOBAL u8 *memory, i32 dtype, i64 at, i64 a, i64 b) {
  if (op == IR_ATOMIC_ADD && (dtype == DTYPE_I64 || dtype == DTYPE_U64))
    return gf_atomic_add_i64((GF_GLOBAL i64 *)memory + at, a);
#ifdef __CUDA_ARCH__
  /* Thousands of threads would take a long time to agree by compare-and-swap. */
  if (op == IR_ATOMIC_ADD && dtype == DTYPE_F64)
    return bits_of(gf_atomic_add_f64((f64 *)memory + at, float_of(a)));
  if (op == IR_ATOMIC_ADD && dtype == DTYPE_F32)
    return bits_of(gf_atomic_add_f32((f32 *)memory + at, (f32)float_of(a)));
  if (op == IR_ATOMIC_ADD) return cast_integer(dtype, gf_atomic_add_i32((i32 *)memory + at, (i32)a));
#endif
  const bool is_wide = dtype == DTYPE_I64 || dtype == DTYPE_U64 || dtype == DTYPE_F64;
  for (u64 found = 0;;) {
    const u64 expected = found;
    const i64 old = is_wide ? (i64)found
                  : dtype == DTYPE_F32 ? bits_of(gf_from_bits_f32((u32)found))
                  : dtype == DTYPE_I32 ? (i64)(i32)found : (i64)found;
    const i64 next = updated(op, dtype, old, a, b);
    const u32 narrow = dtype == DTYPE_F32 ? gf_bits((f32)float_of(next)) : (u32)next;
    found = is_wide ? gf_cas64((GF_GLOBAL u64 *)memory + at, expected, (u64)next)
                    : gf_cas32((GF_GLOBAL u32 *)memory + at, (u32)expected, narrow);
    if (found == expected) return old;
  }
}

/* Lua's // and %, for a divisor that is not 0. */
GF_INLINE i64 floor_divide(i64 a, i64 b) {
  if (b == -1) return (i64)(0 - (u64)a);
  const i64 quotient = a / b;
  return quotient - (quotient * b != a && (a ^ b) < 0);
}

GF_INLINE i64 floor_modulo(i64 a, i64 b) {
  if (((u64)a | (u64)b) >> 32 == 0) return (u32)a % (u32)b;
  const i64 rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

#define APPLY_1(op, name) case IR_##op: return GF_MATH_f64(name)(a);
#define APPLY_2(op, name) case IR_##op: return GF_MATH_f64(name)(a, b);

/* An operation of class LIBRARY, IR_MOD or IR_FMOD, in f64. */
GF_OUTLINE f64 apply_function(i32 op, f64 a, f64 b) {
  switch (op) {
  APPLY_1(FLOOR, floor) APPLY_1(CEIL, ceil) APPLY_1(TRUNC, trunc) APPLY_1(RINT, rint)
  APPLY_1(SQRT, sqrt) APPLY_1(CBRT, cbrt) APPLY_1(EXP, exp) APPLY_1(EXP2, exp2)
  APPLY_1(EXPM1, expm1) APPLY_1(LOG, log)
  APPLY_1(LOG1P, log1p) APPLY_1(SIN, sin) APPLY_1(COS, cos) APPLY_1(TAN, tan) APPLY_1(ASIN, asin)
  APPLY_1(ACOS, acos) APPLY_1(ATAN, atan) APPLY_1(SINH, sinh) APPLY_1(COSH, cosh)
  APPLY_1(ASINH, asinh) APPLY_1(ACOSH, acosh) APPLY_1(ATANH, atanh) APPLY_1(ERF, erf)
  APPLY_1(ERFC, erfc) APPLY_1(LGAMMA, lgamma) APPLY_1(LOGB, logb)
  APPLY_2(COPYSIGN, copysign) APPLY_2(HYPOT, hypot) APPLY_2(POW, pow) APPLY_2(ATAN2, atan2)
  case IR_LOG2: return gf_log2_f64(a);
  case IR_LOG10: return gf_log10_f64(a);
  case IR_TANH: return gf_tanh_f64(a);
  default: {
    const f64 rest = gf_fmod_f64(a, b);
    return op == IR_MOD && ((rest > 0 && b < 0) || (rest < 0 && b > 0)) ? rest + b : rest;
  }
  }
}
