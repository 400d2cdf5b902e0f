/* Computes a node element by element, into its own outputs or into existing arrays. */
#ifndef GPUFUNC_OPS_MAP_MAP_H
#define GPUFUNC_OPS_MAP_MAP_H

#include "ops/ops.h"
#include "runtime/graph/defer.h"

/* Computes all the node's outputs, in one launch unless parts of it are better stored. */
bool map_evaluate(Node *node, Error *error);

/* Where a write stores one output: a view with the node's shape, and the allocated buffer to
 * use. */
typedef struct {
  Buffer *buffer;
  const Array *view;
} Destination;

typedef struct {
  bool stored;      /* false if an input had failed */
  Outcome *outcome; /* the destinations' new outcome; the caller releases it */
} Stored;

/* The settings of OP_WRITE. An input may overlap a destination only if each element reads the
 * position that it writes. With `inherits`, a failure is fatal. Otherwise it is a write error, and
 * the elements that fail keep their old values. */
typedef struct {
  const Destination *destinations; /* one for each output */
  bool inherits;
  Stored *result;
} Store;

bool map_store(Node *node, Error *error);

/* Returns the source of the kernel that would compute the node on `target`, from malloc. */
char *map_source(Node *node, const Target *target, Error *error);

#endif
