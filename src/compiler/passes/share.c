/* Global value numbering. It visits the blocks in order, folds each value again with its updated
 * arguments, and replaces it with an equal value that dominates it. */
#include "compiler/passes/passes.h"

#include "base/hash.h"

typedef struct {
  IrFunction *ir;
  Graph graph;
  uint32_t known;      /* how many values there were at the start */
  IrRef *replacements; /* for each of those values, or 0 */
  /* 1 plus each value's block, once the value has been visited */
  uint32_t *homes;
  IrRef *seen;
  uint32_t seen_capacity;
  bool writes_arrays, changed;
} Sharer;

static IrRef resolve(const Sharer *s, IrRef ref) {
  while (ref < s->known && s->replacements[ref]) ref = s->replacements[ref];
  return ref;
}

static void replace(Sharer *s, IrRef ref, IrRef by) {
  s->replacements[ref] = by;
  s->changed = true;
}

static bool is_available(const Sharer *s, IrRef ref, uint32_t block) {
  const IrValue *value = ir_at(s->ir, ref);
  if (value->uniform || ir_ops[value->op].class == CLASS_LEAF) return true;
  return ref < s->known && s->homes[ref] && graph_dominates(&s->graph, s->homes[ref] - 1, block);
}

/* Returns the only value that the block's parameter can take, or 0 if there are several. */
static IrRef only_argument(const Sharer *s, uint32_t block, uint32_t index) {
  IrRef phi = s->ir->blocks.items[block].params.items[index], only = 0;
  bool has_gap = false;
  VEC_EACH (from, s->graph.nodes[block].predecessors) {
    IrRef arg = resolve(s, s->ir->blocks.items[*from].exit.args.items[index]);
    has_gap |= !arg;
    if (!arg || arg == phi || arg == only) continue;
    if (only) return 0;
    only = arg;
  }
  if (!only) return ir_const(s->ir, ir_at(s->ir, phi)->type, (Scalar){0});
  return !has_gap || is_available(s, only, block) ? only : 0;
}

/* Orders the arguments of a commutative operation, so that a * b matches b * a. */
static IrValue in_order(const IrFunction *ir, IrRef ref) {
  IrValue value = *ir_at(ir, ref);
  if (ir_commutes(value.op) && value.args[0] > value.args[1]) {
    value.args[0] = value.args[1];
    value.args[1] = ir_at(ir, ref)->args[0];
  }
  return value;
}

static bool is_equal(const IrFunction *ir, IrRef ref, const IrValue *ordered) {
  IrValue value = in_order(ir, ref);
  return ir_same(&value, ordered);
}

static void share_with_earlier(Sharer *s, IrRef ref, uint32_t block) {
  IrValue value = in_order(s->ir, ref);
  if (!ir_is_pure(value.op) && (value.op != IR_ARRAY_LOAD || s->writes_arrays)) return;
  uint64_t slot = hash_spread(ir_hash(&value)) >> 32;
  IrRef *entry;
  while (*(entry = &s->seen[slot & (s->seen_capacity - 1)]) && !is_equal(s->ir, *entry, &value))
    slot++;
  if (*entry && is_available(s, *entry, block))
    replace(s, ref, *entry);
  else
    *entry = ref;
}

static void visit_value(Sharer *s, IrRef ref, uint32_t block) {
  IrFunction *ir = s->ir;
  IrValue value = *ir_at(ir, ref);
  bool differs = false;
  for (int i = 0; i < ir_ops[value.op].arity; i++) {
    differs |= resolve(s, value.args[i]) != value.args[i];
    value.args[i] = resolve(s, value.args[i]);
  }
  if (value.op == IR_COPY && (value.imm.i != IR_WHOLE || value.type != TYPE_F64)) {
    replace(s, ref, value.args[0]);
    return;
  }
  IrRefs *code = &ir->blocks.items[block].code;
  if (differs && ir_is_pure(value.op)) {
    IrRef next = ir->values.count, folded = ir_emit(ir, value);
    if (folded != next || ir_at(ir, folded)->uniform || !ir_same(ir_at(ir, folded), &value)) {
      replace(s, ref, folded);
      return;
    }
    ir->values.count--; /* it did not simplify, so keep the original value and its range */
    code->count--;
  }
  *ir_at(ir, ref) = value;
  s->homes[ref] = block + 1;
  share_with_earlier(s, ref, block);
  if (!s->replacements[ref]) VEC_PUSH(ir->arena, *code, ref);
}

static void visit_block(Sharer *s, uint32_t id) {
  IrBlock *block = &s->ir->blocks.items[id];
  for (uint32_t i = 0; i < block->params.count; i++) {
    IrRef only = only_argument(s, id, i);
    if (only) replace(s, block->params.items[i], only);
  }
  VEC_EACH (phi, block->params) s->homes[*phi] = id + 1;
  IrRefs code = block->code;
  block->code = (IrRefs){ARENA_NEW(s->ir->arena, IrRef, code.count), 0, code.count};
  s->ir->current = id;
  VEC_EACH (ref, code) visit_value(s, *ref, id);
}

static void finish_exit(Sharer *s, IrExit *exit) {
  IrRefs uses = ir_exit_uses(exit);
  VEC_EACH (use, uses) *use = resolve(s, *use);
  if (exit->kind != EXIT_BRANCH) return;
  const IrValue *condition = ir_at(s->ir, exit->condition);
  if (condition->range.low == condition->range.high) {
    *exit = (IrExit){.kind = EXIT_JUMP, .targets = {exit->targets[!condition->range.low]}};
    s->changed = true;
  } else if (condition->op == IR_NOT) {
    *exit = (IrExit){EXIT_BRANCH, condition->args[0], {exit->targets[1], exit->targets[0]}, {0}, 0};
  }
}

bool pass_share_values(IrFunction *ir, uint32_t entry) {
  Sharer s = {
      .ir = ir, .graph = graph_of(ir, entry), .known = ir->values.count, .seen_capacity = 16};
  graph_find_dominators(ir->arena, &s.graph);
  uint32_t live = 0;
  VEC_EACH (id, s.graph.order) {
    live += ir->blocks.items[*id].code.count;
    VEC_EACH (ref, ir->blocks.items[*id].code)
      s.writes_arrays |=
          ir_ops[ir_at(ir, *ref)->op].class == CLASS_WRITE && ir_at(ir, *ref)->op != IR_LOCAL_STORE;
  }
  while (s.seen_capacity < 2 * live) s.seen_capacity *= 2;
  s.seen = ARENA_NEW(ir->arena, IrRef, s.seen_capacity);
  s.replacements = ARENA_NEW(ir->arena, IrRef, s.known);
  s.homes = ARENA_NEW(ir->arena, uint32_t, s.known);
  VEC_EACH (id, s.graph.order) visit_block(&s, *id);
  VEC_EACH (id, s.graph.order) finish_exit(&s, &ir->blocks.items[*id].exit);
  return s.changed;
}
