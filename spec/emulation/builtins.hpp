// What NVRTC declares for every kernel, and the PTX instructions that compile.lua turns into calls.
// It includes no header of the C++ library, which would double the time to compile.
extern "C" {
#include "kernel_interface.h"
}

#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __syncthreads() (void)emulated_barrier(__COUNTER__, 0)
#define __syncthreads_or(vote) (emulated_barrier(__COUNTER__, vote) > 0)
#define __threadfence emulated_fence

// For functions that check their own accesses.
#define UNINSTRUMENTED static __attribute__((no_sanitize("thread", "bounds")))

// ---- Mathematics ----

#define UNARY(name) extern "C" double name(double); extern "C" float name##f(float);
#define BINARY(name) extern "C" double name(double, double); extern "C" float name##f(float, float);
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(sqrt) UNARY(cbrt) UNARY(logb)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(erf) UNARY(erfc)
UNARY(lgamma)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(copysign) BINARY(hypot) BINARY(pow) BINARY(atan2) BINARY(fmod) BINARY(fmin) BINARY(fmax)
#undef UNARY
#undef BINARY
extern "C" {
double fma(double, double, double), ldexp(double, int);
float fmaf(float, float, float), ldexpf(float, int);
}

#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, (double)(x))
#define __cvta_global_to_generic(address) (void *)(address)
#define __popc __builtin_popcount
#define __clz __builtin_clz
#define __ffs __builtin_ffs
#define __umulhi(a, b) (unsigned)((unsigned long long)(a) * (b) >> 32)
#define __umul64hi(a, b) (unsigned long long)((unsigned __int128)(a) * (b) >> 64)

namespace ptx {

static inline float flush(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }

// These are exact where a GPU approximates, but they flush subnormal numbers as it does.
static inline float ex2_approx_ftz_f32(float x) { return flush(exp2f(x)); }
static inline float lg2_approx_ftz_f32(float x) { return log2f(flush(x)); }
static inline float sqrt_approx_ftz_f32(float x) { return sqrtf(flush(x)); }
float __nvvm_rsqrt_approx_ftz_f(float x) { return 1 / sqrtf(flush(x)); }
static inline float sin_approx_ftz_f32(float x) { return sinf(flush(x)); }
static inline float cos_approx_ftz_f32(float x) { return cosf(x); }
static inline float rcp_approx_ftz_f32(float x) { return flush(1 / flush(x)); }
static inline float tanh_approx_f32(float x) { return tanhf(x); }

static inline unsigned long long nanoseconds() {
  static unsigned long long now;
  return now += 300000;
}

static inline float min_NaN_f32(float a, float b) {
  return a != a || b != b ? a + b : a < b || (a == b && __builtin_signbit(a)) ? a : b;
}

static inline float max_NaN_f32(float a, float b) { return -min_NaN_f32(-a, -b); }

static inline float cvt_f32_f16(unsigned short x) { return __builtin_bit_cast(_Float16, x); }

static inline unsigned short cvt_rn_f16_f32(float x) {
  return __builtin_bit_cast(unsigned short, (_Float16)x);
}

static inline unsigned short cvt_rn_bf16_f32(float x) {
  const unsigned bits = __float_as_uint(x);
  return x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

static inline bool setp_lt_s32(int a, int b) { return a < b; }
static inline bool setp_ne_u32(unsigned a, unsigned b) { return a != b; }
static inline unsigned and_b32(unsigned a, unsigned b) { return a & b; }
static inline unsigned not_b32(unsigned a) { return ~a; }

template <class... Words> UNINSTRUMENTED void load(const void *address, Words &...words) {
  emulated_vector_access(address, 4 * sizeof...(words), false);
  const unsigned *from = (const unsigned *)address;
  ((words = *from++), ...);
}

template <class... Words> UNINSTRUMENTED void store(const void *address, Words... words) {
  emulated_vector_access(address, 4 * sizeof...(words), true);
  unsigned *to = (unsigned *)address;
  ((*to++ = words), ...);
}

}

static inline float __fdividef(float a, float b) { return fabsf(b) > 0x1p126f ? a * 0 / b : a / b; }

// ---- Between threads ----

template <class T> static T __shfl_sync(unsigned mask, T value, unsigned lane) {
  union { unsigned long long bits; T value; } both = {0};
  both.value = value;
  both.bits = emulated_shuffle(mask, both.bits, lane);
  return both.value;
}

static inline unsigned __ballot_sync(unsigned mask, bool vote) {
  const unsigned lane = threadIdx.x % 32;
  unsigned votes = (unsigned)vote << lane;
  for (unsigned gap = 1; gap < 32; gap *= 2) votes |= __shfl_sync(mask, votes, lane ^ gap);
  return votes;
}

static inline unsigned __reduce_min_sync(unsigned mask, unsigned value) {
  for (unsigned gap = 1; gap < 32; gap *= 2) {
    const unsigned other = __shfl_sync(mask, value, threadIdx.x % 32 ^ gap);
    value = other < value ? other : value;
  }
  return value;
}

namespace ptx {
static inline unsigned vote_sync_ballot_b32(bool vote, unsigned mask) { return __ballot_sync(mask, vote); }
}

// No other thread runs between the read and the write.
#define ATOMIC(name, result) \
  template <class T> UNINSTRUMENTED T name(T *address, decltype(+*address) x) { \
    emulated_atomic(address, sizeof(T)); \
    const T old = *address; \
    *address = result; \
    return old; \
  }
ATOMIC(atomicAdd, __is_same(T, float) ? (T)ptx::flush(ptx::flush(old) + ptx::flush(x)) : old + x)
ATOMIC(atomicMin, x < old ? x : old)
ATOMIC(atomicMax, x > old ? x : old)
ATOMIC(atomicInc, old >= x ? 0 : old + 1)
#undef ATOMIC

template <class T> UNINSTRUMENTED T atomicCAS(T *address, decltype(+*address) expected, decltype(+*address) desired) {
  emulated_atomic(address, sizeof(T));
  const T old = *address;
  if (old == expected) *address = desired;
  return old;
}

namespace ptx {
static inline void red_release_gpu_global_add_u32(unsigned *address, unsigned x) {
  emulated_fence();
  atomicAdd(address, x);
}

static inline unsigned ld_acquire_gpu_global_u32(const unsigned *address) {
  const unsigned value = *(const volatile unsigned *)address;
  emulated_fence();
  return value;
}
}

// ---- The entry ----

template <auto kernel> struct EmulatedEntry;

template <class... Parameters, void (*kernel)(Parameters...)> struct EmulatedEntry<kernel> {
  static constexpr size_t sizes[] = {sizeof(Parameters)..., 0};

  template <size_t... i> UNINSTRUMENTED void call(void **arguments) { kernel(*(Parameters *)arguments[i]...); }

  static constexpr auto run = call<__integer_pack(sizeof...(Parameters))...>;
};

#undef UNINSTRUMENTED
