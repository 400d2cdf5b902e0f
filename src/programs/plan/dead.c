/* Dead-code elimination for a graph. A statement that only writes arrays which the program makes is
 * needed only if one of them is. */
#include "programs/plan/plan.h"

#include "compiler/passes/passes.h"

typedef struct {
  ArrayGraph *graph;
  bool *is_live;
  bool changed;
} Marker;

static void mark(Marker *m, IrRef ref) {
  m->changed |= !m->is_live[ref];
  m->is_live[ref] = true;
}

/* An address is its base plus offsets, and a constant one may come first. */
static IrRef base_of(const IrFunction *ir, IrRef address) {
  for (const IrValue *sum; (sum = ir_at(ir, address))->op == IR_ADD || sum->op == IR_SUB;)
    address = sum->args[ir_is_const(ir, sum->args[0])];
  return address;
}

static bool is_needed(const Marker *m, const Statement *statement) {
  if (statement_can_fail(statement) || statement_writes_captures(statement)) return true;
  if (!statement->defines && statement->writes.count == 0)
    return statement->kind != STATEMENT_ALLOCATE && !gives_number(statement);
  VEC_EACH (write, statement->writes) {
    IrRef base = base_of(m->graph->ir, write->address);
    const Statement *maker = graph_statement(m->graph, base);
    if (m->is_live[base] || !maker || maker->kind != STATEMENT_ALLOCATE) return true;
  }
  return false;
}

static void mark_block(Marker *m, IrBlock *block) {
  const IrFunction *ir = m->graph->ir;
  IrRefs uses = ir_exit_uses(&block->exit);
  for (uint32_t i = 0; i < uses.count; i++)
    if (block->exit.kind != EXIT_JUMP ||
        m->is_live[ir->blocks.items[block->exit.targets[0]].params.items[i]])
      mark(m, uses.items[i]);
  for (uint32_t i = block->code.count; block->exit.kind != EXIT_FAIL && i-- > 0;) {
    IrRef ref = block->code.items[i];
    const IrValue *value = ir_at(ir, ref);
    Statement *statement = graph_statement(m->graph, ref);
    if (statement && is_needed(m, statement)) mark(m, ref);
    if (!m->is_live[ref]) continue;
    for (int arg = 0; arg < ir_ops[value->op].arity; arg++) mark(m, value->args[arg]);
    RefList refs = statement ? statement_refs(m->graph->arena, statement) : (RefList){0};
    VEC_EACH (use, refs) mark(m, **use);
  }
}

static void sweep(const Marker *m, IrRefs *refs, IrRefs owners) {
  refs->count = 0;
  for (uint32_t i = 0; i < owners.count; i++)
    if (m->is_live[owners.items[i]]) refs->items[refs->count++] = refs->items[i];
}

void remove_dead(ArrayGraph *graph) {
  IrBlock *blocks = graph->ir->blocks.items;
  uint32_t count = graph->ir->blocks.count;
  Marker m = {graph, ARENA_NEW(graph->arena, bool, graph->ir->values.count), true};
  while (m.changed) {
    m.changed = false;
    for (uint32_t i = count; i-- > 0;) mark_block(&m, &blocks[i]);
  }
  VEC_EACH (block, graph->ir->blocks)
    if (block->exit.kind == EXIT_JUMP)
      sweep(&m, &block->exit.args, blocks[block->exit.targets[0]].params);
  graph->order.count = 0;
  for (uint32_t i = 0; i < count; i++) {
    sweep(&m, &blocks[i].params, blocks[i].params);
    sweep(&m, &blocks[i].code, blocks[i].code);
    VEC_EACH (ref, blocks[i].code) {
      Statement *statement = graph_statement(graph, *ref);
      if (!statement) continue;
      statement->value = *ref;
      statement->block = i;
      VEC_PUSH(graph->arena, graph->order, statement);
    }
  }
}
