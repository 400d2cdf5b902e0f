/* What the prelude gives to device code, for the fixed kernels that are compiled into the library.
 * Include this before their files. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_NATIVE_H
#define GPUFUNC_RUNTIME_LAUNCH_NATIVE_H

#include "compiler/ir/ir.h"
#include "os/watch.h"

#include <math.h>
#include <string.h>

typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;
typedef double f64;
typedef const i64 *Words;
typedef u8 *const *Buffers;

#define GF_NATIVE
#define GF_INLINE static inline __attribute__((always_inline, unused))
#define GF_OUTLINE static __attribute__((noinline, unused))
#define GF_GLOBAL
#define GF_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define GF_MATH_f32(name) name##f
#define GF_MATH_f64(name) name

#define REINTERPRET(From, To, x) \
  (((union { \
     From from; \
     To to; \
   }){x}) \
       .to)
#define gf_from_bits_f32(bits) REINTERPRET(u32, f32, bits)
#define gf_from_bits_f64(bits) REINTERPRET(u64, f64, bits)
#define gf_bits(x) REINTERPRET(f32, u32, x)
#define gf_wide_bits(x) REINTERPRET(f64, u64, x)

/* dtype_pack_half rounds a wide value once, so nothing is rounded to odd. */
#define gf_load_f16(x) dtype_unpack_half(DTYPE_F16, x)
#define gf_load_bf16(x) dtype_unpack_half(DTYPE_BF16, x)
#define gf_store_f16(x) dtype_pack_half(DTYPE_F16, x)
#define gf_store_bf16(x) dtype_pack_half(DTYPE_BF16, x)
#define gf_round_to_odd(x) (x)
#define gf_integer_to_odd(x) dtype_cast_integer(DTYPE_BF16, x).f

#define gf_fmod_f32 fmodf
#define gf_fmod_f64 fmod
#define gf_tanh_f64 tanh
#define gf_log2_f64 log2
#define gf_log10_f64 log10
#define gf_philox ir_philox
#define gf_cas32 __sync_val_compare_and_swap
#define gf_cas64 __sync_val_compare_and_swap
#define gf_atomic_add_i64 __sync_fetch_and_add

GF_INLINE bool gf_is_stopped(i64 address) {
  Watch *watch = (Watch *)(intptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
  return watch->poll(watch);
}

#include "runtime/launch/device/elements.inc"

#endif
