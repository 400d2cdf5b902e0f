/* What the operations on whole arrays share, such as sorts and transforms. They run at once, on
 * packed operands, and no elementwise work is fused into them. */
#ifndef GPUFUNC_OPS_WHOLE_H
#define GPUFUNC_OPS_WHOLE_H

#include "ops/ops.h"
#include "runtime/graph/storage.h"

enum { MAX_WHOLE_OPERANDS = 3, MAX_WHOLE_RESULTS = 5 };

/* What happens to the first operand. An operation that does not keep it is given a copy. */
typedef enum { FIRST_IS_KEPT, FIRST_IS_DESTROYED, FIRST_BECOMES_RESULT } FirstOperand;

/* The settings of such an operation start with this. No operand or result may be empty. */
typedef struct {
  FirstOperand first;
  uint32_t result_count;
  DType dtypes[MAX_WHOLE_RESULTS];
  Shape shapes[MAX_WHOLE_RESULTS];
} WholeResults;

void whole_add_result(WholeResults *results, DType dtype, const Shape *shape);

/* Fills in a blank array for each result. The list of operands ends in NULL. */
bool whole_run(OpName op, const WholeResults *settings, size_t settings_size,
               const Array *const *operands, Array *const *blanks, Error *error);

typedef struct {
  Context *context;
  const void *settings;
  DeviceMemory *operands[MAX_WHOLE_OPERANDS], *results[MAX_WHOLE_RESULTS];
} WholeJob;

typedef bool WholeFunction(const WholeJob *job, Error *error);

/* These two implement an ArrayOp's `evaluate` and `result_type`. */
bool whole_evaluate(Node *node, WholeFunction *function, Error *error);
ResultType whole_result_type(const Node *node, uint32_t output);

#endif
