/* The prelude for OpenCL. prelude.h explains the format. */
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
typedef char i8;
typedef uchar u8;
typedef long i64;
typedef ulong u64;
#define GF_INLINE static inline __attribute__((always_inline))
#define GF_OUTLINE static __attribute__((noinline))
#define GF_KERNEL(threads) __kernel void
#define GF_RESIDENT_KERNEL(threads, blocks) __kernel void
#define GF_GLOBAL __global
#define GF_ADDRESS(word) ((__global u8 *)(word))
#define GF_SHARED __local
#define GF_LOCAL __local
#define GF_BY_VALUE const
#define GF_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define GF_UNROLL _Pragma("unroll")
#define GF_ROLL
#define GF_BLOCK get_group_id(0)
#define GF_THREAD get_local_id(0)
#define GF_BLOCK_SIZE get_local_size(0)
#define GF_BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define GF_GLOBAL_BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define GF_MATH_f32(name) name
#define GF_MATH_f64(name) name
#define GF_KEEP_PACKED(word)
#define GF_OPAQUE(word)
#define GF_AWAIT_EARLIER_KERNELS
#define GF_HAS_FMA 1

GF_INLINE $ gf_high_product_$($ a, $ b) { return mul_hi(a, b); }

GF_INLINE $ gf_log2_$($ x) { return gf_whole_logarithm_$(GF_MATH_$(log2)(x), x, 2); }

GF_INLINE $ gf_log10_$($ x) { return gf_whole_logarithm_$(GF_MATH_$(log10)(x), x, 10); }

/* Some implementations of tanh never reach exactly -1, an error that x * (1 + tanh(x)) would
 * magnify. */
GF_INLINE f64 gf_tanh_f64(f64 x) { return fabs(x) > 19.1 ? copysign(1.0, x) : tanh(x); }

GF_INLINE f32 gf_clipped_exp2(f32 x) { return exp2(x); }

GF_INLINE void gf_read_16(__global void *at, u32 *words) { vstore4(*(__global uint4 *)at, 0, words); }

GF_INLINE void gf_write_16(__global void *at, u32 *words) { *(__global uint4 *)at = vload4(0, words); }

GF_INLINE void gf_read_8(__global void *at, u32 *words) { vstore2(*(__global uint2 *)at, 0, words); }

GF_INLINE void gf_write_8(__global void *at, u32 *words) { *(__global uint2 *)at = vload2(0, words); }

GF_INLINE bool gf_is_stopped(i64 flag) { return flag && *(__global volatile u32 *)flag; }

/* Only a CPU device can read the stop flag. Polling is cheap there, so every element starts with a
 * poll. */
#define gf_fuel(word, full) i32 fuel = -1

GF_INLINE u32 gf_cas32(__global u32 *at, u32 expected, u32 desired) {
  return atomic_cmpxchg(at, expected, desired);
}

GF_INLINE u64 gf_cas64(__global u64 *at, u64 expected, u64 desired) {
#ifdef cl_khr_int64_base_atomics
  return atom_cmpxchg(at, expected, desired);
#else /* Only failure reports get here. The race may keep any failing element. */
  u64 found = *at;
  if (found == expected) *at = desired;
  return found;
#endif
}

GF_INLINE i64 gf_atomic_add_i32(__global i32 *at, i64 x) { return atomic_add(at, (i32)x); }

GF_INLINE i64 gf_atomic_add_i64(__global i64 *at, i64 x) { return atom_add(at, x); }

/* A pointer's type names its address space, so shared memory has atomics of its own. */
GF_INLINE bool gf_shared_swap_$(__local $ *at, $ *found, $ desired) {
  union { u64 wide; u32 narrow; $ value; } from = {0}, to = {0}, had = {0};
  from.value = *found, to.value = desired;
  if (sizeof desired == 4) had.narrow = atomic_cmpxchg((__local u32 *)at, from.narrow, to.narrow);
#ifdef cl_khr_int64_base_atomics
  if (sizeof desired == 8) had.wide = atom_cmpxchg((__local u64 *)at, from.wide, to.wide);
#endif
  *found = had.value;
  return had.wide == from.wide;
}

GF_INLINE $ gf_shared_atomic_cas_$(__local $ *at, $ expected, $ desired) {
  gf_shared_swap_$(at, &expected, desired);
  return expected;
}

GF_INLINE $ gf_shared_atomic_add_$(__local $ *at, $ x) {
  $ found = *at;
  while (!gf_shared_swap_$(at, &found, found + x)) continue;
  return found;
}

GF_INLINE $ gf_shared_atomic_min_$(__local $ *at, $ x) {
  $ found = *at;
  while (!gf_shared_swap_$(at, &found, x < found || x != x ? x : found)) continue;
  return found;
}

GF_INLINE $ gf_shared_atomic_max_$(__local $ *at, $ x) {
  $ found = *at;
  while (!gf_shared_swap_$(at, &found, found < x || x != x ? x : found)) continue;
  return found;
}

#define gf_shared_atomic_add_i32(at, x) atomic_add(at, (i32)(x))

#define gf_shared_atomic_add_u32(at, x) atomic_add(at, (u32)(x))

#define gf_bit_count(word) popcount(word)
