/* The interpreter's text for devices, and its code for the CPU. On x86-64 that is compiled twice,
 * since the library cannot assume AVX2. The Makefile has this file optimised as generated code is.
 */
#include "runtime/interpreter/kernel.h"

#include "base/embed.h"
#include "runtime/launch/native.h"

#include "runtime/interpreter/device/code.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

EMBED_TEXT(lanes_layout, "src/runtime/interpreter/device/code.h");
EMBED_TEXT(lanes_code, "src/runtime/interpreter/device/lanes.inc");
EMBED_TEXT(lanes_on_gpu, "src/runtime/interpreter/device/gpu_batches.inc");

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2,fma")))

typedef double Vector __attribute__((vector_size(32), aligned(8), may_alias));

/* Compiled code calls the scalar functions for the few elements of a short array. */
enum { LEAST_VECTORISED = 32 };

static Vector (*vector_functions[IR_OP_COUNT][2])(Vector, Vector);
static bool has_avx2;

/* libmvec has the vector forms of glibc's maths functions. */
static void find_vector_functions(void) {
  has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  void *library = has_avx2 ? dlopen("libmvec.so.1", RTLD_LAZY | RTLD_LOCAL) : NULL;
  for (IrOp op = 0; library && op < IR_OP_COUNT; op++) {
    for (int is_narrow = 0; is_narrow < 2 && ir_ops[op].class == CLASS_LIBRARY; is_narrow++) {
      char name[32];
      (void)snprintf(name, sizeof name, "_ZGVdN%d%s_%s%s", is_narrow ? 8 : 4,
                     ir_ops[op].arity == 2 ? "vv" : "v", ir_ops[op].name, is_narrow ? "f" : "");
      *(void **)&vector_functions[op][is_narrow] = dlsym(library, name);
    }
  }
}

/* Registers are padded to whole vectors. */
WITH_AVX2 static bool apply_to_vectors(const LaneCode *code, i64 *r, const i64 *x, const i64 *y,
                                       i32 count) {
  bool is_narrow = code->op == LANE_FUNCTION_f32;
  Vector (*function)(Vector, Vector) = vector_functions[code->detail][is_narrow];
  if (!function || !(code->flags & MAY_USE_VECTORS) || count < LEAST_VECTORISED) return false;
  for (i32 i = 0; i < (is_narrow ? (count + 7) / 8 : (count + 3) / 4); i++)
    ((Vector *)r)[i] = function(((const Vector *)x)[i], ((const Vector *)y)[i]);
  return true;
}

#define FUSED(Type, a, b, c) (has_vectors ? GF_MATH_##Type(fma)(a, b, c) : (a) * (b) + (c))
#else
#define apply_to_vectors(code, r, x, y, count) false
#define FUSED(Type, a, b, c) GF_MATH_##Type(fma)(a, b, c)
#endif

#include "runtime/interpreter/device/lanes.inc"

#include "runtime/interpreter/device/cpu_batches.inc"

#ifdef __x86_64__
WITH_AVX2 static void work_with_avx2(Buffers buffers, Words w, i64 thread) {
  work(buffers, w, thread, true);
}
#endif

static void run_threads(void *const *buffers, const void *words, int64_t first, int64_t end) {
#ifdef __x86_64__
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_vector_functions);
  for (; has_avx2 && first < end; first++) work_with_avx2((Buffers)buffers, words, first);
#endif
  for (; first < end; first++) work((Buffers)buffers, words, first, false);
}

const FixedKernel interpreter_kernel = {"interpreted",
                                        {lanes_layout, lanes_code, lanes_on_gpu},
                                        run_threads,
                                        .block_threads = 128,
                                        .resident_blocks = 8};
