/* Computes several deferred buffers that share subexpressions in one launch. Computed one at a
 * time, each would repeat the shared work, or would store it in pieces that each need a new
 * kernel. */
#ifndef GPUFUNC_RUNTIME_GRAPH_TOGETHER_H
#define GPUFUNC_RUNTIME_GRAPH_TOGETHER_H

#include "runtime/graph/graph.h"

enum { MOST_TOGETHER = 16 };

/* The buffers may have any shapes. Those that cannot share a launch get launches of their own. */
bool buffers_evaluate(Buffer *const *buffers, uint32_t count, Error *error);

/* Computes `part`, a subexpression of `root`. If an earlier launch has already fused `part`, the
 * other such subexpressions that share work with it are computed in the same launch. */
bool node_evaluate_part(Node *root, Node *part, Error *error);

#endif
