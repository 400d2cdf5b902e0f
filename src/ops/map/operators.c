/* Applies the promotion rules to an operator's arguments, and prepares its call. */
#include "ops/map/operators.h"

#include "ops/ops.h"
#include "runtime/programs.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

static int kind_rank(DType dtype) {
  static const int RANKS[] = {[KIND_BOOL] = 0,
                              [KIND_SIGNED] = 1,
                              [KIND_UNSIGNED] = 1,
                              [KIND_FLOAT] = 2,
                              [KIND_COMPLEX] = 3};
  return RANKS[dtypes[dtype].kind];
}

DType arguments_promote(const Argument *arguments, int count) {
  DType of_arrays = DTYPE_BOOL, of_values = DTYPE_BOOL;
  for (int i = 0; i < count; i++) {
    DType *promoted = arguments[i].array ? &of_arrays : &of_values;
    *promoted = dtype_promote(*promoted, argument_dtype(&arguments[i]));
  }
  if (kind_rank(of_values) <= kind_rank(of_arrays)) return of_arrays;
  return dtypes[of_arrays].kind == KIND_FLOAT ? dtype_promote(of_arrays, DTYPE_C64) : of_values;
}

/* The dtype of a float function's result. For integers it is f32 if that holds them all, else
 * f64. */
static DType float_for(DType dtype) {
  if (dtype_is_inexact(dtype)) return dtype;
  return dtypes[dtype].size <= 2 ? DTYPE_F32 : DTYPE_F64;
}

static bool is_negative_integer(const Argument *argument) {
  return !argument->array && argument->dtype == DTYPE_I64 && argument->value.i < 0;
}

static bool is_outside(const Argument *argument, DType dtype) {
  return !argument->array && argument->dtype == DTYPE_I64 &&
         !dtype_holds_integer(dtype, argument->value.i);
}

/* Integers compare by value whatever their dtypes. */
static DType dtype_to_compare(const Argument *arguments, DType promoted) {
  if (dtype_is_inexact(argument_dtype(&arguments[0])) ||
      dtype_is_inexact(argument_dtype(&arguments[1])))
    return is_outside(&arguments[0], promoted) || is_outside(&arguments[1], promoted) ? DTYPE_F32
                                                                                      : promoted;
  bool has_negative = is_negative_integer(&arguments[0]) || is_negative_integer(&arguments[1]);
  return promoted == DTYPE_U64 && !has_negative ? DTYPE_U64 : DTYPE_I64;
}

static bool accepts(Operator op, DType dtype) {
  if (op >= OPERATOR_BAND && op <= OPERATOR_BNOT) return !dtype_is_inexact(dtype);
  return dtype != DTYPE_BOOL || (op != OPERATOR_SUB && op != OPERATOR_UNM);
}

static DType common_dtype(Operator op, const Argument *arguments, DType promoted) {
  const Elementwise *function = operator_function(op);
  if (function) return function->kind == ELEMENTWISE_FLOAT ? float_for(promoted) : promoted;
  if (operator_compares(op)) return dtype_to_compare(arguments, promoted);
  switch (op) {
  case OPERATOR_DIV:
  case OPERATOR_POW: return dtype_is_inexact(promoted) ? promoted : DTYPE_F64;
  case OPERATOR_IDIV:
  case OPERATOR_MOD:
  case OPERATOR_SHL:
  case OPERATOR_SHR: return promoted == DTYPE_BOOL ? DTYPE_I8 : promoted;
  default: return promoted;
  }
}

static Scalar convert_part(DType to, DType from, Scalar part) {
  to = dtype_component(to);
  return dtype_is_inexact(from) ? dtype_cast_float(to, part.f) : dtype_cast_integer(to, part.i);
}

static bool finish(OperatorCall *operation, Runtime *runtime, Recipe recipe,
                   const Argument *arguments, Error *error) {
  int count = recipe.exponent ? 1 : operator_arity(recipe.op), inputs = 0, params = 0;
  for (int i = 0; i < count; i++) {
    const Argument *argument = &arguments[i];
    DType dtype = recipe_argument_dtype(&recipe, i);
    recipe.sources[i] = argument->array ? argument->array->dtype : DTYPE_NONE;
    if (argument->array) {
      operation->inputs[inputs++] = (Array *)argument->array;
      continue;
    }
    operation->params[params++] = convert_part(dtype, argument->dtype, argument->value);
    if (dtypes[dtype].kind == KIND_COMPLEX)
      operation->params[params++] = convert_part(dtype, DTYPE_F64, argument->imaginary);
  }
  operation->recipe = recipe;
  operation->call =
      (Call){.op = &array_ops[OP_MAP],
             .program = programs_find(runtime, recipe_build, &recipe, sizeof recipe, error),
             .inputs = operation->inputs,
             .params = operation->params};
  return operation->call.program != NULL;
}

/* A Lua integer must fit the dtype, since wrapping it would silently change the answer. For u64 a
 * negative one is reinterpreted as unsigned, except in minimum, maximum and clamp, which compare
 * values. */
static bool check_values_fit(const Recipe *recipe, const Argument *arguments, Error *error) {
  bool needs_value = recipe->common == DTYPE_U64 && operator_function(recipe->op);
  for (int i = 0; i < operator_arity(recipe->op); i++) {
    const Argument *argument = &arguments[i];
    DType dtype = recipe_argument_dtype(recipe, i);
    if (!is_outside(argument, dtype) && !(needs_value && is_negative_integer(argument))) continue;
    return error_set(error, "in '%s', %" PRId64 " is out of range for %s: convert with :astype()",
                     operator_symbol(recipe->op), argument->value.i, dtypes[dtype].name);
  }
  return true;
}

static uint8_t small_exponent(const Argument *exponent) {
  if (exponent->array || exponent->varies) return 0;
  double value = convert_part(DTYPE_F64, exponent->dtype, exponent->value).f;
  return value == 2 || value == 3 || value == 4 ? (uint8_t)value : 0;
}

bool operator_call_prepare(OperatorCall *operation, Runtime *runtime, Operator op,
                           const Argument *arguments, Error *error) {
  int skipped = op == OPERATOR_WHERE;
  DType promoted = arguments_promote(arguments + skipped, operator_arity(op) - skipped);
  if (!accepts(op, promoted))
    return error_set(error, "'%s' does not take %s operands", operator_symbol(op),
                     dtypes[promoted].name);
  DType common = common_dtype(op, arguments, promoted);
  const Elementwise *function = operator_function(op);
  bool is_test = function ? function->kind == ELEMENTWISE_TEST : operator_compares(op);
  Recipe recipe = {.op = (uint8_t)op, .common = common, .result = is_test ? DTYPE_BOOL : common};
  if (op == OPERATOR_POW) recipe.exponent = small_exponent(&arguments[1]);
  if ((op == OPERATOR_IDIV || op == OPERATOR_MOD) && !dtype_is_inexact(common))
    recipe.checks = arguments[1].array || arguments[1].value.i == 0;
  return check_values_fit(&recipe, arguments, error) &&
         finish(operation, runtime, recipe, arguments, error);
}

bool operator_call_cast(OperatorCall *operation, Runtime *runtime, const Argument *argument,
                        DType dtype, Error *error) {
  Recipe recipe = {.op = OPERATOR_CAST, .common = dtype, .result = dtype};
  return finish(operation, runtime, recipe, argument, error);
}

bool operator_call_assign(OperatorCall *operation, Runtime *runtime, const Argument *source,
                          DType dtype, Error *error) {
  DType from = argument_dtype(source);
  if (dtypes[from].kind == KIND_COMPLEX && dtypes[dtype].kind != KIND_COMPLEX)
    return error_set(
        error, "an array of %s cannot be assigned to one of %s: take gpu.real or gpu.abs of it",
        dtypes[from].name, dtypes[dtype].name);
  Recipe recipe = {.op = OPERATOR_CAST, .common = dtype, .result = dtype};
  recipe.checks = source->array && dtype == DTYPE_I64 && dtype_is_inexact(from);
  return finish(operation, runtime, recipe, source, error);
}

bool operator_call_range(OperatorCall *operation, Runtime *runtime, const Range *range, DType dtype,
                         Error *error) {
  operation->params[0] = range->first;
  operation->params[1] = range->step;
  operation->params[2] = range->last;
  operation->params[3].i = range->last_position;
  Recipe recipe = {.op = OPERATOR_RANGE, .common = range->dtype, .result = dtype};
  return finish(operation, runtime, recipe, (Argument[MAX_ARGUMENTS]){0}, error);
}

static Scalar fold_value(const OperatorCall *operation, IrRef ref) {
  const IrFunction *ir = &operation->call.program->ir;
  const IrValue *value = ir_at(ir, ref);
  if (value->op == IR_CONST) return value->imm;
  if (value->op == IR_PARAM) return operation->params[value->imm.i];
  Scalar args[3] = {0};
  for (int i = 0; i < ir_ops[value->op].arity; i++) args[i] = fold_value(operation, value->args[i]);
  return ir_fold(ir, value, args);
}

Argument operator_call_fold(const OperatorCall *operation) {
  const Program *program = operation->call.program;
  const IrRefs *results = &program->ir.blocks.items[0].exit.args;
  Argument result = {.dtype = program->outputs.items[0]};
  result.value = fold_value(operation, results->items[0]);
  if (results->count > 1) result.imaginary = fold_value(operation, results->items[1]);
  return result;
}

/* If the steps miss `last` only by a rounding error, it is included, and stored exactly. */
int64_t range_count_floats(Range *range) {
  double first = range->first.f, last = range->last.f, step = range->step.f;
  double steps = isfinite(last - first) ? (last - first) / step : last / step - first / step;
  if (!(steps < (double)MAX_ELEMENTS)) return MAX_ELEMENTS + 1;
  if (steps < -1) return 0;
  double slack = 4 * DBL_EPSILON * fmax(fabs(first), fabs(last)) / fabs(step);
  if (fabs(steps - rint(steps)) > fmin(slack, 0.01)) return (int64_t)floor(steps) + 1;
  if (rint(steps) > 0) range->last_position = (int64_t)rint(steps);
  return (int64_t)rint(steps) + 1;
}
