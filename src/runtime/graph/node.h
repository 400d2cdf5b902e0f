/* A node is a call that has been written and not yet run. It holds its operands' buffers, which
 * keeps their values, and its outputs' buffers hold it. */
#ifndef GPUFUNC_RUNTIME_GRAPH_NODE_H
#define GPUFUNC_RUNTIME_GRAPH_NODE_H

#include "array/access.h"
#include "ops/reduce/reduction.h"
#include "runtime/graph/storage.h"

struct Operand {
  Buffer *buffer;
  Node *node;
  Operand *next, **link; /* among the buffer's readers */
  union {
    Access access; /* of an input, from the node's shape */
    struct {
      int64_t offset; /* which is also access.offset */
      Span span;      /* set only if the node has outputs */
    } capture;
  };
};

/* How much an expression holds and does. */
typedef struct {
  uint32_t nodes, leaves, cost;
  bool loops, can_fail, has_reductions;
  bool input_may_have_failed; /* a leaf may hold placeholders */
  size_t bytes;
} ExpressionSize;

struct Node {
  size_t references;
  Context *context;
  Program *program;
  ProgramFacts facts;
  Shape shape;
  uint64_t serial;         /* greater in a node that was written later */
  ExpressionSize estimate; /* never too small, but counts shared and finished parts */
  uint32_t uses;           /* the launches that it was fused into */
  int64_t launch;          /* the last of them */
  uint64_t visit;          /* the last walk that measured it */
  Reduction *reduction;    /* if not NULL, the one output is this reduction of the program's */
  IndexCheck *check;
  Scalar *params;
  Buffer **outputs; /* not counted; NULL where nothing holds the output any more */
  uint32_t operand_count;
  Operand operands[]; /* the inputs, then the captured arrays, which are never deferred */
};

/* Checks that the call's arrays can go together, and finds where it runs and over what shape. */
bool call_resolve(Runtime *runtime, const Call *call, Context **context, Shape *space,
                  Error *error);

/* The caller gets one reference, and the node has no outputs yet. */
Node *node_new(Context *context, const Call *call, const Shape *space, Error *error);
Node *node_of_call(Runtime *runtime, const Call *call, Error *error); /* resolves it first */
void node_release(Node *node);

/* All that the operand may read of its buffer. The node's program must have outputs. */
Span operand_span(const Operand *operand);

/* Makes the operand read its own copy of its span of a buffer that is not deferred. */
bool operand_read_copy(Operand *operand, Error *error);

/* Gives output `index` a deferred buffer, and the caller its one reference. */
Buffer *node_add_output(Node *node, uint32_t index, Error *error);
void node_forget_output(Node *node, uint32_t index);

/* Says that the outputs have been computed. This releases the node, unless someone else holds it.
 */
void node_complete(Node *node, Outcome *outcome);

/* The exact measure of what is still deferred. */
ExpressionSize node_measure(Node *node);

/* Gives each blank array one of the node's outputs, deferred unless `now`. If the expression has
 * grown too large, parts of it are computed. It takes the caller's reference to the node. */
bool node_publish(Node *node, Array *const *results, bool now, Error *error);

/* Its two ends, for a caller that computes the node in between. Handing over takes the caller's
 * reference, leaves the arrays blank again unless `ok`, and returns that. */
bool node_attach(Node *node, Array *const *results, Error *error);
bool node_hand_over(Node *node, Array *const *results, bool ok);

/* The whole way from a call to its results. */
bool call_run(Runtime *runtime, const Call *call, Array *const *results, bool now, Error *error);

#endif
