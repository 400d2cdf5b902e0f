/* The prelude for C, on the CPU. prelude.h explains the format. */
typedef signed char i8;
typedef unsigned char u8;
typedef long long i64;
typedef unsigned long long u64;
typedef double f64;
#define bool _Bool
#define GF_INLINE static inline __attribute__((always_inline))
#define GF_GLOBAL
#define GF_ADDRESS(word) ((u8 *)(word))
#define GF_ALIGNED(bytes)
#define GF_UNROLL _Pragma("GCC unroll 16")
#define GF_MATH_f32(name) __builtin_##name##f
#define GF_MATH_f64(name) __builtin_##name
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FP_FAST_FMA)
#define GF_HAS_FMA 1
#else
#define GF_HAS_FMA 0
#endif
/* These GCC passes move a call whose result a select may discard into a branch, which prevents
 * vectorisation. Before GCC 12, the pragma would override the command line's options. */
#if !defined(__clang__) && __GNUC__ >= 12
#pragma GCC optimize("no-tree-sink", "no-thread-jumps")
#endif
/* GCC folds a conversion to an integer and back into trunc, which can give -0. Adding 0 makes it
 * +0. */
#define GF_TRUNCATED(Float, x) (GF_MATH_##Float(trunc)(x) + (Float)0)
/* A batch is two vectors of f32, which hides some latency. Batches are slower unless they are
 * vectorised, which needs AVX2 and which clang does not do. */
#if defined(__clang__) || !defined(__AVX2__)
#define GF_LANES 1
#elif defined(__AVX512F__)
#define GF_LANES 32
#else
#define GF_LANES 16
#endif
#define GF_EACH_LANE _Pragma("omp simd") for (int lane = 0; lane < GF_LANES; lane++)
#ifdef __clang__
#define GF_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define GF_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* The math functions are declared under other names, so that the compiler cannot merge sin and cos
 * into sincos, which has no vector form. glibc added vector forms in 2.22 and in 2.35. */
#if defined(GF_LIBMVEC) && !defined(__clang__)
#define GF_SINCE_22 __attribute__((simd("notinbranch")))
#else
#define GF_SINCE_22
#endif
#if defined(GF_LIBMVEC) && GF_LIBMVEC >= 35
#define GF_SINCE_35 GF_SINCE_22
#else
#define GF_SINCE_35
#endif
#define GF_SUFFIX_f32 "f"
#define GF_SUFFIX_f64 ""
#define GF_SYMBOL(name, suffix) __asm__(name suffix) __attribute__((const, nothrow, leaf))

$ gf_exp_$($) GF_SYMBOL("exp", GF_SUFFIX_$) GF_SINCE_22;

$ gf_log_$($) GF_SYMBOL("log", GF_SUFFIX_$) GF_SINCE_22;

$ gf_sin_$($) GF_SYMBOL("sin", GF_SUFFIX_$) GF_SINCE_22;

$ gf_cos_$($) GF_SYMBOL("cos", GF_SUFFIX_$) GF_SINCE_22;

$ gf_pow_$($, $) GF_SYMBOL("pow", GF_SUFFIX_$) GF_SINCE_22;

$ gf_exp2_$($) GF_SYMBOL("exp2", GF_SUFFIX_$) GF_SINCE_35;

$ gf_expm1_$($) GF_SYMBOL("expm1", GF_SUFFIX_$) GF_SINCE_35;

$ gf_log1p_$($) GF_SYMBOL("log1p", GF_SUFFIX_$) GF_SINCE_35;

$ gf_tan_$($) GF_SYMBOL("tan", GF_SUFFIX_$) GF_SINCE_35;

$ gf_asin_$($) GF_SYMBOL("asin", GF_SUFFIX_$) GF_SINCE_35;

$ gf_acos_$($) GF_SYMBOL("acos", GF_SUFFIX_$) GF_SINCE_35;

$ gf_atan_$($) GF_SYMBOL("atan", GF_SUFFIX_$) GF_SINCE_35;

$ gf_sinh_$($) GF_SYMBOL("sinh", GF_SUFFIX_$) GF_SINCE_35;

$ gf_cosh_$($) GF_SYMBOL("cosh", GF_SUFFIX_$) GF_SINCE_35;

f64 gf_tanh_f64(f64) GF_SYMBOL("tanh", "") GF_SINCE_35;

$ gf_asinh_$($) GF_SYMBOL("asinh", GF_SUFFIX_$) GF_SINCE_35;

$ gf_acosh_$($) GF_SYMBOL("acosh", GF_SUFFIX_$) GF_SINCE_35;

$ gf_atanh_$($) GF_SYMBOL("atanh", GF_SUFFIX_$) GF_SINCE_35;

f64 gf_erf_f64(f64) GF_SYMBOL("erf", "") GF_SINCE_35;

$ gf_erfc_$($) GF_SYMBOL("erfc", GF_SUFFIX_$) GF_SINCE_35;

$ gf_atan2_$($, $) GF_SYMBOL("atan2", GF_SUFFIX_$) GF_SINCE_35;

$ gf_fast_log2_$($) GF_SYMBOL("log2", GF_SUFFIX_$) GF_SINCE_35;

$ gf_fast_log10_$($) GF_SYMBOL("log10", GF_SUFFIX_$) GF_SINCE_35;

$ gf_fast_cbrt_$($) GF_SYMBOL("cbrt", GF_SUFFIX_$) GF_SINCE_35;

/* This selects with bit operations, since the compiler might turn ?: into a branch that it cannot
 * vectorise. */
GF_INLINE $ gf_blend_$(i32 mask, $ yes, $ no) {
  union { $ value; __typeof__(__builtin_choose_expr(sizeof yes == 4, (i32)0, (i64)0)) bits; } a = {yes}, b = {no};
  a.bits = (a.bits & mask) | (b.bits & ~mask);
  return a.value;
}

GF_INLINE f32 gf_choose_f32(bool condition, f32 yes, f32 no) {
  return gf_blend_f32(-(i32)condition, yes, no);
}

GF_INLINE f32 gf_least_f32(f32 a, f32 b) { return gf_blend_f32(-((b < a) | (b != b)), b, a); }

GF_INLINE f32 gf_greatest_f32(f32 a, f32 b) { return gf_blend_f32(-((a < b) | (b != b)), b, a); }

GF_INLINE f64 gf_least_f64(f64 a, f64 b) { return gf_blend_f64(-((b < a) | (b != b)), b, a); }

GF_INLINE f64 gf_greatest_f64(f64 a, f64 b) { return gf_blend_f64(-((a < b) | (b != b)), b, a); }

/* A power of 2 brings the squares into range. An infinite side wins over NaN, as in C. */
GF_INLINE $ gf_hypot_$($ a, $ b) {
  const $ limit = sizeof a == 4 ? 0x1p50 : 0x1p450, factor = sizeof a == 4 ? 0x1p90 : 0x1p700;
  a = GF_MATH_$(fabs)(a), b = GF_MATH_$(fabs)(b);
  const i32 is_large = -(a + b > limit), is_small = -(a + b < 1 / limit);
  const $ scale = gf_blend_$(is_large, 1 / factor, gf_blend_$(is_small, factor, 1));
  const $ back = gf_blend_$(is_large, factor, gf_blend_$(is_small, 1 / factor, 1));
  const $ x = a * scale, y = b * scale, infinity = __builtin_inf();
  const $ length = GF_MATH_$(sqrt)(gf_fma_$(x, x, y * y)) * back;
  return gf_blend_$(-((a == infinity) | (b == infinity)), infinity, length);
}

/* Adding `shift` rounds x to an integer, and leaves that plus the exponent bias in the low bits.
 * The polynomial is a minimax fit of 2^rest. */
GF_INLINE f32 gf_clipped_exp2(f32 x) {
  x = gf_choose_f32(GF_MATH_f32(fabs)(x) > 60.0f, GF_MATH_f32(copysign)(60.0f, x), x);
  f32 shift = 0x1.8p23f + 127, shifted = x + shift, rest = x - (shifted - shift);
  f32 p = gf_fma_f32(gf_fma_f32(1.32647273e-3f, rest, 9.67151299e-3f), rest, 0.0555073358f);
  p = gf_fma_f32(gf_fma_f32(gf_fma_f32(p, rest, 0.240222424f), rest, 0.693147004f), rest, 1.0f);
  return p * gf_from_bits_f32(gf_bits(shifted) << 23);
}

GF_INLINE i32 gf_count_lanes(const i32 *mask) {
  i32 count = 0;
  _Pragma("omp simd reduction(+:count)")
  for (int lane = 0; lane < GF_LANES; lane++) count -= mask[lane];
  return count;
}

GF_INLINE bool gf_any_lane(const i32 *values) {
  i32 any = 0;
  _Pragma("omp simd reduction(|:any)")
  for (int lane = 0; lane < GF_LANES; lane++) any |= values[lane];
  return any != 0;
}

/* The fuel carries over from one element to the next, in the thread's own copy of the words. */
#define gf_fuel(word, full) i64 *const fuel = (i64 *)&(word)

/* This calls the function `poll`, which is the first field of a Watch. */
static __attribute__((noinline, cold)) bool gf_poll(i64 watch) {
  return (*(bool (**)(void *))watch)((void *)watch);
}

#define gf_return_if_stopped(failure) if (*fuel < 0) return failure

#define gf_must_stop(cost, full, watch) \
  (__builtin_expect((*fuel -= (cost)) < 0, 0) && (gf_poll(watch) || (*fuel = (full), 0)))

GF_INLINE u32 gf_cas32(u32 *at, u32 expected, u32 desired) {
  return __sync_val_compare_and_swap(at, expected, desired);
}

GF_INLINE u64 gf_cas64(u64 *at, u64 expected, u64 desired) {
  return __sync_val_compare_and_swap(at, expected, desired);
}

GF_INLINE i64 gf_atomic_add_i32(i32 *at, i64 x) { return __sync_fetch_and_add(at, (i32)x); }

GF_INLINE i64 gf_atomic_add_i64(i64 *at, i64 x) { return __sync_fetch_and_add(at, x); }

/* Whether this is the last of `count` calls. If so, the caller sees what the other callers wrote,
 * and the counter is reset to 0. */
GF_INLINE bool gf_arrives_last(u32 *counter, u32 count) {
  if (__atomic_add_fetch(counter, 1, __ATOMIC_ACQ_REL) < count) return 0;
  *counter = 0;
  return 1;
}
