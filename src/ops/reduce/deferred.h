/* The reductions that are deferred. Each is small and holds an operand that is large, so only a few
 * may wait at a time, and not for long. */
#ifndef GPUFUNC_OPS_REDUCE_DEFERRED_H
#define GPUFUNC_OPS_REDUCE_DEFERRED_H

#include "runtime/graph/node.h"

/* Whether the node's reduction has a chance to be fused. */
bool deferred_reduction_suits(Node *node);

/* Gives the blank array the node's deferred result, and computes the reductions that have waited
 * too long. It takes the caller's reference to the node. */
bool deferred_reduction_publish(Node *node, Array *blank, Error *error);

void deferred_reduction_release(Node *node);

#endif
