/* The graph of deferred work, and who owns what in it.
 *
 * A Buffer is a sequence of elements, which are either in device memory or still to be computed by
 * a Node. A Node is a call that has not run yet. A node holds references to its operands' buffers,
 * which preserves their values, and a deferred buffer holds a reference to its producer. */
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
  uint32_t output; /* which output of the producer it is */
  int64_t count;
  PoolBlock block;  /* has no memory until buffer_allocate, nor if the count is 0 */
  Node *producer;   /* not NULL while it is deferred */
  Operand *readers; /* a list of the operands that will read it */
  Outcome *outcome; /* NULL unless computing it may have failed */
  uint64_t visit;   /* the last traversal that marked it */
  /* Set if outside code has the address. The memory then never moves, and reads are not
   * deferred. */
  bool pinned;
  uint32_t borrowers; /* how many Storages it has besides the first; a write must then copy it */
  bool is_orphan;     /* only nodes refer to it, and no array does */
  /* If not NULL, the block has another owner, and this is called instead of returning it to the
   * pool. */
  void (*give_back)(void *owner);
  void *owner;
  Buffer *next_orphan, **orphan_link; /* links in the context's list of orphans */
};

struct Operand {
  Buffer *buffer;
  Node *node;
  Operand *next, **link; /* links in the buffer's list of readers */
  union {
    Access access; /* for an input: maps the node's index space to the buffer */
    struct {
      int64_t offset; /* shares its storage with access.offset */
      Span span;      /* set only if the node has outputs */
    } capture;
  };
};

/* The size and the cost of a deferred expression. Its leaves are the computed buffers that it
 * reads. */
typedef struct {
  uint32_t nodes, leaves, cost;
  bool loops, can_fail, has_anchors;
  bool input_may_have_failed; /* a leaf may hold a failed kernel's placeholder values */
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
  uint64_t serial;         /* increases in the order in which nodes are created */
  ExpressionSize estimate; /* an upper bound: it may count shared or computed parts again */
  uint32_t uses;           /* the number of launches that it has been fused into */
  int64_t launch;          /* the number of the latest such launch */
  uint64_t visit;          /* the last traversal that marked it */
  const char *where;       /* the line that made it, if a profile was running */
  IndexCheck *check;
  Scalar *params;
  Buffer **outputs; /* weak references; NULL once an output has been released */
  uint32_t operand_count;
  Operand operands[]; /* the inputs, then the captured arrays, which are never deferred */
};

Buffer *buffer_new(Context *context, DType dtype, int64_t count, Error *error);
bool buffer_allocate(Buffer *buffer, Error *error); /* does nothing if it has memory */
Buffer *buffer_new_allocated(Context *context, DType dtype, int64_t count, Error *error);
void buffer_release(Buffer *buffer); /* accepts NULL */

/* Releases a Storage's reference to the buffer, which makes the buffer an orphan. */
void buffer_abandon(Buffer *buffer);

/* Returns a copy of a span of a computed buffer. The copy shares its outcome. */
Buffer *buffer_clone(const Buffer *buffer, Span span, Error *error);

/* Whether two different buffers overlap in memory, as imported ones can. */
bool buffers_alias(const Buffer *a, const Buffer *b);

/* An orphan is a buffer that only nodes refer to. A release can happen in the middle of a launch,
 * so it only adds the orphan to a list, for detach_orphans to examine later. */
enum { ORPHAN_SHARE = 16, LEAST_ORPHAN_BYTES = 16 << 10 };
void orphan_unlist(Buffer *buffer); /* does nothing if it is not listed */

/* Adds the operand to the buffer's readers. This consumes the caller's reference to the buffer. */
void operand_link(Operand *operand, Buffer *buffer);

void node_release(Node *node);

/* The span of its buffer that the operand may read. The node's program must have outputs. */
Span operand_span(const Operand *operand);

/* Replaces the operand's buffer, which must be computed, with a copy of the span that it reads. */
bool operand_read_copy(Operand *operand, Error *error);

/* Creates the deferred buffer for output `index`. The caller gets its only reference. */
Buffer *node_add_output(Node *node, uint32_t index, Error *error);
void node_forget_output(Node *node, uint32_t index);

/* Marks the node's outputs as computed. That frees the node, unless something else refers to it. */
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

/* If an element fails, only a read of the buffer raises the error: see Context.computes_early. */
bool buffer_evaluate_early(Buffer *buffer, Error *error);

#endif
