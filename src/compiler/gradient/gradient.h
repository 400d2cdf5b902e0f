/* Differentiates a stretch of IR that is still being built, in place.
 *
 * A slope is the sum, over the chains of operations that really lead from a seed to a result, of
 * the product of their partial derivatives. A chain through a value that was not chosen is left
 * out, and not multiplied by 0, so its infinities and NaNs stay out too. */
#ifndef GPUFUNC_COMPILER_GRADIENT_GRADIENT_H
#define GPUFUNC_COMPILER_GRADIENT_GRADIENT_H

#include "compiler/ir/ir.h"

/* All that has been built since it was opened. It ends in the current block. */
typedef struct {
  uint32_t entry, first_local;
  IrRef first_value;
} Region;

Region region_open(IrFunction *ir);

/* All are floats of one type. Each seed is an IR_COPY within the region. */
typedef struct {
  IrRefs seeds, results;
  /* If not NULL, one for each result, and only their weighted sum is differentiated. A result
   * whose weight is 0 goes unused. */
  const IrRef *weights;
} Derivatives;

/* Fills in a row of slopes, one for each seed, for each result or for the sum. Gives NULL, or else
 * what it is that cannot be differentiated. */
const char *region_differentiate(IrFunction *ir, Region region, const Derivatives *wanted,
                                 IrRef *derivatives);

#endif
