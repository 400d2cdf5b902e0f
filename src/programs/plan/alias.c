/* Alias analysis: which arrays an address may point into, and which elements two uses may share. */
#include "programs/plan/plan.h"

#include <string.h>

static bool flow_into(Pointer *to, const Pointer *from, IrRef root) {
  if (!from->root) return false;
  bool changed = !to->root || (from->is_offset && !to->is_offset);
  to->root = root;
  to->is_offset |= from->is_offset;
  return sites_join(&to->sites, &from->sites) || changed;
}

static bool propagate(ArrayGraph *graph, const IrBlock *block) {
  Pointer *pointers = graph->pointers;
  bool changed = false;
  VEC_EACH (ref, block->code) {
    const IrValue *value = ir_at(graph->ir, *ref);
    for (int i = 0; i < ir_ops[value->op].arity; i++) {
      const Pointer *from = &pointers[value->args[i]];
      changed |= flow_into(&pointers[*ref], from, value->op == IR_SELECT ? *ref : from->root);
      pointers[*ref].is_offset |= from->root && value->op != IR_SELECT;
    }
  }
  for (uint32_t i = 0; block->exit.kind == EXIT_JUMP && i < block->exit.args.count; i++) {
    IrRef phi = graph->ir->blocks.items[block->exit.targets[0]].params.items[i];
    changed |= flow_into(&pointers[phi], &pointers[block->exit.args.items[i]], phi);
  }
  return changed;
}

static void start_at(ArrayGraph *graph, IrRef ref, uint32_t site) {
  graph->pointers[ref].root = ref;
  sites_add(&graph->pointers[ref].sites, site);
}

bool find_pointers(ArrayGraph *graph) {
  const IrFunction *ir = graph->ir;
  graph->pointers = ARENA_NEW(graph->arena, Pointer, ir->values.count);
  graph->allocations.count = 0;
  for (IrRef ref = 1; ref < ir->values.count; ref++) {
    if (ir_at(ir, ref)->op != IR_INPUT) continue;
    const GraphInput *input = &graph->inputs.items[ir_at(ir, ref)->imm.i];
    start_at(graph, ref, (uint32_t)ir_at(ir, ref)->imm.i);
    VEC_EACH (other, graph->inputs)
      graph->pointers[ref].is_offset |= other != input && other->alias == input->alias;
  }
  VEC_EACH (each, graph->order) {
    Statement *statement = *each;
    if (statement->kind != STATEMENT_ALLOCATE) continue;
    statement->site = graph->inputs.count + graph->allocations.count;
    if (statement->site == MAX_SITES) return false;
    VEC_PUSH(graph->arena, graph->allocations, statement);
    start_at(graph, statement->value, statement->site);
  }
  for (bool changed = true; changed;) {
    changed = false;
    VEC_EACH (block, ir->blocks) changed |= propagate(graph, block);
  }
  return true;
}

static Sites storages_of(const ArrayGraph *graph, IrRef address) {
  Sites sites = graph->pointers[address].sites;
  for (uint32_t i = 0; i < graph->inputs.count; i++)
    if (sites_have(&sites, i)) sites_add(&sites, graph->inputs.items[i].alias);
  return sites;
}

enum { MAX_PAIRS = 64 };

/* The pairs that are assumed to be distinct while that is proved by induction over a loop. */
typedef struct {
  IrRef pairs[MAX_PAIRS][2];
  int count;
} Proof;

static bool find_phi(const IrBlock *block, IrRef phi, uint32_t *index) {
  for (*index = 0; *index < block->params.count; ++*index)
    if (block->params.items[*index] == phi) return true;
  return false;
}

/* Values are numbered in the order of the blocks, so the later of two is the one to take apart. */
static bool are_distinct(const ArrayGraph *graph, Proof *proof, IrRef a, IrRef b) {
  const IrFunction *ir = graph->ir;
  Sites of_a = storages_of(graph, a), of_b = storages_of(graph, b);
  if (!sites_meet(&of_a, &of_b)) return true;
  a = graph->pointers[a].root, b = graph->pointers[b].root;
  IrRef later = a > b ? a : b, earlier = a > b ? b : a;
  if (ir_at(ir, later)->op == IR_INPUT) later = earlier, earlier = a > b ? a : b;
  const IrValue *value = ir_at(ir, later), *other = ir_at(ir, earlier);
  if (a == b || value->op == IR_INPUT) return false;
  if (value->op == IR_STATEMENT) return true;
  for (int i = 0; i < proof->count; i++)
    if (proof->pairs[i][0] == later && proof->pairs[i][1] == earlier) return true;
  if (proof->count == MAX_PAIRS) return false;
  proof->pairs[proof->count][0] = later;
  proof->pairs[proof->count++][1] = earlier;
  if (value->op == IR_SELECT) {
    bool is_paired = other->op == IR_SELECT && other->args[0] == value->args[0];
    return are_distinct(graph, proof, value->args[1], is_paired ? other->args[1] : earlier) &&
           are_distinct(graph, proof, value->args[2], is_paired ? other->args[2] : earlier);
  }
  uint32_t block = 0, own, partner;
  while (!find_phi(&ir->blocks.items[block], later, &own)) block++;
  bool is_paired = find_phi(&ir->blocks.items[block], earlier, &partner);
  VEC_EACH (from, graph->flow.nodes[block].predecessors) {
    const IrRef *args = ir->blocks.items[*from].exit.args.items;
    if (!are_distinct(graph, proof, args[own], is_paired ? args[partner] : earlier)) return false;
  }
  return true;
}

bool may_alias(const ArrayGraph *graph, IrRef a, IrRef b) {
  return !are_distinct(graph, &(Proof){0}, a, b);
}

static Array layout_of(Region region) {
  Array layout = {.shape = region.space->bounds};
  memcpy(layout.strides, region.use->strides, sizeof layout.strides);
  return layout;
}

/* In elements. The modulus is 1 if nothing is known. */
static Difference distance(const ArrayGraph *graph, const Use *a, const Use *b) {
  Difference bytes = ir_difference(graph->ir, a->address, b->address);
  int64_t size = use_element_size(a), offset = 0;
  if (a->dtype != b->dtype ||
      __builtin_add_overflow(bytes.offset, a->offset - b->offset, &offset) || offset % size ||
      bytes.modulus % size || offset / size != (int32_t)(offset / size))
    return (Difference){0, 1};
  return (Difference){offset / size, bytes.modulus / size};
}

bool may_overlap(const ArrayGraph *graph, Region a, Region b) {
  Difference apart = distance(graph, a.use, b.use);
  Array of_a = layout_of(a), of_b = layout_of(b);
  if (apart.modulus == 1 || apart.modulus > INT32_MAX || of_a.shape.ndim == MAX_DIMENSIONS)
    return true;
  of_a.offset = apart.offset;
  if (apart.modulus > 0) {
    /* One more axis takes `a` to every place from which it could reach `b`. */
    Span from = array_span(&of_a), to = array_span(&of_b);
    int64_t least = (to.first - from.end) / apart.modulus - 1;
    of_a.offset += least * apart.modulus;
    of_a.strides[of_a.shape.ndim] = apart.modulus;
    of_a.shape.extent[of_a.shape.ndim++] = (to.end - from.first) / apart.modulus + 2 - least;
  }
  return array_shares_elements(&of_a, &of_b);
}

static Statement walk_of(Region region, Use *use) {
  *use = *region.use;
  Statement walk = {.space = *region.space, .reads = {use, 1, 1}};
  merge_axes(&walk);
  return walk;
}

bool have_same_walk(Region a, Region b) {
  Use of_a, of_b;
  Space left = walk_of(a, &of_a).space, right = walk_of(b, &of_b).space;
  size_t ndim = left.bounds.ndim;
  return a.use->dtype == b.use->dtype && !use_has_shifts(a.use) && !use_has_shifts(b.use) &&
         shape_equal(&left.bounds, &right.bounds) &&
         !memcmp(left.extents, right.extents, ndim * sizeof(IrRef)) &&
         !memcmp(of_a.strides, of_b.strides, ndim * sizeof(int64_t));
}

/* Two rows of a matrix are in lockstep, whether or not they are the same row. */
bool are_in_lockstep(const ArrayGraph *graph, Region a, Region b) {
  if (!have_same_walk(a, b)) return false;
  Difference apart = distance(graph, a.use, b.use);
  Array layout = layout_of(a);
  Span span = array_span(&layout);
  return apart.modulus == 0
             ? apart.offset == 0
             : apart.offset % apart.modulus == 0 && span.end - span.first <= apart.modulus;
}
