/* What to differentiate: a region of code, its seeds and its results. */
#ifndef GPUFUNC_COMPILER_GRADIENT_REGION_H
#define GPUFUNC_COMPILER_GRADIENT_REGION_H

#include "compiler/ir/ir.h"

/* All that has been built since it was opened. It ends in the current block. */
typedef struct {
  uint32_t entry, first_local;
  IrRef first_value;
} Region;

/* All are floats of one type. Each seed is an IR_COPY within the region. */
typedef struct {
  IrRefs seeds, results;
  /* If not NULL, one for each result, and only their weighted sum is differentiated. A result
   * whose weight is 0 goes unused. */
  const IrRef *weights;
} Derivatives;

#endif
