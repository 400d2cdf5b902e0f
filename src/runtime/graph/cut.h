/* Chooses what to compute when a deferred expression has grown too large. Such an expression is
 * usually a loop's history, so the cut is made at a moment of the past: all that was written before
 * that moment, and read after it, is computed. Choosing the same point of the loop's body each time
 * lets every cut use the same kernel, however many arrays the loop carries. */
#ifndef GPUFUNC_RUNTIME_GRAPH_CUT_H
#define GPUFUNC_RUNTIME_GRAPH_CUT_H

#include "runtime/graph/graph.h"

/* Computes some of what the node reads. `largest` is its largest deferred operand, which is
 * computed if there is no good cut. */
bool node_cut(Node *node, Node *largest, Error *error);

#endif
