/* The prelude for CUDA. prelude.h explains the format. */
typedef signed char i8;
typedef unsigned char u8;
typedef long long i64;
typedef unsigned long long u64;
typedef double f64;
#define GF_INLINE static __device__ __forceinline__
#define GF_OUTLINE static __device__ __noinline__
#define GF_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define GF_RESIDENT_KERNEL(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)
#define GF_GLOBAL
#define GF_ADDRESS(word) ((u8 *)__cvta_global_to_generic(word))
#define GF_SHARED __shared__
#define GF_LOCAL /* qualifies a pointer to shared memory */
#define GF_SHUFFLE(word, thread) __shfl_sync(~0u, word, thread)
#define GF_BY_VALUE const __grid_constant__
#define GF_ALIGNED(bytes) __align__(bytes)
#define GF_UNROLL _Pragma("unroll")
#define GF_ROLL _Pragma("unroll 1")
#define GF_BLOCK blockIdx.x
#define GF_THREAD threadIdx.x
#define GF_BLOCK_SIZE blockDim.x
#define GF_BARRIER __syncthreads()
#define GF_GLOBAL_BARRIER __syncthreads() /* it orders global memory too */
#define GF_MATH_f32(name) name##f
#define GF_MATH_f64(name) name
#define GF_HAS_FMA 1
/* This forces two 16-bit results into one register before the stores branch, so that one
 * instruction can round both. */
#define GF_KEEP_PACKED(word) asm("" : "+r"(word))
/* This hides a value from the optimiser, which would otherwise thread jumps through its test. */
#define GF_OPAQUE(word) asm volatile("" : "+r"(word))
/* A kernel may start before the previous one has finished, so it must wait for that one's writes.
 * See cuda_launch. */
#if __CUDA_ARCH__ >= 900
#define GF_AWAIT_EARLIER_KERNELS asm volatile("griddepcontrol.wait;" ::: "memory")
#else
#define GF_AWAIT_EARLIER_KERNELS
#endif
#define GF_APPROXIMATE(instruction, x) \
  f32 result; \
  asm(instruction ".f32 %0, %1;" : "=f"(result) : "f"(x)); \
  return result

/* This is a macro because every function, however small, adds to NVRTC's compile time. */
#define gf_fma_$(a, b, c) GF_MATH_$(fma)(a, b, c)

GF_INLINE f32 gf_from_bits_f32(u32 bits) { return __uint_as_float(bits); }

GF_INLINE f64 gf_from_bits_f64(u64 bits) { return __longlong_as_double((i64)bits); }

GF_INLINE u32 gf_bits(f32 x) { return __float_as_uint(x); }

GF_INLINE u64 gf_wide_bits(f64 x) { return (u64)__double_as_longlong(x); }

GF_INLINE u32 gf_high_product_u32(u32 a, u32 b) { return __umulhi(a, b); }

GF_INLINE u64 gf_high_product_u64(u64 a, u64 b) { return __umul64hi(a, b); }

/* These are in assembly, since the compiler may merge a wide access with narrow ones on another
 * path, and so split it. */
#define gf_read_16(at, to) \
  asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];" \
               : "=r"((to)[0]), "=r"((to)[1]), "=r"((to)[2]), "=r"((to)[3]) \
               : "l"(at))

#define gf_write_16(at, from) \
  asm volatile("st.global.v4.u32 [%4], {%0, %1, %2, %3};" ::"r"((from)[0]), "r"((from)[1]), \
               "r"((from)[2]), "r"((from)[3]), "l"(at))

/* These move one element if `first` < `end`. They are predicated, since branches take longer to
 * compile. */
#define gf_read_if_4(first, end, at, to) \
  asm volatile("{ .reg .pred p; setp.lt.s32 p, %1, %2; @p ld.global.u32 %0, [%3]; }" \
               : "+r"((to)[0]) : "r"(first), "r"(end), "l"(at))

#define gf_write_if_4(first, end, at, from) \
  asm volatile("{ .reg .pred p; setp.lt.s32 p, %1, %2; @p st.global.u32 [%3], %0; }" \
               :: "r"((from)[0]), "r"(first), "r"(end), "l"(at))

#define gf_read_if_8(first, end, at, to) \
  asm volatile("{ .reg .pred p; setp.lt.s32 p, %2, %3; @p ld.global.v2.u32 {%0, %1}, [%4]; }" \
               : "+r"((to)[0]), "+r"((to)[1]) : "r"(first), "r"(end), "l"(at))

#define gf_write_if_8(first, end, at, from) \
  asm volatile("{ .reg .pred p; setp.lt.s32 p, %2, %3; @p st.global.v2.u32 [%4], {%0, %1}; }" \
               :: "r"((from)[0]), "r"((from)[1]), "r"(first), "r"(end), "l"(at))

GF_INLINE void gf_read_8(const void *at, u32 *words) {
  asm volatile("ld.global.v2.u32 {%0, %1}, [%2];"
               : "=r"(words[0]), "=r"(words[1])
               : "l"(at));
}

GF_INLINE void gf_write_8(void *at, const u32 *words) {
  asm volatile("st.global.v2.u32 [%2], {%0, %1};" ::"r"(words[0]), "r"(words[1]),
               "l"(at));
}

GF_INLINE f32 gf_load_f16(f16 x) {
  f32 result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x));
  return result;
}

GF_INLINE f16 gf_store_f16(f32 x) {
  f16 result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
}

GF_INLINE bf16 gf_store_bf16(f32 x) {
#if __CUDA_ARCH__ >= 800
  bf16 result;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
#else
  return gf_round_to_bf16(x);
#endif
}

#define gf_tanh_f64(x) tanh(x)

GF_INLINE $ gf_log2_$($ x) { return gf_whole_logarithm_$(GF_MATH_$(log2)(x), x, 2); }

GF_INLINE $ gf_log10_$($ x) { return gf_whole_logarithm_$(GF_MATH_$(log10)(x), x, 10); }

GF_INLINE f32 gf_fast_exp2_f32(f32 x) { GF_APPROXIMATE("ex2.approx.ftz", x); }

GF_INLINE f32 gf_fast_log2_f32(f32 x) { GF_APPROXIMATE("lg2.approx.ftz", x); }

GF_INLINE f32 gf_fast_sqrt_f32(f32 x) { GF_APPROXIMATE("sqrt.approx.ftz", x); }

/* The compiler merges no loads across assembly, so this calls its intrinsic. */
GF_INLINE f32 gf_fast_rsqrt_f32(f32 x) {
  extern __device__ f32 __nvvm_rsqrt_approx_ftz_f(f32);
  return __nvvm_rsqrt_approx_ftz_f(x);
}

GF_INLINE f32 gf_fast_sin_f32(f32 x) { GF_APPROXIMATE("sin.approx.ftz", x); }

GF_INLINE f32 gf_fast_cos_f32(f32 x) { GF_APPROXIMATE("cos.approx.ftz", x); }

GF_INLINE f32 gf_reciprocal(f32 x) { GF_APPROXIMATE("rcp.approx.ftz", x); }

static __device__ __noinline__ f32 gf_divide_slowly(f32 a, f32 b) {
  return a == 0 && fabsf(b) > 0 ? a * copysignf(1.0f, b) : a / b;
}

/* IEEE division, in a form that lets the compiler hoist the work on a shared divisor. The residual
 * is exact unless an operand is zero, extreme or NaN, and those fail the test against `least`. */
GF_INLINE f32 gf_shared_div_f32(f32 a, f32 b) {
  f32 inverse = __fdividef(1.0f, b);
  inverse = fmaf(inverse, fmaf(-b, inverse, 1.0f), inverse);
  f32 quotient = a * inverse, least = 0x1p-100f * fmaf(inverse, inverse, b * b);
  quotient = fmaf(inverse, fmaf(-b, quotient, a), quotient);
  return fabsf(quotient) > least ? quotient : gf_divide_slowly(a, b);
}

GF_INLINE f32 gf_fast_div_f32(f32 a, f32 b) { return a * gf_reciprocal(b); }

GF_INLINE f32 gf_fast_exp_f32(f32 x) { return gf_fast_exp2_f32(x * 1.44269504f); }

GF_INLINE f32 gf_fast_log_f32(f32 x) { return gf_fast_log2_f32(x) * 0.693147181f; }

GF_INLINE f32 gf_fast_log10_f32(f32 x) { return gf_fast_log2_f32(x) * 0.301029996f; }

GF_INLINE f32 gf_fast_tan_f32(f32 x) {
  return gf_fast_div_f32(gf_fast_sin_f32(x), gf_fast_cos_f32(x));
}

GF_INLINE f32 gf_fast_pow_f32(f32 a, f32 b) {
  return a > 0x1p-126f && a < 0x1p127f ? gf_fast_exp2_f32(b * gf_fast_log2_f32(a)) : powf(a, b);
}

GF_INLINE f32 gf_clipped_exp2(f32 x) { return gf_fast_exp2_f32(x); }

/* This shares its power and its reciprocal with tanh. fminf turns inf * 0 into 1. */
GF_INLINE f32 gf_sech_squared(f32 x) {
  f32 power = gf_clipped_exp2(x * 2.88539008f), share = gf_reciprocal(power + 1.0f);
  return 4.0f * fminf(power * share, 1.0f) * share;
}

GF_INLINE f32 gf_fast_erf_f32(f32 x) { return gf_coarse_erf_f32(x); }

GF_INLINE f32 gf_fast_tanh_f32(f32 x) {
#if __CUDA_ARCH__ >= 750
  GF_APPROXIMATE("tanh.approx", x);
#else
  return gf_tanh_f32(x);
#endif
}

GF_INLINE f32 gf_least_f32(f32 a, f32 b) {
#if __CUDA_ARCH__ >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return gf_minimum_f32(a, b);
#endif
}

GF_INLINE f32 gf_greatest_f32(f32 a, f32 b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return gf_maximum_f32(a, b);
#endif
}

/* The lanes of the warp whose `value` has the same `bit` as this lane's. The compiler's own code for
 * this is an instruction longer. */
GF_INLINE u32 gf_lanes_that_agree(u32 value, u32 bit) {
  u32 lanes;
  asm volatile("{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0;"
               "vote.sync.ballot.b32 %0, p, 0xFFFFFFFF; @!p not.b32 %0, %0; }"
               : "=&r"(lanes) : "r"(value), "r"(bit));
  return lanes;
}

/* The stop flag is in host memory, and the bus serves about one read in a microsecond. So once it has
 * been seen clear, all threads take it as clear for a millisecond. */
GF_INLINE bool gf_is_stopped(i64 flag) {
  static volatile u64 clear_until;
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  if (clear_until - now <= 1000000) return false;
  const bool is_set = *(GF_GLOBAL volatile u32 *)flag;
  if (!is_set) clear_until = now + 1000000;
  return is_set;
}

#define gf_must_stop(cost, full, flag) \
  (__builtin_expect((fuel -= (cost)) < 0, 0) && (fuel = gf_is_stopped(flag) ? -1 : (full)) < 0)

/* Each element starts with full fuel, so a short one never polls. */
#define gf_fuel(word, full) i32 fuel = (full)

GF_INLINE u32 gf_cas32(u32 *at, u32 expected, u32 desired) {
  return atomicCAS(at, expected, desired);
}

GF_INLINE u64 gf_cas64(u64 *at, u64 expected, u64 desired) {
  return atomicCAS(at, expected, desired);
}

GF_INLINE i64 gf_atomic_add_i64(i64 *at, i64 x) { return (i64)atomicAdd((u64 *)at, (u64)x); }

GF_INLINE i32 gf_atomic_add_i32(i32 *at, i32 x) { return atomicAdd(at, x); }

GF_INLINE u32 gf_atomic_add_u32(u32 *at, u32 x) { return atomicAdd(at, x); }

GF_INLINE u64 gf_atomic_add_u64(u64 *at, u64 x) { return atomicAdd(at, x); }

/* Adds by compare-and-swap, which keeps subnormals. If the sum is unchanged, as for 0, nothing is
 * written. */
static __device__ __noinline__ f32 gf_add_tiny(u32 *at, f32 x) {
  for (u32 found = *(volatile u32 *)at;;) {
    const u32 expected = found, sum = __float_as_uint(__uint_as_float(found) + x);
    if (sum == expected || (found = atomicCAS(at, expected, sum)) == expected)
      return __uint_as_float(expected);
  }
}

/* atomicAdd flushes subnormal operands and results to zero. That cannot matter if |x| >= 2^-101: a
 * subnormal operand is then lost in rounding anyway, and the sum cannot be subnormal. */
GF_INLINE f32 gf_atomic_add_f32(f32 *at, f32 x) {
  return __builtin_expect(fabsf(x) < 0x1p-101f, 0) ? gf_add_tiny((u32 *)at, x) : atomicAdd(at, x);
}

GF_INLINE f64 gf_atomic_add_f64(f64 *at, f64 x) { return atomicAdd(at, x); }

GF_INLINE i32 gf_atomic_min_i32(i32 *at, i32 x) { return atomicMin(at, x); }

GF_INLINE i32 gf_atomic_max_i32(i32 *at, i32 x) { return atomicMax(at, x); }

GF_INLINE u32 gf_atomic_min_u32(u32 *at, u32 x) { return atomicMin(at, x); }

GF_INLINE u32 gf_atomic_max_u32(u32 *at, u32 x) { return atomicMax(at, x); }

GF_INLINE i64 gf_atomic_min_i64(i64 *at, i64 x) { return atomicMin(at, x); }

GF_INLINE i64 gf_atomic_max_i64(i64 *at, i64 x) { return atomicMax(at, x); }

GF_INLINE u64 gf_atomic_min_u64(u64 *at, u64 x) { return atomicMin(at, x); }

GF_INLINE u64 gf_atomic_max_u64(u64 *at, u64 x) { return atomicMax(at, x); }

/* Whether this block is the last of `count` to get here. If so, it sees what the others wrote, and
 * the counter is reset to 0. */
GF_INLINE bool gf_arrives_last(u32 *counter, u32 count) {
  bool is_last = false;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicInc(counter, count - 1) == count - 1;
    if (is_last) __threadfence();
  }
  return __syncthreads_or(is_last);
}

#define gf_shared_atomic_add_$(at, x) gf_atomic_add_$(at, x)

#define gf_shared_atomic_min_$(at, x) gf_atomic_min_$(at, x)

#define gf_shared_atomic_max_$(at, x) gf_atomic_max_$(at, x)

#define gf_shared_atomic_cas_$(at, expected, desired) gf_atomic_cas_$(at, expected, desired)

#define gf_bit_count(word) __popc(word)
