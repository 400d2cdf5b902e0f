/* BLAS is column-major, so it computes the transposed result, from the transposed factors. */
#include "ops/product/gemm.h"

#include "device/numerics.h"
#include "ops/reduce/reduction.h"
#include "os/files.h"
#include "runtime/launch/launch.h"

#include <limits.h>
#include <string.h>

/* One call takes one batch axis. The other axes are a loop of calls, which must be few or large. */
enum { FEW_CALLS = 8, LARGE_CALL = 1 << 24 };

bool gemm_takes(const Device *device, DType dtype) {
  const char *choice = environment_value("GPUFUNC_BLAS");
  return dtype_is_inexact(dtype) &&
         (!dtype_is_half(dtype) || device->numerics->multiplies_halves) &&
         !(choice && strcmp(choice, "0") == 0);
}

/* Fails unless the matrix is contiguous along one axis, and its rows or columns do not overlap. */
static bool describe(Matrices *matrices, int64_t rows, int64_t row_stride, int64_t columns,
                     int64_t column_stride) {
  matrices->is_transposed = row_stride != 1;
  int64_t leading = matrices->is_transposed ? row_stride : column_stride;
  matrices->leading = (int)leading;
  return (row_stride == 1 || column_stride == 1) && leading <= INT_MAX &&
         leading >= (matrices->is_transposed ? columns : rows);
}

static int longest_axis(const Shape *batch) {
  int longest = 0;
  for (int axis = 1; axis < batch->ndim; axis++)
    if (batch->extent[axis] > batch->extent[longest]) longest = axis;
  return longest;
}

static int64_t offset_of_call(const Strides *strides, const Shape *calls, int64_t call) {
  int64_t offset = strides->offset;
  for (int axis = 0; axis < calls->ndim; call /= calls->extent[axis++])
    offset += call % calls->extent[axis] * strides->batch[axis];
  return offset;
}

bool gemm_launch(Fusion *fusion, const Contraction *form) {
  const Reduction *reduction = fusion->root->settings;
  Device *device = fusion->context->device;
  if (!form->has_factors || form->factors[0].step != FROM_LEAF ||
      form->factors[1].step != FROM_LEAF || reduction->ending != ENDING_NONE ||
      kernel_wire_dtype(&fusion->kernel, form->factors[0]) != reduction->result ||
      !gemm_takes(device, reduction->result))
    return false;
  bool is_swapped = form->column_leaves >> form->factors[0].index & 1;
  uint32_t left = form->factors[is_swapped].index, right = form->factors[!is_swapped].index;
  const Strides *a = &form->leaves[right], *b = &form->leaves[left], *c = &form->result;
  int axis = longest_axis(&form->batch);
  Shape calls = form->batch;
  int64_t batch = calls.ndim ? calls.extent[axis] : 1;
  calls.extent[axis] = 1;
  Gemm gemm = {
      reduction->result,
      (int)form->n,
      (int)form->m,
      (int)form->k,
      (int)batch,
      {fusion->memory.items[fusion->places.items[right].buffer], a->offset, a->batch[axis], 0, 0},
      {fusion->memory.items[fusion->places.items[left].buffer], b->offset, b->batch[axis], 0, 0},
      {.batch_stride = c->batch[axis]},
      reduction->allows_tf32};
  if (form->column_leaves != 1U << right || (form->m | form->n | form->k | batch) > INT_MAX ||
      (shape_size(&calls) > FEW_CALLS && form->m * form->n * form->k * batch < LARGE_CALL) ||
      !describe(&gemm.a, form->n, a->line, form->k, a->depth) ||
      !describe(&gemm.b, form->k, b->depth, form->m, b->line) ||
      !describe(&gemm.c, form->n, c->depth, form->m, c->line) || gemm.c.is_transposed ||
      (gemm.a.batch_stride | gemm.b.batch_stride) < 0 ||
      !device->numerics->can_multiply(device, &gemm))
    return false;
  Buffer *result = fusion->root->outputs[0];
  if (!buffer_allocate(result, &fusion->error)) fusion_raise(fusion);
  gemm.c.memory = result->block.memory;
  if (!fusion_start_outcome(fusion, false)) return true;
  for (int64_t call = 0; call < shape_size(&calls); call++) {
    gemm.a.offset = offset_of_call(a, &calls, call);
    gemm.b.offset = offset_of_call(b, &calls, call);
    gemm.c.offset = offset_of_call(c, &calls, call);
    fusion_label(fusion);
    if (!device->numerics->multiply(device, &gemm, &fusion->error)) fusion_raise(fusion);
    runtime_count_launch(fusion->context->runtime, "product library");
  }
  return true;
}
