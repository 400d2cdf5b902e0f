/* The operators and elementwise functions of arrays. Each is a small program, built once for each
 * combination of dtypes, which rounds or wraps to its result's dtype. */
#ifndef GPUFUNC_OPS_MAP_OPERATORS_H
#define GPUFUNC_OPS_MAP_OPERATORS_H

#include "ops/map/recipe.h"
#include "runtime/call.h"
#include "runtime/runtime.h"

/* An array, or else a Lua value, whose dtype is bool, i64, f64 or c128. */
typedef struct {
  const Array *array;
  DType dtype;
  Scalar value, imaginary;
  bool varies; /* the program must take it as a parameter, whatever its value */
} Argument;

static inline DType argument_dtype(const Argument *argument) {
  return argument->array ? argument->array->dtype : argument->dtype;
}

/* As in NumPy 2: a Lua value never widens an array's dtype within its kind. */
DType arguments_promote(const Argument *arguments, int count);

/* A Call with the storage that it points to, so it must not be moved. */
typedef struct {
  Call call;
  Array *inputs[MAX_ARGUMENTS];
  Scalar params[2 * MAX_ARGUMENTS];
  Recipe recipe;
} OperatorCall;

/* Only `where` takes complex arguments. */
bool operator_call_prepare(OperatorCall *operation, Runtime *runtime, Operator op,
                           const Argument *arguments, Error *error);
bool operator_call_cast(OperatorCall *operation, Runtime *runtime, const Argument *argument,
                        DType dtype, Error *error);

/* Prepares the cast that `assign` does. It refuses to drop an imaginary part, and its kernel fails
 * on a float element that an i64 cannot hold. */
bool operator_call_assign(OperatorCall *operation, Runtime *runtime, const Argument *source,
                          DType dtype, Error *error);

/* The value at position i is first + i * step, except that it is exactly `last` at `last_position`.
 * The numbers are i64 or f64. */
typedef struct {
  DType dtype;
  Scalar first, step, last;
  int64_t last_position;
} Range;

/* The length of a range of floats, or MAX_ELEMENTS + 1. It may set `last_position`. */
int64_t range_count_floats(Range *range);

bool operator_call_range(OperatorCall *operation, Runtime *runtime, const Range *range, DType dtype,
                         Error *error);

/* Constant-folds an operation whose arguments are all Lua values. */
Argument operator_call_fold(const OperatorCall *operation);

#endif
