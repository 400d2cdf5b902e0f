/* A contraction, as a batch of m by n results that each reduce k elements. */
#ifndef GPUFUNC_OPS_PRODUCT_FORM_H
#define GPUFUNC_OPS_PRODUCT_FORM_H

#include "runtime/launch/fusion.h"

enum { MAX_CONTRACTED_LEAVES = 4 };

/* A line is a row or a column of the result. */
typedef struct {
  int64_t offset;
  int64_t line, depth; /* the strides from line to line, and along the reduced axis */
  int64_t batch[MAX_DIMENSIONS];
} Strides;

typedef struct {
  int64_t m, n, k;
  Shape batch;
  uint32_t leaf_count;
  uint32_t column_leaves; /* a bit for each leaf whose lines are columns; the others' are rows */
  Strides leaves[MAX_CONTRACTED_LEAVES];
  Strides result;   /* `line` is its stride between rows, and `depth` that between columns */
  bool has_factors; /* the reduced element is the product of these two wires */
  Wire factors[2];
} Contraction;

#endif
