/* Caches cuFFT's plans. They take their workspace from the pool at each use, and so hold little. */
#include "device/cuda/numerics/fft.h"

static bool replace_plan(Series *series, FourierPlan *plan, const FourierShape *shape) {
  static const unsigned TYPES[][2] = {[FOURIER_FORWARD] = {CUFFT_C2C, CUFFT_Z2Z},
                                      [FOURIER_INVERSE] = {CUFFT_C2C, CUFFT_Z2Z},
                                      [FOURIER_REAL_FORWARD] = {CUFFT_R2C, CUFFT_D2Z},
                                      [FOURIER_REAL_INVERSE] = {CUFFT_C2R, CUFFT_Z2D}};
  const Cufft *call = &series->libraries->fft;
  if (plan->shape.rank) {
    series->queue.call->stream_wait(series->queue.stream);
    call->destroy(plan->handle.number);
  }
  *plan = (FourierPlan){0};
  if (!series_check(series, call->create(&plan->handle.number))) return false;
  long long lengths[MAX_FOURIER_RANK];
  for (int axis = 0; axis < MAX_FOURIER_RANK; axis++) lengths[axis] = shape->lengths[axis];
  unsigned status = call->set_allocation(plan->handle.number, false);
  if (!status)
    status =
        call->plan(plan->handle.number, (int)shape->rank, lengths, NULL, 1, 1, NULL, 1, 1,
                   TYPES[shape->kind][shape->real == DTYPE_F64], shape->batch, &plan->work_bytes);
  if (status)
    call->destroy(plan->handle.number);
  else
    plan->shape = *shape;
  return series_check(series, status);
}

static bool execute(Series *series, const Fourier *fourier) {
  const Cufft *call = &series->libraries->fft;
  FourierKind kind = fourier->shape.kind;
  FourierPlan *plan;
  if (!fourier_plans_find(&series->libraries->plans, &fourier->shape, &plan) &&
      !replace_plan(series, plan, &fourier->shape))
    return false;
  void *workspace = series_workspace(series, plan->work_bytes);
  int handle = plan->handle.number;
  bool is_forward = kind == FOURIER_FORWARD || kind == FOURIER_REAL_FORWARD;
  return workspace && series_check(series, call->set_workspace(handle, workspace)) &&
         series_check(series, call->set_stream(handle, series->queue.stream)) &&
         series_check(series, call->execute(handle, fourier->input, fourier->output,
                                            is_forward ? CUFFT_FORWARD : CUFFT_INVERSE));
}

bool cuda_transform(Device *device, Pool *pool, const Fourier *fourier, Error *error) {
  Series series;
  return series_start(&series, device, pool, CUFFT, error) &&
         series_end(&series, execute(&series, fourier));
}
