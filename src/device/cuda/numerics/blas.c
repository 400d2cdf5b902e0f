/* Chooses cuBLAS's types for a product, and calls it. */
#include "device/cuda/numerics/blas.h"

enum { FIRST_WITH_BF16 = 80 };

bool cuda_can_multiply(Device *device, const Gemm *gemm) {
  CudaDevice *cuda = (CudaDevice *)device;
  if (gemm->dtype == DTYPE_BF16 && device->target.architecture < FIRST_WITH_BF16) return false;
  if (cuda->libraries && (cuda->libraries->blas_handle || cuda->libraries->lacks_blas))
    return !cuda->libraries->lacks_blas;
  Series series;
  Error ignored;
  if (series_start(&series, device, NULL, CUBLAS, &ignored)) return series_end(&series, true);
  if (cuda->libraries) cuda->libraries->lacks_blas = !cuda->libraries->is_open[CUBLAS];
  return false;
}

static unsigned call_gemm(const CudaLibraries *all, const Gemm *gemm) {
  static const unsigned TYPES[DTYPE_COUNT] = {
      [DTYPE_F16] = CUDA_R_16F, [DTYPE_BF16] = CUDA_R_16BF, [DTYPE_F32] = CUDA_R_32F,
      [DTYPE_F64] = CUDA_R_64F, [DTYPE_C64] = CUDA_C_32F,   [DTYPE_C128] = CUDA_C_64F};
  DType dtype = gemm->dtype, part = dtype_component(dtype);
  unsigned type = TYPES[dtype];
  unsigned compute = part == DTYPE_F64                        ? CUBLAS_COMPUTE_64F
                     : part == DTYPE_F32 && gemm->allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                              : CUBLAS_COMPUTE_32F;
  const Matrices *a = &gemm->a, *b = &gemm->b, *c = &gemm->c;
  unsigned a_form = a->is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  unsigned b_form = b->is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  if (gemm->batch == 1)
    return all->blas.gemm(all->blas_handle, a_form, b_form, gemm->m, gemm->n, gemm->k,
                          blas_one(dtype), matrices_address(a, dtype, 0), type, a->leading,
                          matrices_address(b, dtype, 0), type, b->leading, blas_zero(),
                          matrices_address(c, dtype, 0), type, c->leading, compute,
                          CUBLAS_GEMM_DEFAULT);
  return all->blas.gemm_batch(all->blas_handle, a_form, b_form, gemm->m, gemm->n, gemm->k,
                              blas_one(dtype), matrices_address(a, dtype, 0), type, a->leading,
                              a->batch_stride, matrices_address(b, dtype, 0), type, b->leading,
                              b->batch_stride, blas_zero(), matrices_address(c, dtype, 0), type,
                              c->leading, c->batch_stride, gemm->batch, compute,
                              CUBLAS_GEMM_DEFAULT);
}

bool cuda_multiply(Device *device, const Gemm *gemm, Error *error) {
  Series series;
  return series_start(&series, device, NULL, CUBLAS, error) &&
         series_end(&series, series_check(&series, call_gemm(series.libraries, gemm)));
}
