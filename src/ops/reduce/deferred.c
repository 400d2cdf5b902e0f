#include "ops/reduce/deferred.h"

#include "ops/map/map.h"
#include "ops/reduce/fused_rows.h"

#include <stdlib.h>

/* Together they hold no more than this share of the device's memory. */
enum { HELD_MEMORY_SHARE = 4 };

struct WaitingFold {
  Fold fold; /* first, so that the node's pointer leads here */
  Node *node;
  size_t bytes;
  int64_t launches; /* how many there had been when it last was not overdue */
  WaitingFold *next, **link;
};

static size_t most_bytes(const Node *node) {
  return node->context->device->about.memory / HELD_MEMORY_SHARE;
}

bool waiting_folds_accept(Node *node, const Fold *fold) {
  if (!rows_suit(node, fold)) return false;
  Measure measure = node_measure(node);
  return !measure.can_fail && !measure.loops && measure.bytes <= most_bytes(node);
}

/* One that a launch has passed by is unlikely to be fused later. */
static Node *find_overdue(const WaitingFold *newest) {
  size_t count = 0, bytes = 0;
  Node *oldest = NULL;
  for (const WaitingFold *waiting = newest; waiting; waiting = waiting->next) {
    bytes += waiting->bytes;
    if (++count > MAX_ROW_STAGES || bytes > most_bytes(newest->node) ||
        waiting->launches != newest->launches)
      oldest = waiting->node;
  }
  return oldest;
}

/* These launches do not count against the folds that are left. */
static bool compute_overdue(WaitingFold *newest, Error *error) {
  for (Node *node; (node = find_overdue(newest));)
    if (!node_evaluate(node, error)) return false;
  for (WaitingFold *waiting = newest; waiting; waiting = waiting->next)
    waiting->launches = newest->node->context->runtime->launches;
  return true;
}

bool waiting_folds_add(Node *node, const Fold *fold, Array *blank, Error *error) {
  WaitingFold **head = &node->context->waiting_folds, *waiting = malloc(sizeof *waiting);
  if (!waiting) return node_release(node), error_no_memory(error);
  *waiting = (WaitingFold){*fold, node, node->estimate.bytes, node->context->runtime->launches,
                           *head, head};
  if (waiting->next) waiting->next->link = &waiting->next;
  *head = waiting;
  node->fold = &waiting->fold;
  if (compute_overdue(waiting, error)) return node_publish(node, &blank, false, error);
  node_release(node);
  return false;
}

void waiting_folds_remove(Node *node) {
  WaitingFold *waiting = (WaitingFold *)node->fold;
  *waiting->link = waiting->next;
  if (waiting->next) waiting->next->link = waiting->link;
  free(waiting);
}
