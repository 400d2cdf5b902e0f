/* Computing nodes element by element. */
#ifndef GPUFUNC_OPS_MAP_MAP_H
#define GPUFUNC_OPS_MAP_MAP_H

#include "runtime/graph/node.h"

/* Computes all the node's outputs, in one launch unless parts of it are better stored. */
bool node_evaluate(Node *node, Error *error);

static inline bool buffer_evaluate(Buffer *buffer, Error *error) {
  return !buffer->producer || node_evaluate(buffer->producer, error);
}

/* A view, with the node's shape, of a buffer that has memory. */
typedef struct {
  Buffer *buffer;
  const Array *view;
} Destination;

typedef struct {
  bool stored;      /* false if an input had failed */
  Outcome *outcome; /* for the destinations to carry; the caller releases it */
} Stored;

/* Stores each output in its destination. No input may overlap one, except element for element.
 * With `inherits`, a failure is fatal. Otherwise it is a notice, and the elements that fail keep
 * what their views had. */
bool node_store(Node *node, const Destination *destinations, bool inherits, Stored *result,
                Error *error);

/* The code that would compute the node on `target`, from malloc. */
char *node_source(Node *node, const Target *target, Error *error);

#endif
