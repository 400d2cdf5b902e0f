/* Computes a group of buffers as the outputs of one identity node. */
#include "runtime/graph/together.h"

#include "runtime/graph/measure.h"
#include "runtime/graph/node.h"
#include "runtime/programs.h"

enum { DTYPE_BITS = 4 };

_Static_assert(DTYPE_COUNT < 1 << DTYPE_BITS && MOST_TOGETHER * DTYPE_BITS <= 64, "a key's size");

typedef struct {
  Buffer *items[MOST_TOGETHER];
  uint32_t count;
} Group;

/* Builds a program that returns its inputs. The key holds each input's dtype plus 1, in DTYPE_BITS
 * bits, starting from the low end. */
static void build_identity(Program *program, void *key) {
  IrRef values[2 * MOST_TOGETHER];
  uint32_t count = 0;
  for (uint64_t rest = *(uint64_t *)key; rest; rest >>= DTYPE_BITS) {
    DType dtype = (DType)(rest % (1 << DTYPE_BITS) - 1);
    values[count++] = program_add_input(program, dtype);
    if (dtypes[dtype].kind == KIND_COMPLEX)
      values[count++] =
          ir_leaf(&program->ir, IR_INPUT_IMAG, ir_type_of(dtype), program->inputs.count - 1);
    VEC_PUSH(&program->arena, program->outputs, dtype);
  }
  ir_return(&program->ir, values, count);
}

static Node *identity_of(const Group *group, Error *error) {
  const Node *first = group->items[0]->producer;
  Storage cells[MOST_TOGETHER];
  Array arrays[MOST_TOGETHER], *inputs[MOST_TOGETHER];
  uint64_t key = 0;
  uint32_t uses = 0;
  for (uint32_t i = 0; i < group->count; i++) {
    Buffer *buffer = group->items[i];
    cells[i] = (Storage){.buffer = buffer};
    arrays[i] = (Array){.dtype = buffer->dtype, .shape = first->shape, .storage = &cells[i]};
    shape_row_major_strides(&first->shape, arrays[i].strides);
    inputs[i] = &arrays[i];
    key |= (uint64_t)(buffer->dtype + 1) << i * DTYPE_BITS;
    if (buffer->producer->uses > uses) uses = buffer->producer->uses;
  }
  Call call = {.op = first->op,
               .program =
                   programs_find(first->context->runtime, build_identity, &key, sizeof key, error),
               .inputs = inputs};
  Node *node = call.program ? node_new(first->context, &call, &first->shape, error) : NULL;
  if (node) node->uses = uses; /* so that fusion does not store them one by one */
  return node;
}

static void take_result(Buffer *buffer, Buffer *result) {
  PoolBlock unused = buffer->block;
  buffer->block = result->block;
  result->block = unused;
  buffer->outcome = outcome_retain(result->outcome);
  Node *producer = buffer->producer;
  buffer->producer = NULL;
  node_forget_output(producer, buffer->output);
}

/* A launch has one outcome for all its results. So if it fails, the results are discarded and the
 * buffers stay deferred. Each is then computed alone, and gets its own outcome. */
static bool try_in_one_launch(const Group *group, Error *error) {
  Node *node = identity_of(group, error);
  if (!node) return false;
  Context *context = node->context;
  Buffer *results[MOST_TOGETHER] = {0};
  bool ok = true, was_early = context->computes_early;
  for (uint32_t i = 0; ok && i < group->count; i++)
    ok = (results[i] = node_add_output(node, i, error)) != NULL;
  context->computes_early = true;
  ok = ok && node_evaluate(node, error);
  context->computes_early = was_early;
  Outcome *outcome = ok && results[0] ? results[0]->outcome : NULL;
  if (outcome_may_be_fatal(outcome)) ok = outcome_wait(outcome, error);
  for (uint32_t i = 0; ok && !outcome_is_fatal(outcome) && i < group->count; i++)
    if (group->items[i]->producer && results[i]) take_result(group->items[i], results[i]);
  for (uint32_t i = 0; i < group->count; i++) buffer_release(results[i]);
  node_release(node);
  return ok;
}

static bool can_join(const Buffer *buffer, const Node *leader) {
  const Node *node = buffer->producer;
  return node && node->op->is_elementwise && leader->op->is_elementwise &&
         shape_equal(&node->shape, &leader->shape);
}

static bool evaluate_like_first(Buffer *const *buffers, uint32_t count, Error *error) {
  const Node *leader = buffers[0]->producer;
  Group group = {0};
  bool has_others = false;
  for (uint32_t i = 0; i < count; i++) {
    if (!can_join(buffers[i], leader)) continue;
    group.items[group.count++] = buffers[i];
    has_others |= buffers[i]->producer != leader;
  }
  if (has_others && !try_in_one_launch(&group, error)) return false;
  for (uint32_t i = 0; i < group.count; i++)
    if (!buffer_evaluate(group.items[i], error)) return false;
  return buffer_evaluate(buffers[0], error);
}

bool buffers_evaluate(Buffer *const *buffers, uint32_t count, Error *error) {
  bool ok = true;
  for (uint32_t i = 0; i < count; i++) buffers[i]->references++;
  for (uint32_t i = 0; ok && i < count; i++)
    if (buffers[i]->producer) ok = evaluate_like_first(buffers + i, count - i, error);
  for (uint32_t i = 0; i < count; i++) buffer_release(buffers[i]);
  return ok;
}

/* Collects, from left to right, the outermost deferred buffers whose producers have been fused into
 * more than `uses` launches. */
static void find_used(Node *node, uint32_t uses, uint64_t visit, Group *found) {
  node->visit = visit;
  for (uint32_t i = 0; i < node->operand_count; i++) {
    Buffer *buffer = node->operands[i].buffer;
    Node *child = buffer->producer;
    if (!child || buffer->visit == visit) continue;
    buffer->visit = visit;
    if (child->uses <= uses && child->visit != visit) find_used(child, uses, visit, found);
    if (child->uses > uses && found->count < MOST_TOGETHER) found->items[found->count++] = buffer;
  }
}

/* Whether the expression has a node that the traversal `other` has marked. */
static bool shares_node(Node *node, uint64_t other, uint64_t visit) {
  if (node->visit == other || node->visit == visit) return node->visit == other;
  node->visit = visit;
  for (uint32_t i = 0; i < node->operand_count; i++) {
    Node *child = node->operands[i].buffer->producer;
    if (child && shares_node(child, other, visit)) return true;
  }
  return false;
}

bool node_evaluate_part(Node *root, Node *part, Error *error) {
  if (part->uses <= root->uses) return node_evaluate(part, error);
  Runtime *runtime = root->context->runtime;
  Group used = {0}, related = {0};
  find_used(root, root->uses, ++runtime->visits, &used);
  node_measure(part);
  uint64_t in_part = part->visit;
  bool has_part = false;
  for (uint32_t i = 0; i < used.count; i++) {
    Buffer *buffer = used.items[i];
    if (!can_join(buffer, part) || !shares_node(buffer->producer, in_part, ++runtime->visits))
      continue;
    related.items[related.count++] = buffer;
    has_part |= buffer->producer == part;
  }
  return has_part ? buffers_evaluate(related.items, related.count, error)
                  : node_evaluate(part, error);
}
