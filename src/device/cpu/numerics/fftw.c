/* Plans are estimated and never timed, so that a transform's bits repeat. */
#include "device/cpu/numerics/fftw.h"

#include "device/cpu/numerics/fftw_api.h"
#include "os/machine.h"
#include "os/workers.h"

#include <pthread.h>

enum { ELEMENTS_PER_THREAD = 1 << 14 };

/* FFTW has a library for each precision: f32, and then f64. */
static Fftw functions[2];
static SystemLibrary libraries[2] = {
    {"FFTW", "libfftw3-single3", "libfftw3f_threads.so.3\0",
     FFTW_FUNCTIONS(LIBRARY_SYMBOL, fftwf, void *, void, void), .functions = &functions[0]},
    {"FFTW", "libfftw3-double3", "libfftw3_threads.so.3\0",
     FFTW_FUNCTIONS(LIBRARY_SYMBOL, fftw, void *, void, void), .functions = &functions[1]}};

void fftw_report(FILE *report) {
  Error error;
  bool found = library_require(&libraries[0], &error) && library_require(&libraries[1], &error);
  fprintf(report, "  %s\n", found ? "FFTW 3" : error.message);
}

typedef struct {
  FftwWork *work;
  char *jobs;
  size_t job_size;
} Loop;

static void run_jobs(const void *context, int64_t first, int64_t end) {
  const Loop *loop = context;
  for (int64_t i = first; i < end; i++) loop->work(loop->jobs + i * loop->job_size);
}

static void run_loop(FftwWork *work, char *jobs, size_t job_size, int count, void *context) {
  (void)context;
  workers_run(run_jobs, &(Loop){work, jobs, job_size}, count, 1);
}

/* Fills in the transformed axes, and returns the batch's. */
static FftwAxis describe_axes(const FourierShape *shape, FftwAxis *axes) {
  ptrdiff_t input = 1, output = 1;
  for (int64_t axis = shape->rank - 1; axis >= 0; axis--) {
    int64_t length = shape->lengths[axis], half = axis == shape->rank - 1 ? length / 2 + 1 : length;
    axes[axis] = (FftwAxis){length, input, output};
    input *= shape->kind == FOURIER_REAL_INVERSE ? half : length;
    output *= shape->kind == FOURIER_REAL_FORWARD ? half : length;
  }
  return (FftwAxis){shape->batch, input, output};
}

/* The number of threads is a setting of the whole process, so it is changed under a lock, and then
 * given its default again. */
static void *make_plan(const Fftw *call, const Fourier *fourier) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  const FourierShape *shape = &fourier->shape;
  FftwAxis described[MAX_FOURIER_RANK], batch = describe_axes(shape, described);
  FftwAxes axes = (FftwAxes)described, batches = (FftwAxes)&batch;
  int rank = (int)shape->rank, processors = machine_processor_count();
  int64_t threads = batch.length * batch.input_stride / ELEMENTS_PER_THREAD + 1;
  void *input = fourier->input, *output = fourier->output, *plan;
  pthread_mutex_lock(&lock);
  call->start_threads();
  call->lock_planner();
  call->set_loop(run_loop, NULL);
  call->set_threads(threads < processors ? (int)threads : processors);
  if (shape->kind == FOURIER_REAL_FORWARD)
    plan = call->plan_from_real(rank, axes, 1, batches, input, output, FFTW_ESTIMATE);
  else if (shape->kind == FOURIER_REAL_INVERSE)
    plan = call->plan_to_real(rank, axes, 1, batches, input, output, FFTW_ESTIMATE);
  else
    plan = call->plan(rank, axes, 1, batches, input, output,
                      shape->kind == FOURIER_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD, FFTW_ESTIMATE);
  call->set_threads(1);
  pthread_mutex_unlock(&lock);
  return plan;
}

static void destroy_plan(FourierPlan *plan) {
  if (plan->shape.rank) functions[plan->shape.real == DTYPE_F64].destroy(plan->handle.pointer);
  *plan = (FourierPlan){0};
}

void fftw_destroy_plans(FourierPlans *plans) {
  for (int i = 0; i < MAX_FOURIER_PLANS; i++) destroy_plan(&plans->items[i]);
}

bool fftw_transform(FourierPlans *plans, const Fourier *fourier, Error *error) {
  const FourierShape *shape = &fourier->shape;
  if (!library_require(&libraries[shape->real == DTYPE_F64], error)) return false;
  const Fftw *call = &functions[shape->real == DTYPE_F64];
  FourierPlan *plan;
  if (!fourier_plans_find(plans, shape, &plan)) {
    destroy_plan(plan);
    plan->handle.pointer = make_plan(call, fourier);
    if (!plan->handle.pointer) return error_set(error, "FFTW cannot plan this transform");
    plan->shape = *shape;
  }
  (shape->kind == FOURIER_REAL_FORWARD ? call->execute_from_real
   : shape->kind == FOURIER_REAL_INVERSE
       ? call->execute_to_real
       : call->execute)(plan->handle.pointer, fourier->input, fourier->output);
  return true;
}
