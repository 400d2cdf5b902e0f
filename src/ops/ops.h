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
  OP_PRODUCT,
  OP_SORT,
  OP_TOP,     /* the first few elements of a sort */
  OP_SELECT,  /* the elements at given ranks of a sort */
  OP_TALLY,   /* a bincount of a few bins, with no weights */
  OP_COMPACT, /* either half of picking the elements that a mask selects */
  OP_FACTOR,  /* a factorisation of matrices, or a solve with one */
  OP_FOURIER,
  OP_RAW, /* a kernel in CUDA C */
  OP_COUNT,
} OpName;

extern const ArrayOp array_ops[OP_COUNT];

#endif
