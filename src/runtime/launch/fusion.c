/* Walks a deferred expression, decides which nodes to fuse, and builds the kernel's steps. */
#include "runtime/launch/fusion.h"

#include "runtime/graph/together.h"

#include <string.h>

enum { MAX_FUSED_STEPS = 200, MAX_FUSED_BUFFERS = 96, SPARE_ARGUMENTS = 4 };

/* Work that costs more than SMALL_COST is not repeated within a launch, and work above LARGE_COST
 * is not repeated by a second launch. Even cheap work is stored by the third launch that needs
 * it. */
enum { SMALL_COST = 16, SMALL_NODES = 4, LARGE_COST = 64, CHEAP_USES = 2 };

_Static_assert((int)MAX_FUSED_STEPS < (int)MAX_STEPS, "a fault must be able to name its step");

int32_t fusion_add_buffer(Fusion *fusion, DType dtype, DeviceMemory *memory) {
  VEC_PUSH(fusion->arena, fusion->kernel.buffers, dtype);
  VEC_PUSH(fusion->arena, fusion->memory, memory);
  return (int32_t)fusion->memory.count - 1;
}

uint32_t fusion_add_word(Fusion *fusion, int64_t word) {
  VEC_PUSH(fusion->arena, fusion->words, word);
  return fusion->words.count - 1;
}

DeviceMemory *fusion_take_scratch(Fusion *fusion, int64_t bytes) {
  fusion->scratch = buffer_new_allocated(fusion->context, DTYPE_U8, bytes, &fusion->error);
  if (!fusion->scratch) fusion_raise(fusion);
  return fusion->scratch->block.memory;
}

void fusion_add_key(Fusion *fusion, uint64_t word) {
  VEC_PUSH(fusion->arena, fusion->key, word);
}

void fusion_add_key_bytes(Fusion *fusion, const void *bytes, size_t size) {
  for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
    uint64_t word;
    memcpy(&word, (const char *)bytes + done, sizeof word);
    fusion_add_key(fusion, word);
  }
}

void fusion_raise(Fusion *fusion) {
  arena_rethrow(fusion->arena, &fusion->error);
}

void fusion_carry(Fusion *fusion, const Buffer *buffer) {
  if (outcome_is_clear(buffer->outcome)) return;
  VEC_EACH (carried, fusion->carried) {
    if (*carried == buffer->outcome) return;
  }
  VEC_PUSH(fusion->arena, fusion->carried, buffer->outcome);
}

void fusion_inherit(Fusion *fusion, const Buffer *buffer) {
  if (!buffer->outcome) return;
  if (!outcome_may_be_fatal(buffer->outcome)) {
    fusion_carry(fusion, buffer);
    return;
  }
  if (!fusion->context->computes_early) outcome_mark_used(buffer->outcome);
  VEC_EACH (cause, fusion->causes) {
    if (*cause == buffer->outcome) return;
  }
  VEC_PUSH(fusion->arena, fusion->causes, buffer->outcome);
}

static bool is_source_of(const Fusion *fusion, const Place *place, const Buffer *buffer) {
  if (place->buffer == NO_BUFFER || !buffer) return place->buffer == NO_BUFFER && !buffer;
  return fusion->memory.items[place->buffer] == buffer->block.memory &&
         fusion->kernel.buffers.items[place->buffer] == buffer->dtype;
}

/* Looks for a leaf or a step's output that already has these elements. */
static bool find_wire(const Fusion *fusion, const Buffer *buffer, const Access *access,
                      Wire *wire) {
  if (buffer && buffer->producer) {
    for (uint32_t step = 0; step < fusion->visits.count; step++) {
      const Visit *visit = &fusion->visits.items[step];
      if (visit->node == buffer->producer && access_equal(&visit->access, access, &fusion->space))
        return *wire = (Wire){(int32_t)step, buffer->output}, true;
    }
    return false;
  }
  for (uint32_t leaf = 0; leaf < fusion->kernel.leaves.count; leaf++) {
    const Place *place = &fusion->places.items[leaf];
    if (is_source_of(fusion, place, buffer) && access_equal(&place->access, access, &fusion->space))
      return *wire = (Wire){FROM_LEAF, leaf}, true;
  }
  return false;
}

uint32_t fusion_add_leaf(Fusion *fusion, DType dtype, DeviceMemory *memory, const Access *access) {
  int32_t buffer = dtype == DTYPE_NONE ? NO_BUFFER : fusion_add_buffer(fusion, dtype, memory);
  VEC_PUSH(fusion->arena, fusion->kernel.leaves, buffer);
  VEC_PUSH(fusion->arena, fusion->places, (Place){buffer, *access});
  return fusion->places.count - 1;
}

/* If `buffer` is NULL, the leaf's value is the access's offset itself. */
static Wire add_leaf(Fusion *fusion, const Buffer *buffer, const Access *access) {
  Wire wire;
  if (find_wire(fusion, buffer, access, &wire)) return wire;
  if (!buffer) return (Wire){FROM_LEAF, fusion_add_leaf(fusion, DTYPE_NONE, NULL, access)};
  fusion_inherit(fusion, buffer);
  return (Wire){FROM_LEAF, fusion_add_leaf(fusion, buffer->dtype, buffer->block.memory, access)};
}

void fusion_add_fallback(Fusion *fusion, uint32_t result, const Buffer *buffer,
                         const Access *access) {
  Fallback fallback = {.result = result, .buffer = NO_BUFFER};
  bool is_found = find_wire(fusion, buffer, access, &fallback.wire);
  if (buffer->producer && (!is_found || node_measure(buffer->producer).can_fail)) {
    fusion->blocker = buffer->producer;
    return;
  }
  if (!is_found) {
    fallback.buffer = fusion_add_buffer(fusion, buffer->dtype, buffer->block.memory);
    fallback.wire = add_leaf(fusion, NULL, access);
  }
  VEC_PUSH(fusion->arena, fusion->kernel.fallbacks, fallback);
}

/* Whether to compute a node on its own, where fusing would repeat its work or miss its errors. */
static bool is_better_stored(Fusion *fusion, Node *node, const Access *access, bool seen_before) {
  if (node->program->failures.count > 0 &&
      !access_covers(access, &fusion->space, shape_size(&node->shape)))
    return true;
  bool repeats = seen_before || access_repeats(access, &fusion->space);
  uint32_t uses = node->uses > fusion->root->uses ? node->uses - fusion->root->uses : 0;
  if (!repeats && uses == 0) return false;
  ExpressionSize measure = node_measure(node);
  /* Work on an anchor's broadcast result is loop-invariant, so the device's compiler hoists it. */
  if (measure.has_anchors && fusion->root->op->absorbs && !seen_before) repeats = false;
  if (repeats && (measure.loops || measure.cost > SMALL_COST)) return true;
  if (seen_before && measure.nodes > SMALL_NODES) return true;
  if (uses > 0 && (measure.loops || measure.cost > LARGE_COST)) return true;
  return uses >= CHEAP_USES && measure.leaves > 0;
}

typedef enum {
  FUSED,
  BLOCKED,    /* fusion->blocker has to be computed first */
  MISALIGNED, /* two accesses do not compose; the blocker is the outermost viewed node */
  FULL,       /* the kernel has grown too large; the blocker is an operand of the root */
} Verdict;

static bool is_full(const Fusion *fusion) {
  const Node *root = fusion->root;
  uint32_t buffers = fusion->memory.count + root->operand_count + root->program->outputs.count;
  return fusion->visits.count > MAX_FUSED_STEPS || buffers > MAX_FUSED_BUFFERS ||
         (buffers + SPARE_ARGUMENTS) * sizeof(void *) > fusion->target->max_argument_bytes;
}

static Verdict add_step(Fusion *fusion, Node *node, const Access *access);

void fusion_add_anchor(Fusion *fusion) {
  uint32_t step = fusion->visits.count - 1;
  Node *node = fusion->visits.items[step].node;
  uint32_t leaf = node->op->add_result_leaf ? node->op->add_result_leaf(fusion, node) : NO_LEAF;
  VEC_PUSH(fusion->arena, fusion->anchors, (Anchor){node, step, leaf});
}

bool fusion_reads_in_place(const Fusion *fusion, const Node *anchor, const Access *access) {
  return (fusion->anchors.count == 0 || fusion->anchors.items[0].node == anchor) &&
         access_is_row_major(access, &fusion->space);
}

/* An anchor is fused only once. If one launch has computed it without storing it, the next stores
 * it. */
static bool can_be_anchor(const Fusion *fusion, const Node *node, const Access *access) {
  const Node *root = fusion->root;
  return context_can_compile(fusion->context) && root->op->absorbs &&
         root->op->absorbs(root, node) && node->uses <= root->uses &&
         (fusion->anchors.count == 0 || fusion->anchors.items[0].node->op == node->op) &&
         shape_equal(&node->shape, &fusion->space) && node->op->can_join &&
         node->op->can_join(fusion, node, access);
}

static Verdict add_anchor(Fusion *fusion, const Buffer *buffer, const Access *access, Wire *wire) {
  Node *node = buffer->producer;
  if (!can_be_anchor(fusion, node, access)) return fusion->blocker = node, BLOCKED;
  uint32_t index = 0;
  while (index < fusion->anchors.count && fusion->anchors.items[index].node != node) index++;
  if (index == fusion->anchors.count) {
    Access everywhere;
    access_row_major(&everywhere, &fusion->space);
    Verdict verdict = add_step(fusion, node, &everywhere);
    if (verdict == BLOCKED) return BLOCKED;
    /* Check again, since fusing the node's operands may have added other anchors. */
    if (verdict != FUSED || is_full(fusion) || !can_be_anchor(fusion, node, access))
      return fusion->blocker = node, BLOCKED;
    index = fusion->anchors.count;
    fusion_add_anchor(fusion);
  }
  Anchor anchor = fusion->anchors.items[index];
  *wire = anchor.leaf == NO_LEAF ? (Wire){(int32_t)anchor.step, buffer->output}
                                 : (Wire){FROM_LEAF, anchor.leaf};
  return FUSED;
}

static Verdict add_deferred(Fusion *fusion, Buffer *buffer, const Access *access, Wire *wire) {
  Node *node = buffer->producer;
  if (!node->op->is_elementwise) return add_anchor(fusion, buffer, access, wire);
  if (find_wire(fusion, buffer, access, wire)) return FUSED;
  bool seen_before = false;
  VEC_EACH (visit, fusion->visits) seen_before |= visit->node == node;
  if (is_better_stored(fusion, node, access, seen_before)) {
    fusion->blocker = node;
    return BLOCKED;
  }
  Verdict verdict = add_step(fusion, node, access);
  if (verdict == FUSED && is_full(fusion)) verdict = FULL;
  if (verdict == FULL) fusion->blocker = node;
  if (verdict == MISALIGNED && (!fusion->blocker || !shape_equal(&node->shape, &fusion->space) ||
                                !access_is_row_major(access, &fusion->space)))
    fusion->blocker = node;
  *wire = (Wire){(int32_t)fusion->visits.count - 1, buffer->output};
  return verdict;
}

/* Adds one input of `node`, and queues its wire. `outer` maps the fusion's index space to the
 * node's, and `inner` maps that to `buffer`. */
static Verdict add_input(Fusion *fusion, const Node *node, const Access *outer, Buffer *buffer,
                         const Access *inner) {
  Access composed;
  if (node != fusion->root) {
    if (!access_compose(&composed, outer, &fusion->space, inner, &node->shape)) return MISALIGNED;
    inner = &composed;
  }
  Wire wire;
  if (buffer && buffer->producer) {
    Verdict verdict = add_deferred(fusion, buffer, inner, &wire);
    if (verdict != FUSED) return verdict;
  } else {
    wire = add_leaf(fusion, buffer, inner);
  }
  VEC_PUSH(fusion->arena, fusion->pending_wires, wire);
  return FUSED;
}

/* If the program only adds up multiples of its indices, the first index is given that sum and the
 * others 0. Unlike separate coordinates, the sum lets axes merge. */
static void access_of_index(Access *access, const Node *node, int axis) {
  uint32_t factor = node->program->first_index_factor;
  unsigned indices = node->facts.indices;
  if (!factor) {
    access_of_coordinate(access, &node->shape, axis);
    return;
  }
  *access = (Access){0};
  for (int each = 0; each < node->shape.ndim && axis == __builtin_ctz(indices); each++) {
    int64_t stride = indices >> each & 1 ? node->params[factor++].i : 0;
    if (node->shape.extent[each] > 1) access->axes[each].stride = stride;
  }
}

static Verdict add_inputs(Fusion *fusion, const Node *node, const Access *access) {
  Verdict verdict = FUSED;
  for (uint32_t i = 0; i < node->program->inputs.count && verdict == FUSED; i++)
    verdict = add_input(fusion, node, access, node->operands[i].buffer, &node->operands[i].access);
  for (int axis = 0; axis < MAX_DIMENSIONS && node->facts.indices && verdict == FUSED; axis++) {
    if (!(node->facts.indices >> axis & 1)) continue;
    Access coordinate;
    access_of_index(&coordinate, node, axis);
    verdict = add_input(fusion, node, access, NULL, &coordinate);
  }
  if (verdict != FUSED) return verdict;
  if (node->facts.indices >> FLAT_INDEX_BIT & 1) {
    Access flat = *access;
    flat.offset += node->check != NULL; /* see IndexCheck */
    VEC_PUSH(fusion->arena, fusion->pending_wires, add_leaf(fusion, NULL, &flat));
  }
  if (node->program->failures.count > 0)
    VEC_PUSH(fusion->arena, fusion->pending_wires, add_leaf(fusion, NULL, access));
  return FUSED;
}

static void add_words_and_captures(Fusion *fusion, const Node *node) {
  const Program *program = node->program;
  for (uint32_t i = 0; i < program->params.count; i++)
    fusion_add_word(fusion, i > 0 && i == program->first_index_factor
                                ? 1
                                : parameter_word(program->params.items[i], node->params[i]));
  for (uint32_t i = 0; i < program->arrays.count; i++) {
    const Operand *operand = &node->operands[program->inputs.count + i];
    int parts = dtypes[operand->buffer->dtype].kind == KIND_COMPLEX ? 2 : 1;
    fusion_add_buffer(fusion, program->arrays.items[i].dtype, operand->buffer->block.memory);
    fusion_add_word(fusion, operand->access.offset * parts);
    fusion_inherit(fusion, operand->buffer);
  }
}

static Verdict add_step(Fusion *fusion, Node *node, const Access *access) {
  Kernel *kernel = &fusion->kernel;
  uint32_t first_pending = fusion->pending_wires.count;
  Verdict verdict = add_inputs(fusion, node, access);
  if (verdict != FUSED) return verdict;
  VEC_PUSH(fusion->arena, kernel->steps,
           (Step){node->program, node->facts, kernel->wires.count, fusion->words.count,
                  kernel->buffers.count});
  VEC_PUSH(fusion->arena, fusion->visits, (Visit){node, *access});
  for (uint32_t i = first_pending; i < fusion->pending_wires.count; i++)
    VEC_PUSH(fusion->arena, kernel->wires, fusion->pending_wires.items[i]);
  fusion->pending_wires.count = first_pending;
  add_words_and_captures(fusion, node);
  return FUSED;
}

/* The launch fills in the status buffer and its slot. */
static void add_status(Fusion *fusion) {
  VEC_EACH (step, fusion->kernel.steps) {
    if (step->program->failures.count == 0) continue;
    fusion->kernel.status_buffer = fusion_add_buffer(fusion, DTYPE_U64, NULL);
    fusion->kernel.status_word = fusion_add_word(fusion, 0);
    return;
  }
}

static void reset(Fusion *fusion, Node *root) {
  Kernel *kernel = &fusion->kernel;
  fusion->context = root->context;
  fusion->target = &root->context->device->target;
  fusion->root = root;
  fusion->space = root->shape;
  fusion->blocker = NULL;
  fusion->block_limit = 0;
  fusion->wants_source = false;
  kernel->buffers.count = kernel->leaves.count = kernel->steps.count = 0;
  kernel->wires.count = kernel->results.count = kernel->fallbacks.count = 0;
  kernel->status_buffer = NO_BUFFER;
  kernel->status_word = 0;
  fusion->memory.count = fusion->words.count = fusion->places.count = fusion->visits.count = 0;
  fusion->causes.count = fusion->carried.count = 0;
  fusion->anchors.count = fusion->key.count = fusion->pending_wires.count = 0;
}

typedef struct {
  Node *root;
  Schedule *schedule;
  void *context;
  uint32_t block_limit; /* the limit on threads in a block that an earlier attempt hit, or 0 */
} Attempt;

/* Lowers the target's max_block_threads, which every schedule obeys, to fit `limit` and the
 * kernel's private memory. */
static void limit_blocks(Fusion *fusion, uint32_t limit) {
  if (!limit && !fusion->target->max_private_bytes) return;
  Target *target = &fusion->smaller_target;
  *target = *fusion->target;
  fusion->target = target;
  size_t bytes = target->max_private_bytes ? kernel_private_bytes(&fusion->kernel) : 0;
  uint32_t threads = 1;
  while (2 * threads <= (limit ? limit : target->max_block_threads) &&
         2 * bytes * threads <= target->max_private_bytes)
    threads *= 2;
  target->max_block_threads = threads;
}

static void attempt_fusion(void *context) {
  const Attempt *attempt = context;
  Runtime *runtime = attempt->root->context->runtime;
  if (!runtime->fusion) runtime->fusion = ARENA_NEW(&runtime->arena, Fusion, 1);
  Fusion *fusion = runtime->fusion;
  fusion->arena = &runtime->arena;
  reset(fusion, attempt->root);
  Access everywhere;
  access_row_major(&everywhere, &fusion->space);
  if (add_step(fusion, attempt->root, &everywhere) != FUSED) return;
  add_status(fusion);
  limit_blocks(fusion, attempt->block_limit);
  attempt->schedule(fusion, attempt->context);
}

static bool run_attempts(Attempt attempt, Error *error) {
  Runtime *runtime = attempt.root->context->runtime;
  for (;;) {
    bool ok = arena_run(&runtime->arena, attempt_fusion, &attempt, error);
    Fusion *fusion = runtime->fusion;
    if (!fusion) return false;
    outcome_release(fusion->outcome);
    fusion->outcome = NULL;
    buffer_release(fusion->scratch);
    buffer_release(fusion->interpreted);
    fusion->scratch = fusion->interpreted = NULL;
    if (fusion->block_limit && fusion->block_limit != attempt.block_limit) {
      attempt.block_limit = fusion->block_limit;
      continue;
    }
    if (!ok || !fusion->blocker) return ok;
    if (!node_evaluate_part(attempt.root, fusion->blocker, error)) return false;
  }
}

bool fusion_run(Node *root, Schedule *schedule, void *context, Error *error) {
  root->references++; /* node_complete could otherwise free it */
  bool ok = shape_size(&root->shape) == 0
                ? (node_complete(root, NULL), true)
                : run_attempts((Attempt){root, schedule, context, 0}, error);
  node_release(root);
  return ok;
}
