/* Measures the size and the cost of a deferred expression. */
#ifndef GPUFUNC_RUNTIME_GRAPH_MEASURE_H
#define GPUFUNC_RUNTIME_GRAPH_MEASURE_H

#include "runtime/graph/graph.h"

/* Measures exactly, counting each node and buffer once, and stores the result as the estimate. */
ExpressionSize node_measure(Node *node);

/* Updates the node's estimate from its operands'. Returns its largest deferred operand, or NULL. */
Node *node_estimate(Node *node);

#endif
