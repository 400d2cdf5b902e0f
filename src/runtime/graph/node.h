/* Makes the node of a call. */
#ifndef GPUFUNC_RUNTIME_GRAPH_NODE_H
#define GPUFUNC_RUNTIME_GRAPH_NODE_H

#include "runtime/graph/storage.h"

/* Checks that the call's arrays can go together, and finds where it runs and over what shape. */
bool call_resolve(Runtime *runtime, const Call *call, Context **context, Shape *space,
                  Error *error);

/* The caller gets one reference, and the node has no outputs yet. */
Node *node_new(Context *context, const Call *call, const Shape *space, Error *error);
Node *node_of_call(Runtime *runtime, const Call *call, Error *error); /* resolves it first */
#endif
