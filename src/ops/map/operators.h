/* The operators and elementwise functions of arrays. Each is a small program, built once for each
 * combination of dtypes, which rounds or wraps to its result's dtype. */
#ifndef GPUFUNC_OPS_MAP_OPERATORS_H
#define GPUFUNC_OPS_MAP_OPERATORS_H

#include "ops/map/recipe.h"
#include "runtime/call.h"
#include "runtime/runtime.h"

/* An array, or else a Lua value, whose dtype is bool, i64, f64 or c128, or u64 for a cdata. */
typedef struct {
  const Array *array;
  DType dtype;
  Scalar value, imaginary;
  bool varies;         /* the program must take it as a parameter, whatever its value */
  bool may_be_integer; /* the host has no integer subtype, so whole floats serve as integers */
} Argument;

static inline DType argument_dtype(const Argument *argument) {
  return argument->array ? argument->array->dtype : argument->dtype;
}

/* Makes an integer of a whole number up to 2^53 that may be one, if `dtype` is an integer dtype. */
Argument argument_beside(Argument argument, DType dtype);

/* Whether the Lua value is an integer that `dtype` cannot hold. */
bool argument_is_outside(const Argument *argument, DType dtype);

/* Casts the real part of a Lua value to a real dtype. */
Scalar argument_cast(const Argument *argument, DType dtype);

typedef struct {
  char text[24];
} IntegerText;

IntegerText argument_integer_text(const Argument *argument);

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

/* Prepares a cast of floats to i64 for use as indices. Its kernel fails on a fraction. */
bool operator_call_whole(OperatorCall *operation, Runtime *runtime, const Array *array,
                         Error *error);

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
