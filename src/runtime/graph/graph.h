/* The graph of deferred work, and who owns what in it.
 *
 * A buffer is a run of elements, either in device memory or still to be computed by a node. A node
 * is a call that has been written and not yet run. A node holds its operands' buffers, which keeps
 * their values, and a deferred buffer holds the node that will compute it. */
#ifndef GPUFUNC_RUNTIME_GRAPH_GRAPH_H
#define GPUFUNC_RUNTIME_GRAPH_GRAPH_H

#include "runtime/call.h"
#include "runtime/launch/outcome.h"
#include "runtime/runtime.h"

typedef struct Operand Operand;

struct Buffer {
  size_t references;
  Context *context;
  DType dtype;
  uint32_t output; /* which of the producer's */
  int64_t count;
  PoolBlock block;  /* has no memory until buffer_allocate, nor if the count is 0 */
  Node *producer;   /* not NULL while it is deferred */
  Operand *readers; /* the nodes that will read it */
  Outcome *outcome; /* NULL unless computing it may have failed */
  uint64_t visit;   /* the last walk that measured it */
  /* Someone outside knows the address: the memory never moves, and no read of it is deferred. */
  bool pinned;
  bool is_orphan; /* only expressions hold it */
  /* If not NULL, the block is someone else's, and this is called in place of pooling it. */
  void (*give_back)(void *owner);
  void *owner;
  Buffer *next_orphan, **orphan_link; /* if it is on the context's list */
};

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
  bool loops, can_fail, has_anchors;
  bool input_may_have_failed; /* a leaf may hold placeholders */
  size_t bytes;
} ExpressionSize;

struct Node {
  size_t references;
  Context *context;
  const ArrayOp *op;
  void *settings; /* a copy of the call's */
  Program *program;
  ProgramFacts facts;
  Shape shape;
  uint64_t serial;         /* greater in a node that was written later */
  ExpressionSize estimate; /* never too small, but counts shared and finished parts */
  uint32_t uses;           /* the launches that it was fused into */
  int64_t launch;          /* the last of them */
  uint64_t visit;          /* the last walk that measured it */
  IndexCheck *check;
  Scalar *params;
  Buffer **outputs; /* not counted; NULL where nothing holds the output any more */
  uint32_t operand_count;
  Operand operands[]; /* the inputs, then the captured arrays, which are never deferred */
};

Buffer *buffer_new(Context *context, DType dtype, int64_t count, Error *error);
bool buffer_allocate(Buffer *buffer, Error *error); /* unless it has its memory already */
Buffer *buffer_new_allocated(Context *context, DType dtype, int64_t count, Error *error);
void buffer_release(Buffer *buffer); /* takes NULL too */

/* Releases the reference of the storage cell that pointed to it. */
void buffer_abandon(Buffer *buffer);

/* A new buffer with these elements of one that is not deferred, and with its outcome. */
Buffer *buffer_clone(const Buffer *buffer, Span span, Error *error);

/* Whether two different buffers stand for some of the same memory. */
bool buffers_alias(const Buffer *a, const Buffer *b);

/* An orphan is a buffer that only nodes hold. A release can happen in the middle of a launch, so it
 * only lists the orphans that may now be worth freeing: see detach.h. */
enum { ORPHAN_SHARE = 16, LEAST_ORPHAN_BYTES = 16 << 10 };
void orphan_unlist(Buffer *buffer); /* if it is listed */

/* Makes the operand hold the buffer, and takes the caller's reference to it. */
void operand_link(Operand *operand, Buffer *buffer);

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

static inline ResultType node_result_type(const Node *node, uint32_t output) {
  return node->op->result_type ? node->op->result_type(node, output)
                               : (ResultType){node->program->outputs.items[output], &node->shape};
}

static inline int64_t node_result_size(const Node *node) {
  return shape_size(node->op->result_type ? node->op->result_type(node, 0).shape : &node->shape);
}

static inline bool node_evaluate(Node *node, Error *error) {
  return node->op->evaluate(node, error);
}

static inline bool buffer_evaluate(Buffer *buffer, Error *error) {
  return !buffer->producer || node_evaluate(buffer->producer, error);
}

#endif
