/* The reductions that are deferred. Each is small and holds an operand that is large, so only a few
 * may wait at a time, and not for long. */
#ifndef GPUFUNC_OPS_REDUCE_DEFERRED_H
#define GPUFUNC_OPS_REDUCE_DEFERRED_H

#include "runtime/graph/node.h"

/* Whether a reduction of the node has a chance to be fused. */
bool deferred_reductions_accept(Node *node, const Reduction *reduction);

/* Gives the node the reduction, and the blank array its deferred result. Folds that have waited too
 * long are computed. It takes the caller's reference to the node. */
bool deferred_reductions_add(Node *node, const Reduction *reduction, Array *blank, Error *error);

/* Frees the reduction of a node that is being freed. */
void deferred_reductions_remove(Node *node);

#endif
