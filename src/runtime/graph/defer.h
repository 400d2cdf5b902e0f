/* Turns a call into its results, which are computed at once or deferred. */
#ifndef GPUFUNC_RUNTIME_GRAPH_DEFER_H
#define GPUFUNC_RUNTIME_GRAPH_DEFER_H

#include "runtime/graph/node.h"

/* Makes each blank array in `results` one of the node's outputs; a NULL entry skips that output.
 * The outputs are deferred unless `now` is set. If the expression has grown too large, parts of it
 * are computed. This consumes the caller's reference to the node. */
bool node_publish(Node *node, Array *const *results, bool now, Error *error);

/* Makes the call's node, and publishes it. */
bool call_run(Runtime *runtime, const Call *call, Array *const *results, bool now, Error *error);

/* Like call_run, but defers only an expression that cannot fail and has no loop. Any other runs
 * now, so that its errors are raised even if its results are never read. */
bool call_defer_if_safe(Runtime *runtime, const Call *call, Array *const *results, Error *error);

#endif
