/* Opens CLBlast, and calls its product for each dtype. */
#include "device/opencl/clblast.h"

#include "device/opencl/clblast_api.h"

#include <limits.h>

/* CLBlast spends seconds compiling its kernels in each process, so it gets only large products. */
enum { LEAST_SIDE = 512 };

static ClBlast clblast;
static SystemLibrary library = {.title = "CLBlast",
                                .package = "libclblast1",
                                .files = "libclblast.so.1\0",
                                .symbols = CLBLAST_FUNCTIONS(LIBRARY_SYMBOL, void, void),
                                .functions = &clblast};

void clblast_report(FILE *report) {
  Error error;
  fprintf(report, "  %s\n", library_require(&library, &error) ? "CLBlast 1" : error.message);
}

/* Its kernels compute offsets in 32 bits, and it refuses a batch stride of 0. */
static bool fits(const Gemm *gemm, const Matrices *matrices, int64_t rows, int64_t columns) {
  return (matrices->batch_stride > 0 || gemm->batch == 1) &&
         matrices->offset + (gemm->batch - 1) * matrices->batch_stride +
                 matrices->leading * (matrices->is_transposed ? rows : columns) <=
             INT_MAX;
}

bool clblast_can_multiply(Device *device, const Gemm *gemm) {
  Error ignored;
  return gemm->m >= LEAST_SIDE && gemm->n >= LEAST_SIDE && gemm->k >= LEAST_SIDE &&
         !dtype_is_half(gemm->dtype) &&
         (device->target.has_f64 || dtype_component(gemm->dtype) == DTYPE_F32) &&
         fits(gemm, &gemm->a, gemm->m, gemm->k) && fits(gemm, &gemm->b, gemm->k, gemm->n) &&
         fits(gemm, &gemm->c, gemm->m, gemm->n) && library_require(&library, &ignored);
}

#define TRANSPOSE(x) (gemm->x.is_transposed ? CLBlastTransposeYes : CLBlastTransposeNo)
#define MATRICES(x) \
  (ClBuffer) gemm->x.memory, gemm->x.offset, gemm->x.leading, \
      gemm->batch > 1 ? gemm->x.batch_stride : 1
#define ARGUMENTS(one, zero) \
  CLBlastLayoutColMajor, TRANSPOSE(a), TRANSPOSE(b), gemm->m, gemm->n, gemm->k, one, MATRICES(a), \
      MATRICES(b), zero, MATRICES(c), gemm->batch, &queue, NULL

ClResult clblast_multiply(ClQueue queue, const Gemm *gemm) {
  switch (gemm->dtype) {
  case DTYPE_F32: return clblast.sgemm(ARGUMENTS(1, 0));
  case DTYPE_F64: return clblast.dgemm(ARGUMENTS(1, 0));
  case DTYPE_C64: return clblast.cgemm(ARGUMENTS((ClComplex64){.re = 1}, (ClComplex64){0}));
  default: return clblast.zgemm(ARGUMENTS((ClComplex128){.re = 1}, (ClComplex128){0}));
  }
}

void clblast_forget_kernels(void) {
  clblast.clear_cache();
}
