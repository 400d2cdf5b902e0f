/* Reductions and scans of arrays. Whatever is deferred in the operand runs inside them. */
#ifndef GPUFUNC_OPS_REDUCE_REDUCTION_H
#define GPUFUNC_OPS_REDUCE_REDUCTION_H

#include "array/access.h"
#include "ops/reduce/print.h"
#include "runtime/call.h"
#include "runtime/runtime.h"

typedef enum { ENDING_NONE, ENDING_DIVIDE, ENDING_DIVIDE_AND_ROOT } ReduceEnding;

/* How a custom reduction's elements are combined. A checked tree is right for any function, unless
 * it sets its `mismatch`; it raises none of the function's errors, and sets that in their place. */
typedef enum { ORDER_TREE, ORDER_SEQUENTIAL, ORDER_CHECKED_TREE } ReduceOrder;

typedef struct {
  ReduceKind kind;
  DType operand; /* what the elements are cast to: never a half float */
  DType result;  /* the same, or its parts' for REDUCE_SQUARES, or narrower; i64 for a position */
  Scalar identity[2]; /* the real and the imaginary part */
  ReduceEnding ending;
  double divisor;
  unsigned axes; /* a bit for each that is reduced; a scan has one */
  Shape shape;   /* of a reduction's result; its size is that of the kept axes */
  bool may_wait; /* the result is likely to be broadcast back, so fusing it would pay */
  /* The rest is for custom reductions. In any order but ORDER_TREE, `identity` holds init. */
  ReduceOrder order;
  ReduceStart start;
  Scalar init;
  const Array *mismatch; /* one u64, which starts as zero */
} Reduction;

/* Whether the lines are so few and so long that reducing each in order would leave the device idle.
 */
bool reduce_gains_from_checked_tree(const Array *array, unsigned axes);

/* The row-major access of an array that lacks the reduced axes. */
Access reduce_access_of_lines(const Shape *space, unsigned reduced);

/* These fill in a blank array, from one that has elements. A custom reduction needs the `combiner`,
 * and an array of its operand's dtype. */
bool array_reduce(Array *blank, const Array *array, const Reduction *reduction,
                  const Call *combiner, Error *error);
bool array_scan(Array *blank, const Array *array, const Reduction *reduction, const Call *combiner,
                Error *error);

/* The most that one launch of call_sum takes. */
enum { MAX_SUMMED_OUTPUTS = 8, MAX_KEPT_OUTPUTS = 16 };

/* Sums the first `count` outputs of a call over the axes, and stores the others in full, in one
 * launch. The call has elements, and those outputs are all f32 or all f64. The first blank array
 * gets the sums, as {lines, count}, and the rest get the other outputs. */
bool call_sum(Runtime *runtime, const Call *call, uint32_t count, unsigned axes,
              Array *const *blanks, Error *error);

#endif
