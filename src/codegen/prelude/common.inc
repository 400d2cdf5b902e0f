/* The part of the prelude that all dialects share. prelude.h explains the format. */
typedef short i16;
typedef int i32;
typedef unsigned short u16;
typedef unsigned u32;
typedef float f32;
typedef u8 boolean; /* a bool in memory */
typedef u16 f16;
typedef u16 bf16;
#define GF_NO_FAULT (~(u64)0)
#ifndef GF_TRUNCATED
#define GF_TRUNCATED(Float, x) x
#endif
#define GF_SATURATE(Type, Float, x, low, high) \
  (x != x ? (Type)0 : x <= (Float)(low) ? (Type)(low) : x >= (Float)(high) ? (Type)(high) : \
   (Type)GF_TRUNCATED(Float, x))

typedef struct GF_ALIGNED(8) { f32 re, im; } gf_c64;

typedef struct GF_ALIGNED(16) { f64 re, im; } gf_c128;

GF_INLINE f32 gf_from_bits_f32(u32 bits) {
  union { u32 bits; f32 value; } both = {bits};
  return both.value;
}

GF_INLINE f64 gf_from_bits_f64(u64 bits) {
  union { u64 bits; f64 value; } both = {bits};
  return both.value;
}

GF_INLINE u32 gf_bits(f32 x) {
  union { f32 value; u32 bits; } both = {x};
  return both.bits;
}

GF_INLINE u64 gf_wide_bits(f64 x) {
  union { f64 value; u64 bits; } both = {x};
  return both.bits;
}

/* The number in each name is the size of the aligned access, in bytes. */
GF_INLINE void gf_read_4(GF_GLOBAL void *at, u32 *words) { words[0] = *(GF_GLOBAL u32 *)at; }

GF_INLINE void gf_write_4(GF_GLOBAL void *at, u32 *words) { *(GF_GLOBAL u32 *)at = words[0]; }

GF_INLINE void gf_read_2(GF_GLOBAL void *at, u32 *words) { words[0] = *(GF_GLOBAL u16 *)at; }

GF_INLINE void gf_write_2(GF_GLOBAL void *at, u32 *words) { *(GF_GLOBAL u16 *)at = (u16)words[0]; }

/* The type in which an element of a storage type is computed. */
typedef $ gf_value_$;

typedef f32 gf_value_f16;

typedef f32 gf_value_bf16;

GF_INLINE $ gf_load_$($ x) { return x; }

GF_INLINE $ gf_store_$($ x) { return x; }

GF_INLINE bool gf_load_boolean(boolean x) { return x != 0; }

/* A conditional here would become a branch around the float operation, and stop vectorisation. */
GF_INLINE u32 gf_blend(bool condition, u32 yes, u32 no) { return no ^ ((no ^ yes) & -(u32)condition); }

GF_INLINE f32 gf_load_f16(f16 x) {
  u32 size = x & 0x7FFFu;
  u32 normal = (size << 13) + (size >= 0x7C00u ? 0x70000000u : 0x38000000u);
  u32 subnormal = gf_bits((f32)(i32)size * 0x1p-24f);
  return gf_from_bits_f32(gf_blend(size < 0x400u, subnormal, normal) | (x & 0x8000u) << 16);
}

/* Adding 0.5f rounds a subnormal result, and leaves its bits in the low end of the mantissa. */
GF_INLINE f16 gf_store_f16(f32 x) {
  u32 size = gf_bits(x) & 0x7FFFFFFFu;
  u32 normal = (size - 0x38000000u + 0xFFFu + (size >> 13 & 1)) >> 13;
  u32 subnormal = gf_bits(gf_from_bits_f32(size) + 0.5f) - 0x3F000000u;
  u32 finite = gf_blend(size < 0x38800000u, subnormal, normal);
  u32 beyond = size > 0x7F800000u ? 0x7E00u : 0x7C00u;
  return (f16)(gf_blend(size < 0x47800000u, finite, beyond) | (gf_bits(x) >> 16 & 0x8000u));
}

GF_INLINE f32 gf_load_bf16(bf16 x) { return gf_from_bits_f32((u32)x << 16); }

GF_INLINE bf16 gf_round_to_bf16(f32 x) {
  u32 bits = gf_bits(x);
  return (bf16)((x != x ? bits | 0x400000u : bits + 0x7FFFu + (bits >> 16 & 1)) >> 16);
}

GF_INLINE bf16 gf_store_bf16(f32 x) { return gf_round_to_bf16(x); }

/* Rounding to odd sets the last bit of an inexact result, so that a second rounding, to a narrower
 * type, gives the correctly rounded value. */
GF_INLINE f32 gf_round_to_odd(f64 x) {
  f32 nearest = (f32)x;
  u32 truncated = gf_bits(nearest) - (GF_MATH_f64(fabs)((f64)nearest) > GF_MATH_f64(fabs)(x));
  return gf_from_bits_f32(truncated | (u32)((f64)nearest != x));
}

GF_INLINE f32 gf_integer_to_odd(i64 x) {
  u64 size = x < 0 ? 0 - (u64)x : (u64)x, rounded = (u64)(f32)size;
  u32 truncated = gf_bits((f32)size) - (rounded > size);
  return gf_from_bits_f32(truncated | (u32)(rounded != size) | (u32)(x < 0) << 31);
}

GF_INLINE i8 gf_to_i8_$($ x) { return GF_SATURATE(i8, $, x, -128, 127); }

GF_INLINE i16 gf_to_i16_$($ x) { return GF_SATURATE(i16, $, x, -32768, 32767); }

GF_INLINE i32 gf_to_i32_$($ x) { return GF_SATURATE(i32, $, x, -0x7FFFFFFF - 1, 0x7FFFFFFF); }

GF_INLINE i64 gf_to_i64_$($ x) {
  return GF_SATURATE(i64, $, x, -0x7FFFFFFFFFFFFFFF - 1, 0x7FFFFFFFFFFFFFFF);
}

GF_INLINE u8 gf_to_u8_$($ x) { return GF_SATURATE(u8, $, x, 0, 255); }

GF_INLINE u16 gf_to_u16_$($ x) { return GF_SATURATE(u16, $, x, 0, 65535); }

GF_INLINE u32 gf_to_u32_$($ x) { return GF_SATURATE(u32, $, x, 0, 0xFFFFFFFFu); }

GF_INLINE u64 gf_to_u64_$($ x) { return GF_SATURATE(u64, $, x, 0, ~(u64)0); }

GF_INLINE $ gf_minimum_$($ a, $ b) { return (b < a) | (b != b) ? b : a; }

GF_INLINE $ gf_maximum_$($ a, $ b) { return (a < b) | (b != b) ? b : a; }

/* These are like minimum and maximum, but may return either of two zeros, and any NaN. */
GF_INLINE $ gf_least_$($ a, $ b) { return gf_minimum_$(a, b); }

GF_INLINE $ gf_greatest_$($ a, $ b) { return gf_maximum_$(a, b); }

GF_INLINE $ gf_fma_$($ a, $ b, $ c) { return GF_HAS_FMA ? GF_MATH_$(fma)(a, b, c) : a * b + c; }

GF_INLINE f32 gf_reciprocal(f32 x) { return 1.0f / x; }

/* A coarse function has a small absolute error, but a large relative error near 0. It uses the
 * dialect's gf_clipped_exp2, which need be accurate only for results from 2^-60 to 2^60. */
GF_INLINE f32 gf_coarse_tanh_f32(f32 x) {
  return gf_fma_f32(gf_reciprocal(gf_clipped_exp2(x * 2.88539008f) + 1.0f), -2.0f, 1.0f);
}

/* The polynomial is a minimax fit of log2(erfc(t)) / t. It keeps decreasing beyond t = 4, so the
 * result tends to 1. */
GF_INLINE f32 gf_coarse_erf_f32(f32 x) {
  f32 t = GF_MATH_f32(fabs)(x);
  f32 p = gf_fma_f32(gf_fma_f32(-4.53585562e-5f, t, 4.45507321e-4f), t, -1.48944068e-3f);
  p = gf_fma_f32(gf_fma_f32(gf_fma_f32(p, t, -7.74631102e-4f), t, 0.028253682f), t, -0.148481622f);
  p = gf_fma_f32(gf_fma_f32(p, t, -0.918416381f), t, -1.62790859f);
  return GF_MATH_f32(copysign)(1.0f - gf_clipped_exp2(p * t), x);
}

/* tanh and erf are branch-free. Near 0, where the coarse form suffers cancellation, they select a
 * polynomial. */
GF_INLINE f32 gf_tanh_f32(f32 x) {
  f32 s = x * x, p = gf_fma_f32(gf_fma_f32(0.0156124141f, s, -0.0522116758f), s, 0.133131146f);
  p = gf_fma_f32(gf_fma_f32(p, s, -0.333325982f), s, 1.0f);
  return gf_choose_f32(s < 0.36f, p * x, gf_coarse_tanh_f32(x));
}

GF_INLINE f32 gf_sech_squared(f32 x) {
  f32 t = GF_MATH_f32(fabs)(x), root = gf_choose_f32(t > 41.5f, 0.0f, gf_clipped_exp2(t * -1.44269504f));
  f32 sech = 2.0f * root * gf_reciprocal(gf_fma_f32(root, root, 1.0f));
  return sech * sech;
}

GF_INLINE f32 gf_erf_f32(f32 x) {
  f32 s = x * x, p = gf_fma_f32(gf_fma_f32(0.0043998519f, s, -0.0265694521f), s, 0.112793483f);
  p = gf_fma_f32(gf_fma_f32(p, s, -0.376124024f), s, 0.128379151f);
  return gf_choose_f32(s < 0.4225f, gf_fma_f32(p, x, x), gf_coarse_erf_f32(x));
}

GF_INLINE f32 gf_choose_f32(bool condition, f32 yes, f32 no) { return condition ? yes : no; }

/* While the truncated quotient is exactly representable, it is correct or one too large, and a
 * fused multiply-add gives the exact remainder. */
GF_INLINE $ gf_fmod_$($ a, $ b) {
  $ quotient = GF_MATH_$(trunc)(a / b), size = GF_MATH_$(fabs)(b);
  $ exact = sizeof a == 4 ? 0x1p23f : 0x1p52f;
  if (!GF_HAS_FMA || !(GF_MATH_$(fabs)(quotient) < exact) || size - size != 0)
    return GF_MATH_$(fmod)(a, b);
  $ rest = GF_MATH_$(fma)(-GF_MATH_$(fabs)(quotient), size, GF_MATH_$(fabs)(a));
  return GF_MATH_$(copysign)(rest < 0 ? rest + size : rest, a);
}

GF_INLINE $ gf_mod_$($ a, $ b) {
  $ rest = gf_fmod_$(a, b);
  return (rest > 0 && b < 0) || (rest < 0 && b > 0) ? rest + b : rest;
}

/* A device's logarithm of a power of its base may fall just short of the whole number, where Lua's does not. */
GF_INLINE $ gf_whole_logarithm_$($ logarithm, $ x, $ base) {
  $ whole = GF_MATH_$(rint)(logarithm), power = 1;
  if (whole == logarithm || !(GF_MATH_$(fabs)(logarithm - whole) < 0x1p-14f)) return logarithm;
  for (i32 i = 0; i < GF_MATH_$(fabs)(whole); i++) power *= base;
  return (whole < 0 ? 1 / power : power) == x ? whole : logarithm;
}

GF_INLINE $ gf_idiv_$($ a, $ b) { return GF_MATH_$(floor)(a / b); }

GF_INLINE $ gf_integer_fmod_$($ a, $ b) { return b == 0 || b == -1 ? 0 : a % b; }

GF_INLINE $ gf_integer_mod_$($ a, $ b) {
  $ rest = gf_integer_fmod_$(a, b);
  return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

GF_INLINE $ gf_integer_idiv_$($ a, $ b) {
  if (b == 0 || b == -1) return b == 0 ? 0 : ($)(0 - (u64)a);
  $ quotient = a / b;
  return quotient - (quotient * b != a && (a ^ b) < 0);
}

GF_INLINE i64 gf_philox(u64 key, u64 low, u64 high) {
  u32 k0 = (u32)key, k1 = (u32)(key >> 32);
  u32 c0 = (u32)low, c1 = (u32)(low >> 32), c2 = (u32)high, c3 = (u32)(high >> 32);
#define GF_PHILOX_ROUND { \
    u64 first = (u64)0xD2511F53u * c0, second = (u64)0xCD9E8D57u * c2; \
    c0 = (u32)(second >> 32) ^ c1 ^ k0, c1 = (u32)second; \
    c2 = (u32)(first >> 32) ^ c3 ^ k1, c3 = (u32)first; \
    k0 += 0x9E3779B9u, k1 += 0xBB67AE85u; \
  }
  GF_PHILOX_ROUND GF_PHILOX_ROUND GF_PHILOX_ROUND GF_PHILOX_ROUND GF_PHILOX_ROUND
  GF_PHILOX_ROUND GF_PHILOX_ROUND GF_PHILOX_ROUND GF_PHILOX_ROUND GF_PHILOX_ROUND
  return (i64)((u64)c1 << 32 | c0);
}

/* A step of xoshiro256**, which is Lua's math.random. */
GF_INLINE u64 gf_xoshiro(u64 *s) {
  const u64 scaled = s[1] * 5, shifted = s[1] << 17;
  s[2] ^= s[0], s[3] ^= s[1], s[1] ^= s[2], s[0] ^= s[3];
  s[2] ^= shifted, s[3] = s[3] << 45 | s[3] >> 19;
  return (scaled << 7 | scaled >> 57) * 9;
}

/* A step of L'Ecuyer's Tausworthe generator with a period of 2^223, which is LuaJIT's math.random.
 * It gives the top 32 bits of that float's fraction. */
GF_INLINE u64 gf_tausworthe(u64 *s) {
  const int degrees[] = {63, 58, 55, 47}, taps[] = {31, 19, 24, 21}, steps[] = {18, 28, 7, 8};
  u64 bits = 0;
  for (int i = 0; i < 4; i++) {
    const u64 feedback = (s[i] << taps[i] ^ s[i]) >> (degrees[i] - steps[i]);
    s[i] = s[i] >> (64 - degrees[i]) << (64 - degrees[i]) << steps[i] ^ feedback;
    bits ^= s[i];
  }
  return (u32)(bits >> 20);
}

/* Two of its draws make a seed. */
GF_INLINE u64 gf_luajit_seed(u64 *s) {
  const u64 high = gf_tausworthe(s);
  return high << 32 | gf_tausworthe(s);
}

/* Stores `desired` if the element has the bits of `*found`, and sets `*found` to the old value. An
 * element narrower than 32 bits is swapped as part of the word that contains it. */
GF_INLINE bool gf_compare_swap_$(GF_GLOBAL $ *at, $ *found, $ desired) {
  union { u64 bits; $ value; } from = {0}, to = {0}, had = {0};
  from.value = *found, to.value = desired;
  if (sizeof desired == 8) {
    had.bits = gf_cas64((GF_GLOBAL u64 *)at, from.bits, to.bits);
  } else if (sizeof desired == 4) {
    had.bits = gf_cas32((GF_GLOBAL u32 *)at, (u32)from.bits, (u32)to.bits);
  } else {
    u32 byte = (u32)((u64)at & 3), mask = (sizeof desired == 1 ? 0xFFu : 0xFFFFu) << 8 * byte;
    GF_GLOBAL u32 *word = (GF_GLOBAL u32 *)((GF_GLOBAL u8 *)at - byte);
    u32 seen = *word, others;
    do {
      others = seen & ~mask;
      seen = gf_cas32(word, others | (u32)from.bits << 8 * byte, others | (u32)to.bits << 8 * byte);
    } while ((seen & ~mask) != others);
    had.bits = (seen & mask) >> 8 * byte;
  }
  *found = had.value;
  return had.bits == from.bits;
}

GF_INLINE gf_value_$ gf_atomic_cas_$(GF_GLOBAL $ *at, gf_value_$ expected, gf_value_$ desired) {
  $ found = gf_store_$(expected);
  gf_compare_swap_$(at, &found, gf_store_$(desired));
  return gf_load_$(found);
}

GF_INLINE gf_value_$ gf_atomic_add_$(GF_GLOBAL $ *at, gf_value_$ x) {
  $ found = *at;
  while (!gf_compare_swap_$(at, &found, gf_store_$(gf_load_$(found) + x))) continue;
  return gf_load_$(found);
}

GF_INLINE gf_value_$ gf_atomic_min_$(GF_GLOBAL $ *at, gf_value_$ x) {
  $ found = *at;
  while (!gf_compare_swap_$(at, &found, x < gf_load_$(found) || x != x ? gf_store_$(x) : found)) continue;
  return gf_load_$(found);
}

GF_INLINE gf_value_$ gf_atomic_max_$(GF_GLOBAL $ *at, gf_value_$ x) {
  $ found = *at;
  while (!gf_compare_swap_$(at, &found, gf_load_$(found) < x || x != x ? gf_store_$(x) : found)) continue;
  return gf_load_$(found);
}

/* Keeps the lowest fault in `*status`. Reading it first avoids most of the atomics when many
 * elements fail. */
GF_INLINE void gf_report(GF_GLOBAL u64 *status, u64 fault) {
  if (fault != GF_NO_FAULT && fault < *(GF_GLOBAL volatile u64 *)status)
    gf_atomic_min_u64(status, fault);
}

/* Subtracts `cost` from the fuel and, when that runs out, reads the stop flag in host memory. */
#define gf_must_stop(cost, full, flag) \
  (__builtin_expect((fuel -= (cost)) < 0, 0) && \
   (fuel = *(GF_GLOBAL volatile u32 *)(flag) ? -1 : (full)) < 0)

/* Otherwise the compiler would set the result at each of a loop's exits, in every iteration. */
#define gf_return_if_stopped(failure) GF_OPAQUE(fuel); if (fuel < 0) return failure
