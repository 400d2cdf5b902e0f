/* Keeps each context's list of deferred reductions within its limits. */
#include "ops/reduce/deferred.h"

#include "ops/reduce/job.h"
#include "ops/reduce/print_fused_rows.h"
#include "runtime/graph/defer.h"

#include <stdlib.h>

/* Deferred reductions together keep at most 1 / HELD_MEMORY_SHARE of the device's memory alive. */
enum { HELD_MEMORY_SHARE = 4 };

static size_t most_bytes(const Node *node) {
  return node->context->device->about.memory / HELD_MEMORY_SHARE;
}

bool deferred_reduction_suits(Node *node) {
  ExpressionSize size = node_measure(node);
  return !size.can_fail && !size.loops && size.bytes <= most_bytes(node);
}

/* Returns the oldest reduction that exceeds the limits, or that has stayed deferred across a launch
 * and so is unlikely to be fused. */
static Node *find_overdue(const Reduction *newest) {
  size_t count = 0, bytes = 0;
  Node *oldest = NULL;
  for (const Reduction *each = newest; each; each = each->deferred.next) {
    bytes += each->deferred.bytes;
    if (++count > MAX_ROW_STAGES || bytes > most_bytes(newest->deferred.node) ||
        each->deferred.launches != newest->deferred.launches)
      oldest = each->deferred.node;
  }
  return oldest;
}

/* The launches made here do not make the remaining reductions overdue. */
static bool compute_overdue(Reduction *newest, Error *error) {
  for (Node *node; (node = find_overdue(newest));)
    if (!node_evaluate(node, error)) return false;
  for (Reduction *each = newest; each; each = each->deferred.next)
    each->deferred.launches = newest->deferred.node->context->runtime->launches;
  return true;
}

/* The context's op_memory holds the head of the list, which has the newest reduction first. */
bool deferred_reduction_publish(Node *node, Array *blank, Error *error) {
  void **memory = &node->context->op_memory[OP_REDUCE];
  if (!*memory && !(*memory = calloc(1, sizeof(Reduction *))))
    return node_release(node), error_no_memory(error);
  Reduction **head = *memory, *reduction = node->settings;
  reduction->deferred.node = node;
  reduction->deferred.bytes = node->estimate.bytes;
  reduction->deferred.launches = node->context->runtime->launches;
  reduction->deferred.link = head;
  reduction->deferred.next = *head;
  if (*head) (*head)->deferred.link = &reduction->deferred.next;
  *head = reduction;
  if (compute_overdue(reduction, error)) return node_publish(node, &blank, false, error);
  node_release(node);
  return false;
}

void deferred_reduction_release(Node *node) {
  Reduction *reduction = node->settings;
  if (!reduction->deferred.link) return;
  *reduction->deferred.link = reduction->deferred.next;
  if (reduction->deferred.next) reduction->deferred.next->deferred.link = reduction->deferred.link;
  reduction->deferred.link = NULL;
}
