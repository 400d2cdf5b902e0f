/* Decides whether a node is deferred, and keeps deferred expressions within their limits. */
#include "runtime/graph/defer.h"

#include "runtime/graph/cut.h"
#include "runtime/graph/measure.h"

/* The limits of a deferred expression. They bound its compile time, the depth of every traversal of
 * it, and the memory that it keeps alive. */
enum { MAX_NODES = 96, MAX_LEAVES = 32, MAX_COST = 8000 };
enum { HELD_MEMORY_SHARE = 8, LEAVES_OF_ANY_SIZE = 4 };

static bool is_too_large(const Node *node, ExpressionSize measure) {
  return measure.nodes > MAX_NODES || measure.leaves > MAX_LEAVES || measure.cost > MAX_COST ||
         (measure.leaves > LEAVES_OF_ANY_SIZE &&
          measure.bytes > node->context->device->about.memory / HELD_MEMORY_SHARE);
}

static bool keep_within_limits(Node *node, Error *error) {
  for (Node *largest; (largest = node_estimate(node));) {
    if (!is_too_large(node, node->estimate) || !is_too_large(node, node_measure(node))) break;
    if (!node_cut(node, largest, error)) return false;
  }
  return true;
}

static bool can_defer(const Node *node) {
  for (uint32_t i = 0; i < node->operand_count; i++)
    if (node->operands[i].buffer->pinned) return false;
  return !node->facts.writes_arrays && node->program->outputs.count > 0;
}

bool node_publish(Node *node, Array *const *results, bool now, Error *error) {
  uint32_t count = node->program->outputs.count;
  bool ok = true;
  for (uint32_t i = 0; ok && i < count; i++) {
    if (!results[i]) continue;
    Buffer *buffer = node_add_output(node, i, error);
    ok = buffer && array_adopt(results[i], buffer, node_result_type(node, i).shape, error);
  }
  ok = ok &&
       (now || !can_defer(node) ? node_evaluate(node, error) : keep_within_limits(node, error));
  for (uint32_t i = 0; !ok && i < count; i++)
    if (results[i]) array_release(results[i]);
  node_release(node);
  return ok;
}

bool call_run(Runtime *runtime, const Call *call, Array *const *results, bool now, Error *error) {
  Node *node = node_of_call(runtime, call, error);
  return node && node_publish(node, results, now, error);
}

bool call_defer_if_safe(Runtime *runtime, const Call *call, Array *const *results, Error *error) {
  Node *node = node_of_call(runtime, call, error);
  if (!node) return false;
  ExpressionSize size = node_measure(node);
  return node_publish(node, results, size.can_fail || size.loops, error);
}
