/* Differentiates a stretch of IR that is still being built, in place.
 *
 * A slope is the sum, over the chains of operations that really lead from a seed to a result, of
 * the product of their partial derivatives. A chain through a value that was not chosen is left
 * out, and not multiplied by 0, so its infinities and NaNs stay out too. */
#ifndef GPUFUNC_COMPILER_GRADIENT_GRADIENT_H
#define GPUFUNC_COMPILER_GRADIENT_GRADIENT_H

#include "compiler/gradient/region.h"

Region region_open(IrFunction *ir);

/* Fills in a row of slopes, one for each seed, for each result or for the sum. Gives NULL, or else
 * what it is that cannot be differentiated. */
const char *region_differentiate(IrFunction *ir, Region region, const Derivatives *wanted,
                                 IrRef *derivatives);

#endif
