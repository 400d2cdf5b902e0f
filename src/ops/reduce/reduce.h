/* Reductions of arrays. Whatever is deferred in the operand runs inside them. */
#ifndef GPUFUNC_OPS_REDUCE_REDUCE_H
#define GPUFUNC_OPS_REDUCE_REDUCE_H

#include "ops/reduce/reduction.h"

/* Fills in a blank array. A custom reduction needs the `combiner`, and an array of its operand's
 * dtype. */
bool array_reduce(Array *blank, const Array *array, const Reduction *reduction,
                  const Call *combiner, Error *error);

/* The most that one launch of call_sum takes. */
enum { MAX_SUMMED_OUTPUTS = 8, MAX_SIDE_OUTPUTS = 16 };

/* Sums the first `count` outputs of a call over the axes, and stores the others in full, in one
 * launch. The call has a shape with elements, and those outputs are all f32 or all f64. The first
 * blank array gets the sums, as {lines, count}, and the rest get the other outputs. */
bool call_sum(Runtime *runtime, const Call *call, uint32_t count, unsigned axes,
              Array *const *blanks, Error *error);

ResultType reduce_result_type(const Node *node, uint32_t output); /* a scan's too */
bool reduce_evaluate(Node *node, Error *error);

#endif
