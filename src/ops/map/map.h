/* Computes a node element by element, into its own outputs or into arrays that exist. */
#ifndef GPUFUNC_OPS_MAP_MAP_H
#define GPUFUNC_OPS_MAP_MAP_H

#include "ops/ops.h"
#include "runtime/graph/defer.h"

/* Computes all the node's outputs, in one launch unless parts of it are better stored. */
bool map_evaluate(Node *node, Error *error);

/* A view, with the node's shape, of a buffer that has memory. */
typedef struct {
  Buffer *buffer;
  const Array *view;
} Destination;

typedef struct {
  bool stored;      /* false if an input had failed */
  Outcome *outcome; /* for the destinations to carry; the caller releases it */
} Stored;

/* The settings of OP_WRITE. No input may overlap a destination, except element for element. With
 * `inherits`, a failure is fatal. Otherwise it is a notice, and the elements that fail keep what
 * their views had. */
typedef struct {
  const Destination *destinations; /* one for each output */
  bool inherits;
  Stored *result;
} Store;

bool map_store(Node *node, Error *error);

/* The code that would compute the node on `target`, from malloc. */
char *map_source(Node *node, const Target *target, Error *error);

#endif
