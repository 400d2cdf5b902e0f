/* Reductions of arrays. A deferred operand is fused into the reduction's kernel. */
#ifndef GPUFUNC_OPS_REDUCE_REDUCE_H
#define GPUFUNC_OPS_REDUCE_REDUCE_H

#include "ops/reduce/reduction.h"

/* Fills in a blank array. A custom reduction needs `combiner`, and `array` must then already have
 * the dtype reduction->operand. */
bool array_reduce(Array *blank, const Array *array, const Reduction *reduction,
                  const Call *combiner, Error *error);

/* Sums the first `count` outputs of a call over `axes`, and stores the others, the side outputs, in
 * full, in one launch. The call's shape must not be empty, and the summed outputs must be all f32
 * or all f64. The first blank array gets the sums, with shape {lines, count}, and the rest get the
 * side outputs. */
bool call_sum(Runtime *runtime, const Call *call, uint32_t count, unsigned axes,
              Array *const *blanks, Error *error);

ResultType reduce_result_type(const Node *node, uint32_t output); /* also for scans */
bool reduce_evaluate(Node *node, Error *error);

#endif
