/* Adds up the sizes of an expression's nodes and leaves. */
#include "runtime/graph/measure.h"

static ExpressionSize own_measure(const Node *node) {
  return (ExpressionSize){.nodes = 1,
                          .cost = node->facts.cost,
                          .loops = node->facts.loops,
                          .can_fail = node->program->failures.count > 0,
                          .has_anchors = !node->op->is_elementwise};
}

static void add_measure(ExpressionSize *sum, ExpressionSize part) {
  sum->nodes += part.nodes;
  sum->leaves += part.leaves;
  sum->cost += part.cost;
  sum->bytes += part.bytes;
  sum->loops |= part.loops;
  sum->can_fail |= part.can_fail;
  sum->has_anchors |= part.has_anchors;
  sum->input_may_have_failed |= part.input_may_have_failed;
}

static ExpressionSize leaf_measure(const Buffer *buffer) {
  return (ExpressionSize){.leaves = 1,
                          .input_may_have_failed =
                              buffer->outcome && outcome_may_be_fatal(buffer->outcome),
                          .bytes = buffer->block.size};
}

static void measure_once(Node *node, uint64_t visit, ExpressionSize *sum) {
  node->visit = visit;
  add_measure(sum, own_measure(node));
  for (uint32_t i = 0; i < node->operand_count; i++) {
    Buffer *buffer = node->operands[i].buffer;
    if (!buffer->producer && buffer->visit != visit) add_measure(sum, leaf_measure(buffer));
    buffer->visit = visit;
    if (buffer->producer && buffer->producer->visit != visit)
      measure_once(buffer->producer, visit, sum);
  }
}

ExpressionSize node_measure(Node *node) {
  ExpressionSize sum = {0};
  measure_once(node, ++node->context->runtime->visits, &sum);
  return node->estimate = sum;
}

Node *node_estimate(Node *node) {
  Node *largest = NULL;
  node->estimate = own_measure(node);
  for (uint32_t i = 0; i < node->operand_count; i++) {
    const Buffer *buffer = node->operands[i].buffer;
    Node *child = buffer->producer;
    add_measure(&node->estimate, child ? child->estimate : leaf_measure(buffer));
    if (child && (!largest || child->estimate.nodes > largest->estimate.nodes)) largest = child;
  }
  return largest;
}
