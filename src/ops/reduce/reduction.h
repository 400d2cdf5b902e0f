/* The settings of OP_REDUCE and OP_SCAN. */
#ifndef GPUFUNC_OPS_REDUCE_REDUCTION_H
#define GPUFUNC_OPS_REDUCE_REDUCTION_H

#include "ops/reduce/schedule.h"
#include "runtime/graph/graph.h"

typedef enum { ENDING_NONE, ENDING_DIVIDE, ENDING_DIVIDE_AND_ROOT } ReduceEnding;

/* How a custom reduction's elements are combined. A checked tree's result is valid for any
 * function, unless it sets `mismatch`. If the function fails, it sets `mismatch` instead of raising
 * the error. */
typedef enum { ORDER_TREE, ORDER_SEQUENTIAL, ORDER_CHECKED_TREE } ReduceOrder;

typedef struct Reduction Reduction;
struct Reduction {
  ReduceKind kind;
  DType operand;      /* the dtype that elements are cast to; never a half float */
  DType result;       /* `operand`, or narrower; real for REDUCE_SQUARES; i64 for a position */
  Scalar identity[2]; /* the real and the imaginary part */
  ReduceEnding ending;
  double divisor;
  unsigned axes;         /* a bit for each reduced axis; a scan has one */
  Shape shape;           /* of the result; a reduction's has the size of the kept axes */
  bool may_defer;        /* the result will probably be broadcast back, so fusing would pay */
  bool allows_tf32;      /* if it is a product */
  uint32_t further_sums; /* see call_sum */
  /* These are for custom reductions. In any order but ORDER_TREE, `identity` holds init. */
  ReduceOrder order;
  ReduceStart start;
  Scalar init;
  const Array *mismatch; /* one u64, which starts as zero */
  /* While a reduction is deferred: see deferred.h. */
  struct {
    Node *node;
    size_t bytes;
    int64_t launches; /* the runtime's count of launches when it was last checked */
    Reduction *next, **link;
  } deferred;
};

/* The limits on the outputs of one call_sum. */
enum { MAX_SUMMED_OUTPUTS = 8, MAX_SIDE_OUTPUTS = 16 };

#endif
