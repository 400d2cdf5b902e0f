/* Computes deferred buffers that share work in one launch. One at a time, each would repeat the
 * shared part or have it stored piece by piece, with a new kernel for every piece. */
#ifndef GPUFUNC_RUNTIME_GRAPH_TOGETHER_H
#define GPUFUNC_RUNTIME_GRAPH_TOGETHER_H

#include "runtime/graph/graph.h"

enum { MOST_TOGETHER = 16 };

/* They may have any shapes: those that cannot share a launch take their own. */
bool buffers_evaluate(Buffer *const *buffers, uint32_t count, Error *error);

/* Computes a part of the root's expression. If an earlier launch has fused that part, so are the
 * other such parts that share work with it. */
bool node_evaluate_part(Node *root, Node *part, Error *error);

#endif
