/* Builds the Reduction for each built-in method. */
#include "ops/reduce/builtin.h"

#include "ops/index/copies.h"
#include "ops/reduce/fused_rows.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/scan.h"
#include "runtime/graph/defer.h"
#include "runtime/programs.h"

#include <math.h>
#include <stdlib.h>

/* Lines up to SHORT_LINE fit a GPU thread's registers. The results of lines up to LIGHT_LINE are a
 * large share of what a reduction moves. */
enum { SHORT_LINE = 16, LIGHT_LINE = 48, LEAST_REORDERED = 1 << 18 };

static const struct {
  const char *name;
  ReduceKind kind;
} METHODS[METHOD_COUNT] = {
    [METHOD_SUM] = {"sum", REDUCE_SUM},          [METHOD_PROD] = {"prod", REDUCE_PRODUCT},
    [METHOD_MIN] = {"min", REDUCE_MIN},          [METHOD_MAX] = {"max", REDUCE_MAX},
    [METHOD_MEAN] = {"mean", REDUCE_SUM},        [METHOD_VAR] = {"var", REDUCE_SQUARES},
    [METHOD_STD] = {"std", REDUCE_SQUARES},      [METHOD_ARGMIN] = {"argmin", REDUCE_ARGMIN},
    [METHOD_ARGMAX] = {"argmax", REDUCE_ARGMAX}, [METHOD_ANY] = {"any", REDUCE_MAX},
    [METHOD_ALL] = {"all", REDUCE_MIN},
};

const char *reduce_method_name(ReduceMethod method) {
  return METHODS[method].name;
}

static DType widened(DType dtype) {
  return dtype_is_half(dtype) ? DTYPE_F32 : dtype;
}

static Scalar extreme(DType dtype, bool highest) {
  if (dtype == DTYPE_BOOL) return (Scalar){.i = highest};
  return dtype_cast_float(dtype, highest ? INFINITY : -INFINITY);
}

static int64_t line_length(const Shape *shape, unsigned axes) {
  int64_t length = 1;
  for (int axis = 0; axis < shape->ndim; axis++)
    if (axes >> axis & 1) length *= shape->extent[axis];
  return length;
}

Reduction reduction_for(ReduceMethod method, const Array *array, unsigned axes) {
  DType dtype = array->dtype;
  if (method == METHOD_ANY || method == METHOD_ALL) dtype = DTYPE_BOOL;
  if (!dtype_is_inexact(dtype) && dtype != DTYPE_U64 &&
      (method == METHOD_SUM || method == METHOD_PROD))
    dtype = DTYPE_I64;
  if (!dtype_is_inexact(dtype) && method >= METHOD_MEAN && method <= METHOD_STD) dtype = DTYPE_F64;
  Reduction reduction = {METHODS[method].kind, widened(dtype), dtype, .axes = axes};
  if (reduction.kind == REDUCE_PRODUCT)
    reduction.identity[0] = dtype_cast_integer(dtype_component(reduction.operand), 1);
  if (reduction.kind >= REDUCE_MIN)
    reduction.identity[0] =
        extreme(reduction.operand, reduction.kind == REDUCE_MIN || reduction.kind == REDUCE_ARGMIN);
  if (reduction.kind >= REDUCE_ARGMIN) reduction.result = DTYPE_I64;
  if (reduction.kind == REDUCE_SQUARES) reduction.result = dtype_component(dtype);
  /* The square of any deviation above 256 is beyond the range of f16. */
  if (method == METHOD_VAR && dtype == DTYPE_F16) reduction.result = DTYPE_F32;
  if (method >= METHOD_MEAN && method <= METHOD_STD) {
    reduction.ending = method == METHOD_STD ? ENDING_DIVIDE_AND_ROOT : ENDING_DIVIDE;
    reduction.divisor = (double)line_length(&array->shape, axes);
  }
  return reduction;
}

Shape reduced_shape(const Shape *shape, const ReduceRequest *request) {
  Shape reduced = {0};
  for (int axis = 0; axis < shape->ndim; axis++) {
    bool is_reduced = request->axes >> axis & 1;
    if (!is_reduced || request->keeps_axes)
      reduced.extent[reduced.ndim++] = is_reduced ? 1 : shape->extent[axis];
  }
  return reduced;
}

/* Builds the program that subtracts the mean from an element. The key has their two dtypes. */
static void build_deviation(Program *program, void *key) {
  const uint8_t *dtype = key;
  IrFunction *ir = &program->ir;
  IrType type = ir_type_of(dtype[1]);
  IrRef element = program_add_input(program, dtype[0]), mean = program_add_input(program, dtype[1]);
  element =
      dtype[0] == DTYPE_U64
          ? ir_emit(ir, (IrValue){.op = IR_UNSIGNED_TO_FLOAT, .type = type, .args = {element}})
          : ir_convert(ir, type, element);
  IrRef parts[2] = {ir_binary(ir, IR_SUB, element, mean)};
  bool is_complex = dtypes[dtype[1]].kind == KIND_COMPLEX;
  if (is_complex)
    parts[1] = ir_binary(ir, IR_SUB, ir_leaf(ir, IR_INPUT_IMAG, type, 0),
                         ir_leaf(ir, IR_INPUT_IMAG, type, 1));
  VEC_PUSH(&program->arena, program->outputs, dtype[1]);
  ir_return(ir, parts, 1 + is_complex);
}

Program *deviation_program(Runtime *runtime, DType element, DType mean, Error *error) {
  uint8_t key[] = {(uint8_t)element, (uint8_t)mean};
  return programs_find(runtime, build_deviation, key, sizeof key, error);
}

/* Where the second pass finds its elements in registers or in a cache, the variance takes two. */
static bool array_deviations(Array *blank, const Array *array, unsigned axes, Error *error) {
  Reduction reduction = reduction_for(METHOD_MEAN, array, axes);
  reduction.result = reduction.operand;
  reduction.may_defer = true;
  reduction.shape = reduced_shape(&array->shape, &(ReduceRequest){axes, .keeps_axes = true});
  Array mean = {0};
  if (!array_reduce(&mean, array, &reduction, NULL, error)) return false;
  Runtime *runtime = array_buffer(array)->context->runtime;
  Call call = {&array_ops[OP_MAP],
               .program = deviation_program(runtime, array->dtype, mean.dtype, error),
               .inputs = (Array *[]){(Array *)array, &mean}};
  bool ok = call.program && call_run(runtime, &call, &blank, false, error);
  array_release(&mean);
  return ok;
}

static bool check_has_order(ReduceMethod method, const Array *array, unsigned axes, Error *error) {
  if (dtypes[array->dtype].kind == KIND_COMPLEX)
    return error_set(error, "'%s' does not take %s operands: complex numbers have no order",
                     METHODS[method].name, dtypes[array->dtype].name);
  return line_length(&array->shape, axes) > 0 ||
         error_set(error, "'%s' of an empty array has no value: the shape is %s",
                   METHODS[method].name, shape_text(&array->shape).text);
}

/* Finds the order of the array's axes in memory. Returns whether reducing in that order and then
 * transposing is faster than scattering the results. */
static bool gains_from_order(const Array *array, unsigned axes, int *order) {
  int ndim = array->shape.ndim, fastest = -1, last = -1;
  for (int axis = 0; axis < ndim; axis++) {
    int at = axis;
    for (; at > 0 && llabs(array->strides[order[at - 1]]) < llabs(array->strides[axis]); at--)
      order[at] = order[at - 1];
    order[at] = axis;
    if (array->shape.extent[axis] > 1 && !array->strides[axis]) return false;
  }
  for (int i = 0; i < ndim; i++) {
    if (axes >> order[i] & 1 || array->shape.extent[order[i]] == 1) continue;
    fastest = order[i];
    if (fastest > last) last = fastest;
  }
  return fastest != last && array->device->target.has_blocks && __builtin_popcount(axes) == 1 &&
         line_length(&array->shape, axes) <= LIGHT_LINE &&
         shape_size(&array->shape) >= LEAST_REORDERED;
}

static bool reduce_in_order(Array *blank, const Array *array, ReduceMethod method,
                            const ReduceRequest *request, const int *order, Error *error) {
  Array ordered = *array, result = {0};
  ReduceRequest own = *request;
  int inverse[MAX_DIMENSIONS], reduced = __builtin_ctz(request->axes);
  for (int i = 0; i < array->shape.ndim; i++) {
    if (order[i] == reduced) own.axes = 1U << i;
  }
  for (int i = 0, place = 0; i < array->shape.ndim; i++)
    if (order[i] != reduced) inverse[order[i] - (order[i] > reduced)] = place++;
  array_transpose(&ordered, order);
  if (!array_reduce_by(&result, &ordered, method, &own, error)) return false;
  array_transpose(&result, inverse);
  bool ok = array_cast(blank, &result, result.dtype, error);
  array_release(&result);
  return ok;
}

bool array_reduce_by(Array *blank, const Array *array, ReduceMethod method,
                     const ReduceRequest *request, Error *error) {
  if (METHODS[method].kind >= REDUCE_MIN && method < METHOD_ANY &&
      !check_has_order(method, array, request->axes, error))
    return false;
  int order[MAX_DIMENSIONS];
  if (!request->keeps_axes && gains_from_order(array, request->axes, order))
    return reduce_in_order(blank, array, method, request, order, error);
  Reduction reduction = reduction_for(method, array, request->axes);
  reduction.may_defer = request->keeps_axes;
  reduction.shape = reduced_shape(&array->shape, request);
  if (request->gives_value) reduction.result = widened(reduction.result);
  if (reduction.kind != REDUCE_SQUARES) return array_reduce(blank, array, &reduction, NULL, error);
  reduction.divisor = fmax(reduction.divisor - request->ddof, 0);
  bool is_fused =
      (request->keeps_axes || line_length(&array->shape, request->axes) <= SHORT_LINE) &&
      rows_suit_array(array, request->axes);
  if (array->device->target.has_blocks && !is_fused) {
    reduction.kind = REDUCE_MOMENTS;
    return array_reduce(blank, array, &reduction, NULL, error);
  }
  Array deviations = {0};
  bool ok = array_deviations(&deviations, array, request->axes, error) &&
            array_reduce(blank, &deviations, &reduction, NULL, error);
  array_release(&deviations);
  return ok;
}

bool array_accumulate(Array *blank, const Array *array, ReduceMethod method, int axis,
                      Error *error) {
  Reduction reduction = reduction_for(method, array, 1U << axis);
  return array_scan(blank, array, &reduction, NULL, error);
}

bool array_sum_to(Array *blank, const Array *array, const Shape *shape, Error *error) {
  if (!shape_broadcasts_to(shape, &array->shape))
    return error_set(error, "cannot sum shape %s to %s, which does not broadcast to it",
                     shape_text(&array->shape).text, shape_text(shape).text);
  int added = array->shape.ndim - shape->ndim;
  unsigned axes = 0;
  for (int axis = 0; axis < array->shape.ndim; axis++)
    if (axis < added || shape->extent[axis - added] == 1) axes |= 1U << axis;
  Reduction sum = reduction_for(METHOD_SUM, array, axes);
  sum.shape = *shape;
  return array_reduce(blank, array, &sum, NULL, error);
}
