/* The operators and elementwise functions of arrays. Each is a small program, built once for each
 * combination of dtypes, which rounds or wraps to its result's dtype. */
#ifndef GPUFUNC_OPS_MAP_OPERATORS_H
#define GPUFUNC_OPS_MAP_OPERATORS_H

#include "runtime/call.h"
#include "runtime/runtime.h"

typedef enum {
  OPERATOR_ADD,
  OPERATOR_SUB,
  OPERATOR_MUL,
  OPERATOR_DIV,
  OPERATOR_POW,
  OPERATOR_IDIV,
  OPERATOR_MOD,
  OPERATOR_UNM,
  OPERATOR_BAND,
  OPERATOR_BOR,
  OPERATOR_BXOR,
  OPERATOR_SHL,
  OPERATOR_SHR,
  OPERATOR_BNOT,
  OPERATOR_EQ,
  OPERATOR_NE,
  OPERATOR_LT,
  OPERATOR_LE,
  OPERATOR_GT,
  OPERATOR_GE,
  OPERATOR_WHERE,
  OPERATOR_CAST,
  OPERATOR_RANGE,
  OPERATOR_ELEMENTWISE, /* plus an index into elementwise_functions */
} Operator;

enum { MAX_ARGUMENTS = 3 };

const char *operator_name(Operator op);   /* "add", "sin": as a Lua event or function */
const char *operator_symbol(Operator op); /* "+", "sin": for messages */
int operator_arity(Operator op);

/* An array, or else a Lua value, whose dtype is bool, i64, f64 or c128. */
typedef struct {
  const Array *array;
  DType dtype;
  Scalar value, imaginary;
} Argument;

static inline DType argument_dtype(const Argument *argument) {
  return argument->array ? argument->array->dtype : argument->dtype;
}

/* As in NumPy 2: a Lua value never widens an array's dtype within its kind. */
DType arguments_promote(const Argument *arguments, int count);

/* A call, and what it points to. It must not be moved. */
typedef struct {
  Call call;
  Array *inputs[MAX_ARGUMENTS];
  Scalar params[2 * MAX_ARGUMENTS];
} OperatorCall;

/* Only `where` takes complex arguments. */
bool operator_call_prepare(OperatorCall *operation, Runtime *runtime, Operator op,
                           const Argument *arguments, Error *error);
bool operator_call_cast(OperatorCall *operation, Runtime *runtime, const Argument *argument,
                        DType dtype, Error *error);

/* Ends the message about a float that an i64 array refuses. */
#define FRACTION_ADVICE \
  "cannot be stored in an array of i64: give the array a float dtype, or round the number first"

/* The cast of `assign`. It refuses to drop an imaginary part, and fails at an element of a float
 * array that an i64 cannot hold. */
bool operation_assign(OperatorCall *operation, Runtime *runtime, const Argument *source,
                      DType dtype, Error *error);

/* first + i * step at each position i, but `last` at `last_position`. The numbers are i64 or f64.
 */
typedef struct {
  DType dtype;
  Scalar first, step, last;
  int64_t last_position;
} Range;

bool operator_call_range(OperatorCall *operation, Runtime *runtime, const Range *range, DType dtype,
                         Error *error);

/* Computes, on the host, an operation whose arguments are all Lua values. */
Argument operator_call_fold(const OperatorCall *operation);

#endif
