/* Merges consecutive blocks, and if-converts small diamonds into selects. Straight-line code lets a
 * CPU's compiler vectorise, and exposes more common subexpressions. */
#include "compiler/passes/passes.h"

enum { CHEAP_ARM = 8 };

typedef struct {
  IrFunction *ir;
  uint32_t *entrances; /* the number of edges into each block */
  bool changed;
} Flattener;

static IrBlock *block_at(const Flattener *f, uint32_t id) {
  return &f->ir->blocks.items[id];
}

static void append(Flattener *f, IrBlock *to, IrRefs code) {
  VEC_EACH (ref, code) VEC_PUSH(f->ir->arena, to->code, *ref);
}

static bool absorb_successor(Flattener *f, uint32_t id) {
  IrBlock *block = block_at(f, id);
  uint32_t next_id = block->exit.targets[0];
  if (block->exit.kind != EXIT_JUMP || f->entrances[next_id] != 1 || next_id == id) return false;
  IrBlock *next = block_at(f, next_id);
  for (uint32_t i = 0; i < next->params.count; i++) {
    IrRef phi = next->params.items[i], arg = block->exit.args.items[i];
    if (!arg) arg = ir_const(f->ir, ir_at(f->ir, phi)->type, (Scalar){0});
    ir_at(f->ir, phi)->op = IR_COPY;
    ir_at(f->ir, phi)->args[0] = arg;
  }
  append(f, block, next->params);
  append(f, block, next->code);
  block->exit = next->exit;
  f->entrances[next_id] = 0;
  return true;
}

static bool is_cheap_arm(const Flattener *f, uint32_t id) {
  const IrBlock *arm = block_at(f, id);
  if (f->entrances[id] != 1 || arm->exit.kind != EXIT_JUMP) return false;
  int cost = 0;
  VEC_EACH (ref, arm->code) {
    IrOp op = ir_at(f->ir, *ref)->op;
    bool is_rounding = op == IR_FLOOR || op == IR_CEIL || op == IR_TRUNC;
    if (ir_ops[op].class != CLASS_PLAIN && ir_ops[op].class != CLASS_COMPARE && !is_rounding)
      return false;
    if (op != IR_COPY && ++cost > CHEAP_ARM) return false;
  }
  return true;
}

static bool select_diamond(Flattener *f, uint32_t id) {
  IrBlock *block = block_at(f, id);
  IrExit branch = block->exit;
  if (branch.kind != EXIT_BRANCH || !is_cheap_arm(f, branch.targets[0]) ||
      !is_cheap_arm(f, branch.targets[1]))
    return false;
  const IrBlock *yes = block_at(f, branch.targets[0]), *no = block_at(f, branch.targets[1]);
  if (yes->exit.targets[0] != no->exit.targets[0]) return false;
  append(f, block, yes->code);
  append(f, block, no->code);
  block->exit = yes->exit;
  f->ir->current = id;
  for (uint32_t i = 0; i < no->exit.args.count; i++) {
    IrRef *arg = &block->exit.args.items[i], other = no->exit.args.items[i];
    *arg = *arg && other ? ir_select(f->ir, branch.condition, *arg, other) : *arg | other;
  }
  f->entrances[block->exit.targets[0]]--;
  f->entrances[branch.targets[0]] = f->entrances[branch.targets[1]] = 0;
  return true;
}

bool pass_flatten(IrFunction *ir, uint32_t entry) {
  Graph graph = graph_of(ir, entry);
  Flattener f = {ir, ARENA_NEW(ir->arena, uint32_t, ir->blocks.count), false};
  VEC_EACH (id, graph.order)
    f.entrances[*id] = graph.nodes[*id].predecessors.count + (*id == entry);
  /* Going backwards converts inner diamonds first. This sweep merges only short blocks: a merge
   * copies the successor's code, so merging long ones backwards would take quadratic time. */
  for (uint32_t i = graph.order.count; i-- > 0;) {
    uint32_t id = graph.order.items[i];
    if (!f.entrances[id]) continue;
    f.changed |= select_diamond(&f, id);
    const IrExit *exit = &block_at(&f, id)->exit;
    if (exit->kind == EXIT_JUMP && block_at(&f, exit->targets[0])->code.count <= 4 * CHEAP_ARM)
      f.changed |= absorb_successor(&f, id);
  }
  VEC_EACH (id, graph.order)
    while (f.entrances[*id] && (absorb_successor(&f, *id) || select_diamond(&f, *id)))
      f.changed = true;
  return f.changed;
}
