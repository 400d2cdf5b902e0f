/* The reductions that are deferred. Each is small and holds an operand that is large, so only a few
 * may wait at a time, and not for long. */
#ifndef GPUFUNC_OPS_REDUCE_DEFERRED_H
#define GPUFUNC_OPS_REDUCE_DEFERRED_H

#include "runtime/graph/node.h"

/* Whether a reduction of the node has a chance to be fused. */
bool waiting_folds_accept(Node *node, const Fold *fold);

/* Gives the node the fold, and the blank array its deferred result. Folds that have waited too long
 * are computed. It takes the caller's reference to the node. */
bool waiting_folds_add(Node *node, const Fold *fold, Array *blank, Error *error);

/* Frees the fold of a node that is being freed. */
void waiting_folds_remove(Node *node);

#endif
