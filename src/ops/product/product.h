/* The matrix product. Its node is a sum over a broadcast product, so contraction.h schedules it. */
#ifndef GPUFUNC_OPS_PRODUCT_PRODUCT_H
#define GPUFUNC_OPS_PRODUCT_PRODUCT_H

#include "array/array.h"
#include "runtime/context.h"

/* Fills in a blank array with NumPy's a @ b. */
bool array_matmul(Array *blank, const Array *a, const Array *b, bool allows_tf32, Error *error);

/* Multiplies two elements of the dtype, and gives the dtype that such products are summed in. */
Program *product_program(Runtime *runtime, DType dtype, Error *error);

#endif
