/* Turns a call into its results, which are computed at once or deferred. */
#ifndef GPUFUNC_RUNTIME_GRAPH_DEFER_H
#define GPUFUNC_RUNTIME_GRAPH_DEFER_H

#include "runtime/graph/node.h"

/* Gives each blank array one of the node's outputs, deferred unless `now`; NULL skips an output. If
 * the expression has grown too large, parts of it are computed. It takes the caller's reference to
 * the node. */
bool node_publish(Node *node, Array *const *results, bool now, Error *error);

/* Makes the call's node, and publishes it. */
bool call_run(Runtime *runtime, const Call *call, Array *const *results, bool now, Error *error);

/* The same, but it defers only an expression that cannot fail and has no loop. The errors of any
 * other are then met even if its results are never read. */
bool call_defer_if_safe(Runtime *runtime, const Call *call, Array *const *results, Error *error);

#endif
