/* The generated kernel of a contraction. A block or a CPU thread computes one tile of results, from
 * panels of the operands that it first copies to shared memory or to its cache. */
#ifndef GPUFUNC_OPS_PRODUCT_TILES_H
#define GPUFUNC_OPS_PRODUCT_TILES_H

#include "ops/product/form.h"

/* Returns false, having changed nothing, if tiles do not suit the device or the function. */
bool tiles_launch(Fusion *fusion, const Contraction *form);

#endif
