/* The memory plan. Allocations that are never alive together share a slot, and a result may
 * overwrite an operand that its statement reads for the last time. An allocation in a loop gets
 * further slots if its arrays from earlier trips may still be alive. */
#include "programs/plan/plan.h"

#include "compiler/passes/passes.h"

/* A Sites serves here as a set of roots, by their numbers. */
typedef struct {
  ArrayGraph *graph;
  IrRefs roots;
  uint32_t *numbers; /* by value; 1 plus a root's number */
  Sites *live_in;    /* by block */
  Sites *conflicts;  /* by site */
} Planner;

static void add_use(const Planner *p, Sites *live, IrRef ref) {
  uint32_t number = p->numbers[p->graph->pointers[ref].root];
  if (number) sites_add(live, number - 1);
}

static void remove_definition(const Planner *p, Sites *live, IrRef ref) {
  uint32_t number = p->numbers[ref];
  if (number) live->words[(number - 1) / 64] &= ~(UINT64_C(1) << (number - 1) % 64);
}

static bool can_overwrite(const ArrayGraph *graph, const Statement *statement, const Use *read) {
  if (statement->kind != STATEMENT_MAP || read->offset || graph->pointers[read->address].is_offset)
    return false;
  VEC_EACH (write, statement->writes)
    if (!have_same_walk((Region){read, &statement->space}, (Region){write, &statement->space}))
      return false;
  return true;
}

/* Puts the operands that may be overwritten into `dying`, and the other uses into `live`. */
static void add_statement_uses(const Planner *p, const Statement *statement, Sites *live,
                               Sites *dying) {
  VEC_EACH (read, statement->reads)
    add_use(p, can_overwrite(p->graph, statement, read) ? dying : live, read->address);
  VEC_EACH (write, statement->writes) add_use(p, live, write->address);
  VEC_EACH (operation, statement->operations)
    VEC_EACH (capture, operation->captures) add_use(p, live, capture->address);
}

static void note_allocation(const Planner *p, Statement *statement, const Sites *live) {
  const ArrayGraph *graph = p->graph;
  statement->rivals.count = 0;
  for (uint32_t i = 0; i < p->roots.count; i++) {
    const Sites *sites = &graph->pointers[p->roots.items[i]].sites;
    if (!sites_have(live, i)) continue;
    if (sites_have(sites, statement->site))
      VEC_PUSH(graph->arena, statement->rivals, p->roots.items[i]);
    else
      sites_join(&p->conflicts[statement->site], sites);
  }
}

static bool fills(const Statement *statement, IrRef allocation) {
  for (uint32_t i = 0; statement && i < statement->writes.count; i++)
    if (statement->writes.items[i].address == allocation) return true;
  return false;
}

static bool update_liveness(const Planner *p, uint32_t number) {
  const IrFunction *ir = p->graph->ir;
  const IrBlock *block = &ir->blocks.items[number];
  const Statement *filler = NULL;
  Sites live = {0}, dying = {0};
  for (int i = 0; i < ir_target_count(&block->exit); i++)
    sites_join(&live, &p->live_in[block->exit.targets[i]]);
  VEC_EACH (arg, block->exit.args) add_use(p, &live, *arg);
  for (uint32_t i = block->code.count; i-- > 0;) {
    IrRef ref = block->code.items[i];
    const IrValue *value = ir_at(ir, ref);
    Statement *statement = graph_statement(p->graph, ref);
    if (statement && !fills(filler, ref)) {
      sites_join(&live, &dying);
      dying = (Sites){0};
      filler = statement;
    }
    remove_definition(p, &live, ref);
    remove_definition(p, &dying, ref);
    for (int arg = 0; arg < ir_ops[value->op].arity; arg++) add_use(p, &live, value->args[arg]);
    if (statement && statement->kind == STATEMENT_ALLOCATE) note_allocation(p, statement, &live);
    if (statement) add_statement_uses(p, statement, &live, &dying);
  }
  sites_join(&live, &dying);
  VEC_EACH (phi, block->params) remove_definition(p, &live, *phi);
  return sites_join(&p->live_in[number], &live);
}

static void take_slots(const Planner *p, Statement *statement) {
  ArrayGraph *graph = p->graph;
  Sites taken = {0};
  VEC_EACH (other, graph->allocations)
    if (sites_have(&p->conflicts[statement->site], (*other)->site) ||
        sites_have(&p->conflicts[(*other)->site], statement->site))
      VEC_EACH (slot, (*other)->slots) sites_add(&taken, *slot);
  for (uint32_t i = 0; statement->slots.count <= statement->rivals.count && i < MAX_SITES; i++) {
    if (i == graph->slots.count)
      VEC_PUSH(graph->arena, graph->slots, (Slot){statement->dtype, statement->count});
    const Slot *slot = &graph->slots.items[i];
    if (!sites_have(&taken, i) && slot->dtype == statement->dtype &&
        slot->count == statement->count)
      VEC_PUSH(graph->arena, statement->slots, i);
  }
}

bool assign_slots(ArrayGraph *graph) {
  const IrFunction *ir = graph->ir;
  Planner p = {graph, .numbers = ARENA_NEW(graph->arena, uint32_t, ir->values.count),
               ARENA_NEW(graph->arena, Sites, ir->blocks.count),
               ARENA_NEW(graph->arena, Sites, graph->inputs.count + graph->allocations.count)};
  for (IrRef ref = 1; ref < ir->values.count; ref++) {
    if (graph->pointers[ref].root != ref || ir_at(ir, ref)->op == IR_INPUT) continue;
    VEC_PUSH(graph->arena, p.roots, ref);
    p.numbers[ref] = p.roots.count;
  }
  if (p.roots.count > MAX_SITES) return false;
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t block = ir->blocks.count; block-- > 0;) changed |= update_liveness(&p, block);
  }
  VEC_EACH (statement, graph->allocations) take_slots(&p, *statement);
  return graph->inputs.count + graph->slots.count < MAX_SITES;
}
