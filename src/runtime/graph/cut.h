/* Chooses what to compute when a deferred expression has grown too large.
 *
 * Such an expression is usually the history of a loop, so it is cut at a point in time: every
 * buffer that was created before that point, and is read after it, is computed. Cutting at the same
 * point of the loop's body each time lets every cut reuse one kernel, however many arrays the loop
 * carries. */
#ifndef GPUFUNC_RUNTIME_GRAPH_CUT_H
#define GPUFUNC_RUNTIME_GRAPH_CUT_H

#include "runtime/graph/graph.h"

/* Computes part of the node's expression. `largest` is the node's largest deferred operand, which
 * is computed if there is no good cut. */
bool node_cut(Node *node, Node *largest, Error *error);

#endif
