/* Applies the promotion rules to an operator's arguments, and prepares its call. */
#include "ops/map/operators.h"

#include "ops/ops.h"
#include "runtime/programs.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static int kind_rank(DType dtype) {
  static const int RANKS[] = {[KIND_BOOL] = 0,
                              [KIND_SIGNED] = 1,
                              [KIND_UNSIGNED] = 1,
                              [KIND_FLOAT] = 2,
                              [KIND_COMPLEX] = 3};
  return RANKS[dtypes[dtype].kind];
}

static bool is_whole_float(const Argument *argument, double bound) {
  return argument->may_be_integer && !argument->array && argument->dtype == DTYPE_F64 &&
         fabs(argument->value.f) <= bound &&
         (double)(int64_t)argument->value.f == argument->value.f;
}

Argument argument_beside(Argument argument, DType dtype) {
  if (!is_whole_float(&argument, 0x1p53) || dtype == DTYPE_NONE || !dtype_is_integer(dtype))
    return argument;
  argument.value.i = (int64_t)argument.value.f;
  argument.dtype = dtype == DTYPE_U64 && argument.value.i >= 0 ? DTYPE_U64 : DTYPE_I64;
  return argument;
}

static bool is_large_unsigned(const Argument *argument) {
  return argument->dtype == DTYPE_U64 && argument->value.i < 0;
}

bool argument_is_outside(const Argument *argument, DType dtype) {
  if (argument->array || (argument->dtype != DTYPE_I64 && argument->dtype != DTYPE_U64))
    return false;
  if (is_large_unsigned(argument) && dtype_is_integer(dtype)) return dtype != DTYPE_U64;
  return !dtype_holds_integer(dtype, is_large_unsigned(argument) ? INT64_MAX : argument->value.i);
}

/* A u64 too large for an i64 is halved, and the bit that it loses still breaks a tie. */
Scalar argument_cast(const Argument *argument, DType dtype) {
  if (dtype_is_inexact(argument->dtype)) return dtype_cast_float(dtype, argument->value.f);
  if (!is_large_unsigned(argument) || !dtype_is_inexact(dtype))
    return dtype_cast_integer(dtype, argument->value.i);
  uint64_t bits = (uint64_t)argument->value.i;
  return (Scalar){.f = 2 * dtype_cast_integer(dtype, (int64_t)(bits >> 1 | (bits & 1))).f};
}

IntegerText argument_integer_text(const Argument *argument) {
  IntegerText digits;
  (void)snprintf(digits.text, sizeof digits.text,
                 argument->dtype == DTYPE_U64 ? "%" PRIu64 : "%" PRId64, argument->value.i);
  return digits;
}

/* Gives the dtype of the first integer array or cdata, or DTYPE_NONE. */
static DType integer_dtype_among(const Argument *arguments, int count) {
  for (int i = 0; i < count; i++)
    if (dtype_is_integer(argument_dtype(&arguments[i]))) return argument_dtype(&arguments[i]);
  return DTYPE_NONE;
}

DType arguments_promote(const Argument *arguments, int count) {
  DType of_arrays = DTYPE_BOOL, of_values = DTYPE_BOOL;
  for (int i = 0; i < count; i++) {
    DType dtype = argument_dtype(&arguments[i]);
    if (is_whole_float(&arguments[i], 0x1p53))
      dtype = argument_beside(arguments[i], integer_dtype_among(arguments, count)).dtype;
    DType *promoted = arguments[i].array ? &of_arrays : &of_values;
    *promoted = dtype_promote(*promoted, dtype);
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

/* Integers compare by value whatever their dtypes. */
static DType dtype_to_compare(const Argument *arguments, DType promoted) {
  if (dtype_is_inexact(argument_dtype(&arguments[0])) ||
      dtype_is_inexact(argument_dtype(&arguments[1])))
    return argument_is_outside(&arguments[0], promoted) ||
                   argument_is_outside(&arguments[1], promoted)
               ? DTYPE_F32
               : promoted;
  bool has_negative = is_negative_integer(&arguments[0]) || is_negative_integer(&arguments[1]);
  return promoted == DTYPE_U64 && !has_negative ? DTYPE_U64 : DTYPE_I64;
}

static bool accepts(Operator op, DType dtype) {
  if (operator_is_bitwise(op)) return !dtype_is_inexact(dtype);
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
    operation->params[params++] = argument_cast(argument, dtype_component(dtype));
    if (dtypes[dtype].kind == KIND_COMPLEX)
      operation->params[params++] = dtype_cast_float(dtype_component(dtype), argument->imaginary.f);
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
    if (!argument_is_outside(argument, dtype) && !(needs_value && is_negative_integer(argument)))
      continue;
    return error_set(error, "in '%s', %s is out of range for %s: convert with :astype()",
                     operator_symbol(recipe->op), argument_integer_text(argument).text,
                     dtypes[dtype].name);
  }
  return true;
}

static uint8_t small_exponent(const Argument *exponent) {
  if (exponent->array || exponent->varies) return 0;
  double value = argument_cast(exponent, DTYPE_F64).f;
  return value == 2 || value == 3 || value == 4 ? (uint8_t)value : 0;
}

static bool is_float_array(const Argument *argument) {
  return argument->array && dtypes[argument->array->dtype].kind == KIND_FLOAT;
}

/* Copies the operands, with integers in place of the whole floats that serve as such. */
static bool settle_floats(Argument *settled, Operator op, const Argument *given, Error *error) {
  int skipped = op == OPERATOR_WHERE, count = operator_arity(op);
  DType integers = integer_dtype_among(given + skipped, count - skipped);
  if (integers == DTYPE_NONE && operator_compares(op))
    integers = DTYPE_I64; /* so as not to round */
  for (int i = 0; i < count; i++) {
    Argument *operand = &settled[i];
    *operand = argument_beside(given[i], integers);
    if (!operator_is_bitwise(op) || operand->array || operand->dtype != DTYPE_F64) continue;
    if (operand->value.f != -0x1p63 && !is_whole_float(operand, nextafter(0x1p63, 0)))
      return error_set(error, "in '%s', %.14g has no integer representation", operator_symbol(op),
                       operand->value.f);
    operand->dtype = DTYPE_I64;
    operand->value.i = (int64_t)operand->value.f;
  }
  return true;
}

bool operator_call_prepare(OperatorCall *operation, Runtime *runtime, Operator op,
                           const Argument *arguments, Error *error) {
  int skipped = op == OPERATOR_WHERE, count = operator_arity(op);
  bool settles = false, needs_whole = false;
  Argument settled[MAX_ARGUMENTS];
  for (int i = 0; i < count; i++) {
    settles |= arguments[i].may_be_integer;
    needs_whole |= arguments[i].may_be_integer && is_float_array(&arguments[i]);
  }
  if (settles && !settle_floats(settled, op, arguments, error)) return false;
  if (settles) arguments = settled;
  needs_whole &= operator_is_bitwise(op);
  DType promoted =
      needs_whole ? DTYPE_I64 : arguments_promote(arguments + skipped, count - skipped);
  if (!accepts(op, promoted))
    return error_set(error, "'%s' does not take %s operands", operator_symbol(op),
                     dtypes[promoted].name);
  DType common = common_dtype(op, arguments, promoted);
  const Elementwise *function = operator_function(op);
  bool is_test = function ? function->kind == ELEMENTWISE_TEST : operator_compares(op);
  Recipe recipe = {.op = (uint8_t)op, .common = common, .result = is_test ? DTYPE_BOOL : common};
  if (needs_whole) recipe.checks = CHECK_WHOLE_OPERANDS;
  if (op == OPERATOR_POW) recipe.exponent = small_exponent(&arguments[1]);
  if ((op == OPERATOR_IDIV || op == OPERATOR_MOD) && !dtype_is_inexact(common) &&
      (arguments[1].array || arguments[1].value.i == 0))
    recipe.checks = CHECK_DIVISOR;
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
  if (source->array && dtype == DTYPE_I64 && dtype_is_inexact(from))
    recipe.checks = CHECK_WHOLE_ELEMENT;
  return finish(operation, runtime, recipe, source, error);
}

bool operator_call_whole(OperatorCall *operation, Runtime *runtime, const Array *array,
                         Error *error) {
  Recipe recipe = {OPERATOR_CAST, DTYPE_I64, DTYPE_I64, .checks = CHECK_WHOLE_INDEX};
  return finish(operation, runtime, recipe, &(Argument){.array = array}, error);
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
