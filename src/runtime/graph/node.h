/* Makes the node of a call. */
#ifndef GPUFUNC_RUNTIME_GRAPH_NODE_H
#define GPUFUNC_RUNTIME_GRAPH_NODE_H

#include "runtime/graph/storage.h"

/* Checks that the call's arrays are on one device and broadcast together. Gives the context and the
 * index space of the call. */
bool call_resolve(Runtime *runtime, const Call *call, Context **context, Shape *space,
                  Error *error);

/* The caller gets one reference, and the node has no outputs yet. */
Node *node_new(Context *context, const Call *call, const Shape *space, Error *error);
/* Calls call_resolve and then node_new. */
Node *node_of_call(Runtime *runtime, const Call *call, Error *error);
#endif
