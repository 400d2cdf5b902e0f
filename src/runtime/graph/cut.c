/* Finds the cut that the fewest buffers are live across. */
#include "runtime/graph/cut.h"

#include "base/hash.h"
#include "runtime/graph/together.h"

#include <stdlib.h>

enum { MOST_NODES = 512, MOST_VALUES = 512 };

/* A cut's signature is a hash of the programs of this many nodes before it. It identifies the same
 * point of a loop's body in different iterations. */
enum { SIGNATURE_NODES = 8 };

/* A deferred buffer, with the serial numbers of its producer and of its last reader. */
typedef struct {
  Buffer *buffer;
  uint64_t created, last_read;
} Lifetime;

typedef struct {
  uint64_t visit;
  Node *nodes[MOST_NODES]; /* the expression's nodes, followed by others connected to them */
  uint32_t own_count, count;
  Lifetime lifetimes[MOST_VALUES];
  uint32_t lifetime_count;
  bool has_sharing; /* some buffer has several readers */
} Graph;

static void add_node(Graph *graph, Node *node) {
  if (!node || node->visit == graph->visit || graph->count == MOST_NODES) return;
  node->visit = graph->visit;
  graph->nodes[graph->count++] = node;
}

static void add_operands(Graph *graph, const Node *node) {
  for (uint32_t i = 0; i < node->operand_count; i++)
    add_node(graph, node->operands[i].buffer->producer);
}

static void add_readers(Graph *graph, Buffer *buffer, int64_t most_elements) {
  Lifetime lifetime = {buffer, buffer->producer->serial, 0};
  for (const Operand *reader = buffer->readers; reader; reader = reader->next) {
    add_node(graph, reader->node);
    graph->has_sharing |= reader->node != buffer->readers->node;
    if (reader->node->serial > lifetime.last_read) lifetime.last_read = reader->node->serial;
  }
  if (buffer->readers && buffer->count <= most_elements && graph->lifetime_count < MOST_VALUES)
    graph->lifetimes[graph->lifetime_count++] = lifetime;
}

static int compare_nodes(const void *a, const void *b) {
  return (*(Node *const *)a)->serial < (*(Node *const *)b)->serial ? -1 : 1;
}

/* Buffers of more than `most_elements` are left deferred, since perhaps only a part is needed. */
static void collect_graph(Graph *graph, Node *root, int64_t most_elements) {
  graph->visit = ++root->context->runtime->visits;
  graph->count = graph->lifetime_count = 0;
  graph->has_sharing = false;
  add_node(graph, root);
  for (uint32_t i = 0; i < graph->count; i++) add_operands(graph, graph->nodes[i]);
  graph->own_count = graph->count;
  qsort((void *)graph->nodes, graph->count, sizeof(Node *), compare_nodes);
  for (uint32_t i = 0; i < graph->count; i++) {
    Node *node = graph->nodes[i];
    add_operands(graph, node);
    for (uint32_t k = 0; k < node->program->outputs.count; k++)
      if (node->outputs[k]) add_readers(graph, node->outputs[k], most_elements);
  }
}

typedef struct {
  Buffer *buffers[MOST_TOGETHER];
  uint32_t count; /* more than MOST_TOGETHER if the cut is unusable */
  uint64_t signature;
} Cut;

/* The cut just after the expression's node `last`. */
static Cut cut_after(const Graph *graph, uint32_t last) {
  const Node *node = graph->nodes[last];
  Cut cut = {0};
  bool shrinks = false;
  for (uint32_t i = 0; i < graph->lifetime_count; i++) {
    const Lifetime *lifetime = &graph->lifetimes[i];
    if (lifetime->created > node->serial || lifetime->last_read <= node->serial) continue;
    if (cut.count < MOST_TOGETHER) cut.buffers[cut.count] = lifetime->buffer;
    cut.count++;
    shrinks |= lifetime->buffer->producer == node;
  }
  if (!shrinks) cut.count = MOST_TOGETHER + 1;
  for (uint32_t back = 0; back < SIGNATURE_NODES && back <= last; back++)
    cut.signature = hash_mix(cut.signature, graph->nodes[last - back]->program->id);
  return cut;
}

/* Prefers the fewest buffers, then the least signature, then the latest cut. If buffers are shared,
 * the newest may yet gain more readers, so the cut stays well before them. */
static Cut choose_cut(const Graph *graph) {
  uint32_t count = graph->own_count;
  uint32_t first = graph->has_sharing ? count / 4 : count / 2;
  uint32_t end = graph->has_sharing ? count * 3 / 4 : count - 1;
  Cut best = {.count = MOST_TOGETHER + 1};
  for (uint32_t last = first; last < end; last++) {
    Cut cut = cut_after(graph, last);
    if (cut.count < best.count || (cut.count == best.count && cut.signature <= best.signature))
      best = cut;
  }
  return best;
}

bool node_cut(Node *node, Node *largest, Error *error) {
  int64_t size = shape_size(&node->shape), operand_size = shape_size(&largest->shape);
  Graph graph;
  collect_graph(&graph, node, size > operand_size ? size : operand_size);
  Cut cut = choose_cut(&graph);
  return cut.count <= MOST_TOGETHER ? buffers_evaluate(cut.buffers, cut.count, error)
                                    : node_evaluate(largest, error);
}
