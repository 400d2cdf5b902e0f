/* Tracks deferred reductions. Each has a small result but keeps a large operand alive, so only a
 * few may be deferred at a time, and not for long. */
#ifndef GPUFUNC_OPS_REDUCE_DEFERRED_H
#define GPUFUNC_OPS_REDUCE_DEFERRED_H

#include "runtime/graph/node.h"

/* Whether the node's operand may be kept, and computed inside another kernel. */
bool deferred_reduction_suits(Node *node);

/* Makes the blank array the node's deferred result, and computes the reductions that are overdue.
 * This consumes the caller's reference to the node. */
bool deferred_reduction_publish(Node *node, Array *blank, Error *error);

void deferred_reduction_release(Node *node);

#endif
