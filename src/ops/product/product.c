/* Applies the rules of a product's shapes and dtypes, and makes its node. */
#include "ops/product/product.h"

#include "device/numerics.h"
#include "ops/index/copies.h"
#include "ops/ops.h"
#include "ops/product/gemm.h"
#include "ops/reduce/reduce.h"
#include "runtime/graph/defer.h"
#include "runtime/programs.h"

/* An operand that is used this many times is worth copying into a layout that BLAS can read. */
enum { MANY_USES = 16, MAX_BATCH_RANK = MAX_DIMENSIONS - 3 };

/* Integers wrap, so those of up to 32 bits may all be summed in u32. */
static DType total_dtype(DType dtype) {
  if (dtype_is_half(dtype)) return DTYPE_F32;
  return dtype_is_integer(dtype) && dtypes[dtype].size <= 4 ? DTYPE_U32 : dtype;
}

/* The key is the operands' dtype. */
static void build_multiply(Program *program, void *key) {
  DType dtype = *(DType *)key, total = total_dtype(dtype);
  IrFunction *ir = &program->ir;
  IrRef a = program_add_input(program, dtype), b = program_add_input(program, dtype);
  IrRef parts[2] = {ir_binary(ir, dtype == DTYPE_BOOL ? IR_AND : IR_MUL, a, b)};
  bool is_complex = dtypes[dtype].kind == KIND_COMPLEX;
  if (is_complex) {
    IrRef a_im = ir_leaf(ir, IR_INPUT_IMAG, ir_type_of(dtype), 0);
    IrRef b_im = ir_leaf(ir, IR_INPUT_IMAG, ir_type_of(dtype), 1);
    parts[0] = ir_binary(ir, IR_SUB, parts[0], ir_binary(ir, IR_MUL, a_im, b_im));
    parts[1] =
        ir_binary(ir, IR_ADD, ir_binary(ir, IR_MUL, a, b_im), ir_binary(ir, IR_MUL, a_im, b));
  }
  if (total == DTYPE_U32) parts[0] = ir_cast(ir, total, parts[0]);
  VEC_PUSH(&program->arena, program->outputs, total);
  ir_return(ir, parts, 1 + is_complex);
}

Program *product_program(Runtime *runtime, DType dtype, Error *error) {
  return programs_find(runtime, build_multiply, &dtype, sizeof dtype, error);
}

static Shape batch_of(const Array *matrices) {
  Shape batch = matrices->shape;
  batch.ndim -= 2;
  return batch;
}

static int64_t extent_from_end(const Array *array, int place) {
  return array->shape.extent[array->shape.ndim - place];
}

static bool has_blas_layout(const Array *matrices) {
  const int64_t *strides = matrices->strides + matrices->shape.ndim - 2;
  return (strides[1] == 1 && strides[0] >= extent_from_end(matrices, 1)) ||
         (strides[0] == 1 && strides[1] >= extent_from_end(matrices, 2));
}

/* Makes the blank array the operand's matrices, in the dtype, with room for one more axis. */
static bool prepare(Array *blank, Array view, DType dtype, const Shape *batch, int64_t uses,
                    Error *error) {
  bool flattens = batch->ndim > MAX_BATCH_RANK;
  Shape whole = *batch;
  for (int place = 2; place > 0; place--)
    whole.extent[whole.ndim++] = extent_from_end(&view, place);
  if (flattens) array_broadcast(&view, &whole);
  if (view.dtype == dtype && !flattens && (uses < MANY_USES || has_blas_layout(&view)))
    array_share(blank, &view);
  else if (!array_cast(blank, &view, dtype, error))
    return false;
  Shape flat = {3, {shape_size(batch), extent_from_end(&view, 2), extent_from_end(&view, 1)}};
  if (flattens) array_reshape(blank, &flat);
  return true;
}

/* The index space is the batch, the rows, the columns, and last the summed axis. */
static bool multiply(Array *blank, Array left, Array right, Reduction *sum, Error *error) {
  int last = right.shape.ndim - 1, order[MAX_DIMENSIONS];
  for (int axis = 0; axis <= last; axis++)
    order[axis] = axis < last - 1 ? axis : 2 * last - 1 - axis;
  array_transpose(&right, order);
  array_unsqueeze(&right, last - 1);
  array_unsqueeze(&left, left.shape.ndim - 1);
  Shape space = left.shape;
  shape_broadcast(&space, &right.shape);
  if (!shape_fits(&space))
    return error_set(error, "a product over %s is too large", shape_text(&space).text);
  sum->axes = 1U << (space.ndim - 1);
  if (shape_size(&space) == 0) {
    array_broadcast(&left, &space);
    return array_reduce(blank, &left, sum, NULL, error);
  }
  Runtime *runtime = array_buffer(&left)->context->runtime;
  Call call = {&array_ops[OP_PRODUCT], sum, sizeof *sum,
               product_program(runtime, left.dtype, error), .inputs = (Array *[]){&left, &right}};
  return call.program && call_run(runtime, &call, &blank, true, error);
}

static bool refuse_shapes(const Array *a, const Array *b, const char *reason, Error *error) {
  return error_set(error, "cannot multiply shapes %s and %s: %s", shape_text(&a->shape).text,
                   shape_text(&b->shape).text, reason);
}

bool array_matmul(Array *blank, const Array *a, const Array *b, bool allows_tf32, Error *error) {
  if (!array_check_live(a, error) || !array_check_on(b, a->device, error)) return false;
  if (a->shape.ndim == 0 || b->shape.ndim == 0)
    return refuse_shapes(a, b, "a 0-d array has no axis to sum over", error);
  Array left = *a, right = *b;
  if (a->shape.ndim == 1) array_unsqueeze(&left, 0);
  if (b->shape.ndim == 1) array_unsqueeze(&right, 1);
  int64_t m = extent_from_end(&left, 2), n = extent_from_end(&right, 1);
  Shape batch = batch_of(&left), other_batch = batch_of(&right);
  if (extent_from_end(&left, 1) != extent_from_end(&right, 2))
    return refuse_shapes(a, b, "their inner extents differ", error);
  if (!shape_broadcast(&batch, &other_batch))
    return refuse_shapes(a, b, "their batch axes do not broadcast", error);
  DType result = dtype_promote(a->dtype, b->dtype);
  bool widens = dtype_is_half(result) && m >= MANY_USES && n >= MANY_USES &&
                !a->device->numerics->multiplies_halves && gemm_takes(a->device, DTYPE_F32);
  DType dtype = widens ? DTYPE_F32 : result;
  Reduction sum = {dtype == DTYPE_BOOL ? REDUCE_MAX : REDUCE_SUM, total_dtype(dtype), dtype,
                   .shape = batch, .allows_tf32 = allows_tf32};
  if (a->shape.ndim > 1) sum.shape.extent[sum.shape.ndim++] = m;
  if (b->shape.ndim > 1) sum.shape.extent[sum.shape.ndim++] = n;
  if (!shape_fits(&sum.shape)) return refuse_shapes(a, b, "the result is too large", error);
  Array factors[2] = {0}, wide = {0};
  bool ok = prepare(&factors[0], left, dtype, &batch, n, error) &&
            prepare(&factors[1], right, dtype, &batch, m, error) &&
            multiply(widens ? &wide : blank, factors[0], factors[1], &sum, error) &&
            (!widens || array_cast(blank, &wide, result, error));
  array_release(&factors[0]);
  array_release(&factors[1]);
  array_release(&wide);
  return ok;
}
