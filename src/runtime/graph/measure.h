/* Measures how much a deferred expression holds and does. */
#ifndef GPUFUNC_RUNTIME_GRAPH_MEASURE_H
#define GPUFUNC_RUNTIME_GRAPH_MEASURE_H

#include "runtime/graph/graph.h"

/* Walks all that is still deferred, and counts each part once. */
ExpressionSize node_measure(Node *node);

/* Updates the node's estimate from its operands'. Returns its largest deferred operand, or NULL. */
Node *node_estimate(Node *node);

#endif
