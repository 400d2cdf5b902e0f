/* Decides which readers are worth detaching, and how. */
#include "runtime/graph/detach.h"

#include "runtime/graph/measure.h"

/* Detaching a reader is charged as at least READER_BYTES. All of a buffer's readers together may
 * cost 1 / WRITTEN_SHARE of its size before a write, and 1 / ORPHAN_SHARE if it is an orphan. */
enum { READER_BYTES = 1024, WRITTEN_SHARE = 4 };

static int64_t bytes_of(const Buffer *buffer, int64_t count) {
  return count * dtypes[buffer->dtype].size;
}

static int64_t span_size(const Operand *reader) {
  Span span = operand_span(reader);
  return span.end - span.first;
}

/* Whether to detach the reader by copying. That is preferred, since it needs no kernel, and the
 * expression can still be fused. */
static bool is_copied(const Operand *reader) {
  enum { SPARSEST_COPY = 4 };
  int64_t count = span_size(reader);
  return !reader->buffer->producer && (bytes_of(reader->buffer, count) <= READER_BYTES ||
                                       count / SPARSEST_COPY <= node_result_size(reader->node));
}

static int64_t cost_of(const Operand *reader) {
  int64_t count = is_copied(reader) ? span_size(reader) : node_result_size(reader->node);
  int64_t bytes = bytes_of(reader->buffer, count);
  return bytes < READER_BYTES ? READER_BYTES : bytes;
}

static int64_t allowance(const Buffer *buffer, int share) {
  return bytes_of(buffer, buffer->count) / share;
}

bool readers_are_small(const Buffer *buffer) {
  int64_t left = allowance(buffer, WRITTEN_SHARE);
  for (const Operand *reader = buffer->readers; reader && left >= 0; reader = reader->next)
    left -= cost_of(reader);
  return left >= 0;
}

static bool detach(Operand *reader, Error *error) {
  if (is_copied(reader)) return operand_read_copy(reader, error);
  Context *context = reader->buffer->context;
  context->computes_early = true;
  bool ok = node_evaluate(reader->node, error);
  context->computes_early = false;
  return ok;
}

bool detach_readers(Buffer *buffer, Error *error) {
  while (buffer->readers)
    if (!detach(buffer->readers, error)) return false;
  return true;
}

/* A node whose result is smaller than its index space is deferred only so that it can be fused
 * soon. It is not detached, since its operation already bounds the memory that it holds. */
static bool shrinks_its_operand(const Node *node) {
  return node_result_size(node) < shape_size(&node->shape);
}

static bool is_small(const Operand *reader) {
  return !shrinks_its_operand(reader->node) &&
         cost_of(reader) <= allowance(reader->buffer, ORPHAN_SHARE);
}

static bool is_worth_freeing(Buffer *orphan) {
  int64_t left = allowance(orphan, ORPHAN_SHARE);
  for (const Operand *reader = orphan->readers; reader; reader = reader->next)
    if (!is_small(reader) || (left -= cost_of(reader)) < 0) return false;
  return !orphan->producer ||
         node_measure(orphan->producer).bytes > (size_t)allowance(orphan, ORPHAN_SHARE);
}

/* Finds a small reader of the deferred `buffer`, or of a deferred buffer computed from it. Nodes
 * that are marked with `visit` are skipped. */
static Operand *find_small_reader(const Buffer *buffer, uint64_t visit) {
  for (Operand *reader = buffer->readers; reader; reader = reader->next) {
    Node *node = reader->node;
    if (node->visit == visit || shrinks_its_operand(node)) continue;
    if (node_result_size(node) <= buffer->count / ORPHAN_SHARE) return reader;
    node->visit = visit;
    for (uint32_t i = 0; i < node->program->outputs.count; i++) {
      Operand *found = node->outputs[i] ? find_small_reader(node->outputs[i], visit) : NULL;
      if (found) return found;
    }
  }
  return NULL;
}

/* Runs find_small_reader on the deferred buffers that `buffer` depends on, oldest first. */
static Operand *find_oldest_small_reader(Buffer *buffer, uint64_t visit) {
  Node *node = buffer->producer;
  if (!node || buffer->visit == visit) return NULL;
  node->visit = buffer->visit = visit;
  for (uint32_t i = 0; i < node->operand_count; i++) {
    Operand *found = find_oldest_small_reader(node->operands[i].buffer, visit);
    if (found) return found;
  }
  return find_small_reader(buffer, visit);
}

/* A deferred orphan may be the end of a chain that has a small reader at each link. Detached oldest
 * first, those readers share a few kernels. Newest first, each would need a kernel of its own. */
static void free_orphan(Buffer *orphan) {
  Error ignored;
  Runtime *runtime = orphan->context->runtime;
  for (Operand *reader; (reader = find_oldest_small_reader(orphan, ++runtime->visits));)
    if (!detach(reader, &ignored)) return;
  detach_readers(orphan, &ignored);
}

void detach_orphans(Context *context) {
  for (Buffer *orphan; (orphan = context->orphans);) {
    orphan_unlist(orphan);
    if (!is_worth_freeing(orphan)) continue;
    orphan->references++;
    free_orphan(orphan);
    orphan_unlist(orphan);
    buffer_release(orphan);
  }
}
