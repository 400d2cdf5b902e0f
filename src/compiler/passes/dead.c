/* Dead-code elimination: removes the values, block parameters and local stores that nothing
 * needs. */
#include "compiler/passes/passes.h"

typedef struct {
  uint32_t block, index;
} PhiPlace;

typedef struct {
  IrFunction *ir;
  Graph graph;
  bool *is_live;
  PhiPlace *places;
  IrRefs *stores; /* by local, until a load of it is found to be live */
  IrRefs work;
} Marker;

static void mark(Marker *m, IrRef ref) {
  if (m->is_live[ref] || ir_at(m->ir, ref)->uniform) return;
  m->is_live[ref] = true;
  VEC_PUSH(m->ir->arena, m->work, ref);
}

static void mark_roots(Marker *m, uint32_t id) {
  IrBlock *block = &m->ir->blocks.items[id];
  for (uint32_t i = 0; i < block->params.count; i++)
    m->places[block->params.items[i]] = (PhiPlace){id, i};
  VEC_EACH (ref, block->code) {
    const IrValue *value = ir_at(m->ir, *ref);
    if (value->op == IR_LOCAL_STORE)
      VEC_PUSH(m->ir->arena, m->stores[value->imm.i], *ref);
    else if (ir_ops[value->op].class == CLASS_WRITE)
      mark(m, *ref);
  }
  IrRefs uses = block->exit.kind == EXIT_JUMP ? (IrRefs){0} : ir_exit_uses(&block->exit);
  VEC_EACH (use, uses) mark(m, *use);
}

static void mark_uses(Marker *m, IrRef ref) {
  const IrValue *value = ir_at(m->ir, ref);
  for (int i = 0; i < ir_ops[value->op].arity; i++) mark(m, value->args[i]);
  if (value->op == IR_PHI) {
    PhiPlace place = m->places[ref];
    VEC_EACH (from, m->graph.nodes[place.block].predecessors)
      mark(m, m->ir->blocks.items[*from].exit.args.items[place.index]);
  } else if (value->op == IR_LOCAL_LOAD) {
    VEC_EACH (store, m->stores[value->imm.i]) mark(m, *store);
    m->stores[value->imm.i].count = 0;
  }
}

/* Keeps refs[i] if owners[i] is live. Returns whether it removed any. */
static bool sweep(const Marker *m, IrRefs *refs, IrRefs owners) {
  uint32_t kept = 0;
  for (uint32_t i = 0; i < owners.count; i++)
    if (m->is_live[owners.items[i]]) refs->items[kept++] = refs->items[i];
  refs->count = kept;
  return kept < owners.count;
}

bool pass_remove_dead(IrFunction *ir, uint32_t entry) {
  Marker m = {.ir = ir,
              .graph = graph_of(ir, entry),
              .is_live = ARENA_NEW(ir->arena, bool, ir->values.count),
              .places = ARENA_NEW(ir->arena, PhiPlace, ir->values.count),
              .stores = ARENA_NEW(ir->arena, IrRefs, ir->locals.count)};
  VEC_EACH (id, m.graph.order) mark_roots(&m, *id);
  while (m.work.count > 0) mark_uses(&m, m.work.items[--m.work.count]);
  bool changed = false;
  VEC_EACH (id, m.graph.order) {
    IrExit *exit = &ir->blocks.items[*id].exit;
    if (exit->kind == EXIT_JUMP) sweep(&m, &exit->args, ir->blocks.items[exit->targets[0]].params);
  }
  VEC_EACH (id, m.graph.order) {
    IrBlock *block = &ir->blocks.items[*id];
    changed |= sweep(&m, &block->params, block->params);
    changed |= sweep(&m, &block->code, block->code);
  }
  return changed;
}
