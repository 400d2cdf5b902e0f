/* Gives a contraction that is a plain matrix product to the device's library. */
#ifndef GPUFUNC_OPS_PRODUCT_GEMM_H
#define GPUFUNC_OPS_PRODUCT_GEMM_H

#include "ops/product/form.h"

/* Whether products of this dtype may go to the device's library, if it is installed. */
bool gemm_takes(const Device *device, DType dtype);

/* Returns false, having changed nothing, if the library cannot do it. */
bool gemm_launch(Fusion *fusion, const Contraction *form);

#endif
