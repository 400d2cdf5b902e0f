/* The built-in reductions and scans: their results' dtypes, their identities, and the variance. */
#ifndef GPUFUNC_OPS_REDUCE_BUILTIN_H
#define GPUFUNC_OPS_REDUCE_BUILTIN_H

#include "ops/reduce/reduction.h"

typedef enum {
  METHOD_SUM,
  METHOD_PROD,
  METHOD_MIN,
  METHOD_MAX,
  METHOD_MEAN,
  METHOD_VAR,
  METHOD_STD,
  METHOD_ARGMIN,
  METHOD_ARGMAX,
  METHOD_ANY,
  METHOD_ALL,
  METHOD_COUNT,
} ReduceMethod;

const char *reduce_method_name(ReduceMethod method);

typedef struct {
  unsigned axes; /* a bit for each axis to reduce */
  bool keeps_axes;
  bool gives_value; /* the result becomes a Lua value, and so is not rounded to a half float */
  bool skips_nan;   /* the binding sees to this */
  double ddof;
} ReduceRequest;

Shape reduced_shape(const Shape *shape, const ReduceRequest *request);

/* The method's dtypes, identity and ending. Its shape is left to the caller. */
Reduction reduction_for(ReduceMethod method, const Array *array, unsigned axes);

/* The program that subtracts the mean from an element, for a variance. */
Program *deviation_program(Runtime *runtime, DType element, DType mean, Error *error);

/* These fill in a blank array. */
bool array_reduce_by(Array *blank, const Array *array, ReduceMethod method,
                     const ReduceRequest *request, Error *error);
bool array_accumulate(Array *blank, const Array *array, ReduceMethod method, int axis,
                      Error *error);

/* Sums over the axes along which `shape` would be broadcast to the array's. */
bool array_sum_to(Array *blank, const Array *array, const Shape *shape, Error *error);

#endif
