/* The interface through which the runtime uses an array operation. ops/table.c has one for each.
 *
 * A node of an elementwise operation becomes one step of whichever kernel needs its result. A node
 * of any other operation is an anchor: a kernel may compute it along with elementwise steps, but
 * then the anchor's operation plans and launches that kernel. */
#ifndef GPUFUNC_RUNTIME_ARRAY_OP_H
#define GPUFUNC_RUNTIME_ARRAY_OP_H

#include "array/access.h"

typedef struct Buffer Buffer;
typedef struct Fusion Fusion;
typedef struct Node Node;

typedef struct {
  DType dtype;
  const Shape *shape;
} ResultType;

typedef struct {
  const char *name;
  bool is_elementwise;
  /* Plans and launches the node, with whatever fuses into it, and calls node_complete. */
  bool (*evaluate)(Node *node, Error *error);
  /* One of these is set: the name of its rule in internal/gradients/, or why it has none. */
  const char *derivative, *lacks_derivative;

  /* The rest are optional. */

  /* By default a result has the node's shape, and the dtype of that output of its program. */
  ResultType (*result_type)(const Node *node, uint32_t output);
  /* Whether the kernel of `node` may also compute an anchor that it depends on. */
  bool (*absorbs)(const Node *node, const Node *anchor);
  /* Whether the anchor can be computed in a kernel that reads its result through `access`. */
  bool (*can_join)(const Fusion *fusion, const Node *anchor, const Access *access);
  /* Adds the leaf by which later steps read the anchor's result. Without this, they read the output
   * of the anchor's own step. */
  uint32_t (*add_result_leaf)(Fusion *fusion, const Node *anchor);
  /* Plans and launches a fusion whose anchors are of this operation, and whose results have been
   * chosen. It returns what fusion_launch does, or declines by setting fusion->blocker. */
  bool (*launch_fused)(Fusion *fusion, bool is_write);
  /* Called just before a node is freed. */
  void (*release)(Node *node);
} ArrayOp;

#endif
