/* Declares the parts of FFTW 3.3.9 that gpufunc uses. `p` is the prefix of one precision, and Plan,
 * R and C are its types of plan, real and complex number. */
#ifndef GPUFUNC_DEVICE_CPU_NUMERICS_FFTW_API_H
#define GPUFUNC_DEVICE_CPU_NUMERICS_FFTW_API_H

#include "os/library.h"

#include <stddef.h>

/* This has the layout of struct fftw_iodim64_do_not_use_me. */
typedef struct {
  ptrdiff_t length, input_stride, output_stride;
} FftwAxis;

typedef const struct fftw_iodim64_do_not_use_me *FftwAxes;
typedef void *FftwWork(char *job);
typedef void FftwLoop(FftwWork *work, char *jobs, size_t job_size, int count, void *context);

#define FFTW_CONSTANTS(X) \
  X(FFTW_FORWARD, -1) \
  X(FFTW_BACKWARD, 1) \
  X(FFTW_ESTIMATE, 1 << 6)

LIBRARY_CONSTANTS(FFTW_CONSTANTS);

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define FFTW_FUNCTIONS(X, p, Plan, R, C) \
  X(int, start_threads, p##_init_threads, (void)) \
  X(void, set_threads, p##_plan_with_nthreads, (int)) \
  X(void, set_loop, p##_threads_set_callback, (FftwLoop *, void *)) \
  X(void, lock_planner, p##_make_planner_thread_safe, (void)) \
  X(Plan, plan, p##_plan_guru64_dft, (int, FftwAxes, int, FftwAxes, C *, C *, int, unsigned)) \
  X(Plan, plan_from_real, p##_plan_guru64_dft_r2c, (int, FftwAxes, int, FftwAxes, R *, C *, \
    unsigned)) \
  X(Plan, plan_to_real, p##_plan_guru64_dft_c2r, (int, FftwAxes, int, FftwAxes, C *, R *, \
    unsigned)) \
  X(void, execute, p##_execute_dft, (Plan, C *, C *)) \
  X(void, execute_from_real, p##_execute_dft_r2c, (Plan, R *, C *)) \
  X(void, execute_to_real, p##_execute_dft_c2r, (Plan, C *, R *)) \
  X(void, destroy, p##_destroy_plan, (Plan))
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

typedef struct {
  FFTW_FUNCTIONS(LIBRARY_FIELD, fftw, void *, void, void)
} Fftw;

#endif
