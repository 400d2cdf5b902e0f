/* Opens OpenBLAS, and multiplies matrices with it. */
#include "device/cpu/numerics/openblas.h"

#include <pthread.h>
#include <stdlib.h>

/* OpenBLAS uses one thread for a product of up to SERIAL_WORK multiplications. A call costs about
 * as much as CALL_WORK of them. */
enum { SERIAL_WORK = 1 << 18, CALL_WORK = 1 << 11 };

/* It has a fixed number of buffers, for the threads that may call it at once. */
enum { MAX_CALLERS = 64 };

static OpenBlas openblas;
static SystemLibrary library = {.title = "OpenBLAS",
                                .package = "libopenblas0",
                                .files = "libopenblas.so.0\0",
                                .symbols = OPENBLAS_SYMBOLS(LIBRARY_SYMBOL),
                                .functions = &openblas};

/* After a call, OpenBLAS's threads spin for 2^28 cycles, which takes the cores from our workers.
 * Only this variable, which it reads as it is loaded, can shorten that. */
static void open_with_short_spins(void) {
  static const char NAME[] = "OPENBLAS_THREAD_TIMEOUT", CYCLE_BITS[] = "19";
  bool is_ours = !getenv(NAME) && setenv(NAME, CYCLE_BITS, 0) == 0;
  Error ignored;
  library_require(&library, &ignored);
  if (is_ours) unsetenv(NAME);
}

const OpenBlas *openblas_open(Error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_with_short_spins);
  return library_require(&library, error) ? &openblas : NULL;
}

void openblas_report(FILE *report) {
  Error error;
  fprintf(report, "  %s\n", openblas_open(&error) ? openblas.configuration() : error.message);
}

void openblas_run_batch(RangeFunction *function, const void *context, int batch, double work) {
  int64_t grain = work > SERIAL_WORK ? batch : (int64_t)(SERIAL_WORK / (work + CALL_WORK));
  workers_run(function, context, batch,
              grain > batch / MAX_CALLERS ? grain : batch / MAX_CALLERS + 1);
}

bool openblas_can_multiply(Device *device, const Gemm *gemm) {
  (void)device;
  Error ignored;
  return !dtype_is_half(gemm->dtype) && openblas_open(&ignored);
}

static void multiply_range(const void *context, int64_t first, int64_t end) {
  Gemm gemm = *(const Gemm *)context;
  DType dtype = gemm.dtype;
  for (int64_t i = first; i < end; i++)
    openblas.typed[blas_index(dtype)].gemm(
        gemm.a.is_transposed ? "T" : "N", gemm.b.is_transposed ? "T" : "N", &gemm.m, &gemm.n,
        &gemm.k, blas_one(dtype), matrices_address(&gemm.a, dtype, i), &gemm.a.leading,
        matrices_address(&gemm.b, dtype, i), &gemm.b.leading, blas_zero(),
        matrices_address(&gemm.c, dtype, i), &gemm.c.leading);
}

bool openblas_multiply(Device *device, const Gemm *gemm, Error *error) {
  (void)device, (void)error;
  openblas_run_batch(multiply_range, gemm, gemm->batch, (double)gemm->m * gemm->n * gemm->k);
  return true;
}
