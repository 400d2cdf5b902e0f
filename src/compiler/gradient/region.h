/* What to differentiate: a region of code, its seeds and its results. */
#ifndef GPUFUNC_COMPILER_GRADIENT_REGION_H
#define GPUFUNC_COMPILER_GRADIENT_REGION_H

#include "compiler/ir/ir.h"

/* A region is all the code that was emitted since region_open. It ends in the current block. */
typedef struct {
  uint32_t entry, first_local;
  IrRef first_value;
} Region;

typedef struct ArrayAdjoints ArrayAdjoints;

/* The derivatives that are wanted: those of the results with respect to the seeds. All are floats.
 * Each seed is an IR_COPY inside the region. */
typedef struct {
  IrRefs seeds, results;
  /* If not NULL, this has a weight for each result, and only the weighted sum is differentiated. A
   * result whose weight is 0 is omitted from the sum. */
  const IrRef *weights;
  /* If not NULL, derivatives pass through the loads and the writes of arrays too. The caller then
   * removes those writes, and promotes the variables. */
  const ArrayAdjoints *arrays;
  bool is_nested; /* the derivatives may be differentiated in turn */
} Derivatives;

#endif
