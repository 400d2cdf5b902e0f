/* Recognises a reduction as a contraction, and launches it through a library or in tiles.
 *
 * In a contraction, such as a matrix product or a table of distances, each operand is constant
 * along the result's rows or along its columns. So a few loaded elements serve many results. */
#ifndef GPUFUNC_OPS_PRODUCT_CONTRACTION_H
#define GPUFUNC_OPS_PRODUCT_CONTRACTION_H

#include "runtime/launch/fusion.h"

/* A quick test of a reduction's node: whether it reads far less than its index space holds. */
bool may_be_contraction(Node *node);

/* The fusion's root is a reduction. Returns false, having changed nothing, if it is not a
 * contraction. Otherwise it launches, or sets fusion->blocker. */
bool contraction_launch(Fusion *fusion);

#endif
