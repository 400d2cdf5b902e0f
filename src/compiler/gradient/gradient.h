/* Automatic differentiation of a region of IR that is still being built, in place.
 *
 * A derivative is the sum, over the chains of operations that lead from a seed to a result at run
 * time, of the product of their partial derivatives. A chain through a value that a select did not
 * choose is omitted rather than multiplied by 0, so its infinities and NaNs cannot reach the
 * sum. */
#ifndef GPUFUNC_COMPILER_GRADIENT_GRADIENT_H
#define GPUFUNC_COMPILER_GRADIENT_GRADIENT_H

#include "compiler/gradient/region.h"

Region region_open(IrFunction *ir);

/* Fills `derivatives` with one value per seed, for each result in turn or for the weighted sum.
 * Returns NULL, or a description of what cannot be differentiated. */
const char *region_differentiate(IrFunction *ir, Region region, const Derivatives *wanted,
                                 IrRef *derivatives);

#endif
