#include "ops/reduce/deferred.h"

#include "ops/map/map.h"
#include "ops/reduce/fused_rows.h"

#include <stdlib.h>

/* Together they hold no more than this share of the device's memory. */
enum { HELD_MEMORY_SHARE = 4 };

struct DeferredReduction {
  Reduction reduction; /* first, so that the node's pointer leads here */
  Node *node;
  size_t bytes;
  int64_t launches; /* how many there had been when it last was not overdue */
  DeferredReduction *next, **link;
};

static size_t most_bytes(const Node *node) {
  return node->context->device->about.memory / HELD_MEMORY_SHARE;
}

bool deferred_reductions_accept(Node *node, const Reduction *reduction) {
  if (!rows_suit(node, reduction)) return false;
  ExpressionSize measure = node_measure(node);
  return !measure.can_fail && !measure.loops && measure.bytes <= most_bytes(node);
}

/* One that a launch has passed by is unlikely to be fused later. */
static Node *find_overdue(const DeferredReduction *newest) {
  size_t count = 0, bytes = 0;
  Node *oldest = NULL;
  for (const DeferredReduction *waiting = newest; waiting; waiting = waiting->next) {
    bytes += waiting->bytes;
    if (++count > MAX_ROW_STAGES || bytes > most_bytes(newest->node) ||
        waiting->launches != newest->launches)
      oldest = waiting->node;
  }
  return oldest;
}

/* These launches do not count against the reductions that are left. */
static bool compute_overdue(DeferredReduction *newest, Error *error) {
  for (Node *node; (node = find_overdue(newest));)
    if (!node_evaluate(node, error)) return false;
  for (DeferredReduction *waiting = newest; waiting; waiting = waiting->next)
    waiting->launches = newest->node->context->runtime->launches;
  return true;
}

bool deferred_reductions_add(Node *node, const Reduction *reduction, Array *blank, Error *error) {
  DeferredReduction **head = &node->context->deferred_reductions,
                    *waiting = malloc(sizeof *waiting);
  if (!waiting) return node_release(node), error_no_memory(error);
  *waiting = (DeferredReduction){
      *reduction, node, node->estimate.bytes, node->context->runtime->launches, *head, head};
  if (waiting->next) waiting->next->link = &waiting->next;
  *head = waiting;
  node->reduction = &waiting->reduction;
  if (compute_overdue(waiting, error)) return node_publish(node, &blank, false, error);
  node_release(node);
  return false;
}

void deferred_reductions_remove(Node *node) {
  DeferredReduction *waiting = (DeferredReduction *)node->reduction;
  *waiting->link = waiting->next;
  if (waiting->next) waiting->next->link = waiting->link;
  free(waiting);
}
