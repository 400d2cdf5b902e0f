#include "runtime/graph/node.h"

#include "ops/map/map.h"
#include "ops/reduce/deferred.h"
#include "runtime/graph/cut.h"
#include "runtime/graph/detach.h"
#include "runtime/launch/outcome.h"
#include "runtime/launch/polling.h"

#include <stdlib.h>
#include <string.h>

/* The limits of a deferred expression. They bound the time to compile it, the depth of every walk
 * through it, and the memory that it keeps from being freed. */
enum { MAX_NODES = 96, MAX_LEAVES = 32, MAX_COST = 8000 };
enum { HELD_MEMORY_SHARE = 8, LEAVES_OF_ANY_SIZE = 4 };

static bool join_device(Device **device, const Array *array, Error *error) {
  if (!*device) *device = array->device;
  return array_check_on(array, *device, error);
}

static bool join_shape(const Call *call, Shape *space, const Shape *shape, Error *error) {
  if (shape_equal(space, shape)) return true;
  if (call->shape)
    return shape_broadcasts_to(shape, space) ||
           error_set(error, "shape %s does not broadcast to %s", shape_text(shape).text,
                     shape_text(space).text);
  if (!shape_broadcast(space, shape))
    return error_set(error, "shapes %s and %s do not broadcast", shape_text(space).text,
                     shape_text(shape).text);
  return shape_fits(space) || error_set(error, "shape %s is too large", shape_text(space).text);
}

bool call_resolve(Runtime *runtime, const Call *call, Context **context, Shape *space,
                  Error *error) {
  const Program *program = call->program;
  Device *device = NULL;
  if (call->shape || program->inputs.count > 0)
    *space = call->shape ? *call->shape : call->inputs[0]->shape;
  else
    *space = (Shape){0};
  for (uint32_t i = 0; i < program->inputs.count; i++)
    if (!join_device(&device, call->inputs[i], error) ||
        !join_shape(call, space, &call->inputs[i]->shape, error))
      return false;
  for (uint32_t i = 0; i < program->arrays.count; i++)
    if (!join_device(&device, call->arrays[i], error)) return false;
  if (!device) device = call->device;
  *context = device ? runtime_context_of(runtime, device) : runtime_default_context(runtime, error);
  return *context != NULL;
}

static void link_operand(Operand *operand, Buffer *buffer) {
  operand->buffer = buffer;
  operand->link = &buffer->readers;
  operand->next = buffer->readers;
  if (operand->next) operand->next->link = &operand->next;
  buffer->readers = operand;
}

static void unlink_operand(Operand *operand) {
  *operand->link = operand->next;
  if (operand->next) operand->next->link = operand->link;
  if (operand->buffer->is_orphan && operand->buffer->readers) orphan_lose_reader(operand);
  buffer_release(operand->buffer);
}

static void add_operand(Node *node, const Array *array, bool is_captured) {
  Operand *operand = &node->operands[node->operand_count++];
  operand->node = node;
  if (is_captured)
    operand->capture.offset = array->offset;
  else
    access_of_array(&operand->access, array, &node->shape);
  if (is_captured && node->program->outputs.count > 0) operand->capture.span = array_span(array);
  array_buffer(array)->references++;
  link_operand(operand, array_buffer(array));
}

Node *node_new(Context *context, const Call *call, const Shape *space, Error *error) {
  Program *program = call->program;
  for (uint32_t i = 0; i < program->arrays.count; i++)
    if (!buffer_evaluate(array_buffer(call->arrays[i]), error)) return NULL;
  ProgramFacts facts = runtime_facts(context->runtime, program);
  if (facts.loops && !(program = polling_choose(context, call, space, error))) return NULL;
  size_t operands = (size_t)program->inputs.count + program->arrays.count;
  Node *node =
      malloc(sizeof *node + operands * sizeof(Operand) + program->params.count * sizeof(Scalar) +
             program->outputs.count * sizeof(Buffer *) + (call->check ? sizeof(IndexCheck) : 0));
  if (!node) return error_no_memory(error), NULL;
  *node = (Node){.references = 1,
                 .context = context,
                 .program = program_retain(program),
                 .facts = facts,
                 .shape = *space,
                 .serial = ++context->runtime->visits,
                 .params = (Scalar *)(node->operands + operands)};
  node->outputs = (Buffer **)(node->params + program->params.count);
  if (call->check) {
    node->check =
        memcpy((void *)(node->outputs + program->outputs.count), call->check, sizeof(IndexCheck));
    node->facts.writes_arrays = false; /* it writes only its evidence */
  }
  for (uint32_t i = 0; i < call->program->params.count; i++) node->params[i] = call->params[i];
  if (program != call->program)
    polling_set_params(context, node->params + call->program->params.count);
  for (uint32_t i = 0; i < program->outputs.count; i++) node->outputs[i] = NULL;
  for (uint32_t i = 0; i < program->inputs.count; i++) add_operand(node, call->inputs[i], false);
  for (uint32_t i = 0; i < program->arrays.count; i++) add_operand(node, call->arrays[i], true);
  return node;
}

Node *node_of_call(Runtime *runtime, const Call *call, Error *error) {
  Context *context;
  Shape space;
  if (!call_resolve(runtime, call, &context, &space, error)) return NULL;
  return node_new(context, call, &space, error);
}

void node_release(Node *node) {
  if (--node->references > 0) return;
  if (node->reduction) deferred_reductions_remove(node);
  for (uint32_t i = 0; i < node->operand_count; i++) unlink_operand(&node->operands[i]);
  program_release(node->program);
  free(node);
}

static bool is_capture(const Operand *operand) {
  return operand >= operand->node->operands + operand->node->program->inputs.count;
}

Span operand_span(const Operand *operand) {
  return is_capture(operand) ? operand->capture.span
                             : access_span(&operand->access, &operand->node->shape);
}

bool operand_read_copy(Operand *operand, Error *error) {
  Span span = operand_span(operand);
  Buffer *copy = buffer_clone(operand->buffer, span, error);
  if (!copy) return false;
  unlink_operand(operand);
  link_operand(operand, copy);
  operand->access.offset -= span.first;
  if (is_capture(operand)) operand->capture.span = (Span){0, copy->count};
  return true;
}

static const Shape *result_shape(const Node *node) {
  return node->reduction ? &node->reduction->shape : &node->shape;
}

Buffer *node_add_output(Node *node, uint32_t index, Error *error) {
  DType dtype = node->reduction ? node->reduction->result : node->program->outputs.items[index];
  Buffer *buffer = buffer_new(node->context, dtype, shape_size(result_shape(node)), error);
  if (!buffer) return NULL;
  buffer->producer = node;
  buffer->output = index;
  node->references++;
  return node->outputs[index] = buffer;
}

void node_forget_output(Node *node, uint32_t index) {
  node->outputs[index] = NULL;
  node_release(node);
}

void node_complete(Node *node, Outcome *outcome) {
  node->references++;
  for (uint32_t i = 0; i < node->program->outputs.count; i++) {
    Buffer *buffer = node->outputs[i];
    if (!buffer) continue;
    buffer->producer = NULL;
    buffer->outcome = outcome_retain(outcome);
    node->outputs[i] = NULL;
    node->references--;
  }
  node_release(node);
}

static ExpressionSize own_measure(const Node *node) {
  return (ExpressionSize){.nodes = 1,
                          .cost = node->facts.cost,
                          .loops = node->facts.loops,
                          .can_fail = node->program->failures.count > 0,
                          .has_reductions = node->reduction != NULL};
}

static void add_measure(ExpressionSize *sum, ExpressionSize part) {
  sum->nodes += part.nodes;
  sum->leaves += part.leaves;
  sum->cost += part.cost;
  sum->bytes += part.bytes;
  sum->loops |= part.loops;
  sum->can_fail |= part.can_fail;
  sum->has_reductions |= part.has_reductions;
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

static bool is_too_large(const Node *node, ExpressionSize measure) {
  return measure.nodes > MAX_NODES || measure.leaves > MAX_LEAVES || measure.cost > MAX_COST ||
         (measure.leaves > LEAVES_OF_ANY_SIZE &&
          measure.bytes > node->context->device->about.memory / HELD_MEMORY_SHARE);
}

/* Updates the node's estimate, and returns its largest deferred operand, if it has one. */
static Node *estimate(Node *node) {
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

static bool keep_within_limits(Node *node, Error *error) {
  for (Node *largest; (largest = estimate(node));) {
    if (!is_too_large(node, node->estimate) || !is_too_large(node, node_measure(node))) break;
    if (!node_cut(node, largest, error)) return false;
  }
  return true;
}

static bool can_wait(const Node *node) {
  for (uint32_t i = 0; i < node->operand_count; i++)
    if (node->operands[i].buffer->pinned) return false;
  return !node->facts.writes_arrays && node->program->outputs.count > 0;
}

bool node_attach(Node *node, Array *const *results, Error *error) {
  for (uint32_t i = 0; i < node->program->outputs.count; i++) {
    Buffer *buffer = node_add_output(node, i, error);
    if (!buffer || !array_adopt(results[i], buffer, result_shape(node), error)) return false;
  }
  return true;
}

bool node_hand_over(Node *node, Array *const *results, bool ok) {
  for (uint32_t i = 0; i < node->program->outputs.count && !ok; i++) array_release(results[i]);
  node_release(node);
  return ok;
}

bool node_publish(Node *node, Array *const *results, bool now, Error *error) {
  bool ok = node_attach(node, results, error) &&
            (now || !can_wait(node) ? node_evaluate(node, error) : keep_within_limits(node, error));
  return node_hand_over(node, results, ok);
}

bool call_run(Runtime *runtime, const Call *call, Array *const *results, bool now, Error *error) {
  Node *node = node_of_call(runtime, call, error);
  return node && node_publish(node, results, now, error);
}
