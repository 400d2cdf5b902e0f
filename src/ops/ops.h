/* The names of the array operations. Their rows are in table.c. */
#ifndef GPUFUNC_OPS_OPS_H
#define GPUFUNC_OPS_OPS_H

#include "runtime/array_op.h"

typedef enum {
  OP_MAP, /* an operator, a cast, a function of each element, or a maker of arrays */
  OP_TAKE,
  OP_WRITE, /* a map that stores into existing arrays: assign, apply, fill, or a kernel */
  OP_REDUCE,
  OP_SCAN,
  OP_STENCIL,
  OP_RAW, /* a kernel in CUDA C */
  OP_COUNT,
} OpName;

extern const ArrayOp array_ops[OP_COUNT];

#endif
