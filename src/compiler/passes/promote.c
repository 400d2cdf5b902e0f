/* Promotes locals of one entry to SSA values. Each join gets a parameter for every such variable
 * that is live there, and pass_share_values later removes those that have only one value. */
#include "compiler/passes/passes.h"

#include <string.h>

typedef struct {
  IrFunction *ir;
  Graph graph;
  uint32_t *numbers; /* by local: 1 plus its index in `variables`, or 0 */
  Numbers variables;
  uint64_t **live; /* by block: a bit for each variable that is live at its start */
} Promoter;

/* Returns 1 plus the variable that the value loads or stores, or else 0. */
static uint32_t variable_of(const Promoter *p, IrRef ref) {
  const IrValue *value = ir_at(p->ir, ref);
  return value->op == IR_LOCAL_LOAD || value->op == IR_LOCAL_STORE ? p->numbers[value->imm.i] : 0;
}

static bool has_bit(const uint64_t *bits, uint32_t index) {
  return bits[index / 64] >> index % 64 & 1;
}

/* Only a jump can pass arguments, so a branch to a join gets a block of its own. */
static void split_edges(IrFunction *ir, const Graph *graph) {
  VEC_EACH (id, graph->order) {
    for (int i = 0; ir->blocks.items[*id].exit.kind == EXIT_BRANCH && i < 2; i++) {
      uint32_t target = ir->blocks.items[*id].exit.targets[i];
      if (graph->nodes[target].predecessors.count < 2) continue;
      ir->current = ir_new_block(ir);
      ir_jump(ir, target, NULL, 0);
      ir->blocks.items[*id].exit.targets[i] = ir->current;
    }
  }
}

static void find_live(Promoter *p) {
  IrFunction *ir = p->ir;
  uint32_t words = p->variables.count / 64 + 1;
  uint64_t *now = ARENA_NEW(ir->arena, uint64_t, words);
  p->live = ARENA_NEW(ir->arena, uint64_t *, ir->blocks.count);
  VEC_EACH (id, p->graph.order) p->live[*id] = ARENA_NEW(ir->arena, uint64_t, words);
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t rank = p->graph.order.count; rank-- > 0;) {
      uint32_t id = p->graph.order.items[rank];
      const IrBlock *block = &ir->blocks.items[id];
      memset(now, 0, words * sizeof *now);
      for (int i = 0; i < ir_target_count(&block->exit); i++)
        for (uint32_t word = 0; word < words; word++)
          now[word] |= p->live[block->exit.targets[i]][word];
      for (uint32_t i = block->code.count; i-- > 0;) {
        uint32_t number = variable_of(p, block->code.items[i]);
        if (!number--) continue;
        uint64_t bit = UINT64_C(1) << number % 64;
        bool is_load = ir_at(ir, block->code.items[i])->op == IR_LOCAL_LOAD;
        now[number / 64] = is_load ? now[number / 64] | bit : now[number / 64] & ~bit;
      }
      changed |= memcmp(now, p->live[id], words * sizeof *now) != 0;
      memcpy(p->live[id], now, words * sizeof *now);
    }
  }
}

static bool is_join(const Promoter *p, uint32_t id) {
  return p->graph.nodes[id].predecessors.count > 1;
}

/* `now` has each variable's value at the block's start, and receives that at its end. */
static void rewrite_code(const Promoter *p, IrBlock *block, IrRef *now) {
  IrFunction *ir = p->ir;
  uint32_t kept = 0;
  VEC_EACH (ref, block->code) {
    uint32_t number = variable_of(p, *ref);
    IrValue value = *ir_at(ir, *ref);
    if (number && value.op == IR_LOCAL_STORE) {
      now[number - 1] = value.args[1];
      continue;
    }
    if (number) {
      IrRef stored = now[number - 1] ? now[number - 1] : ir_const(ir, value.type, (Scalar){0});
      *ir_at(ir, *ref) = (IrValue){IR_COPY, value.type, {stored}, .range = value.range};
    }
    block->code.items[kept++] = *ref;
  }
  block->code.count = kept;
}

/* Gives the values of the variables that are live at a block's start, in their order. */
static IrRefs values_for(const Promoter *p, uint32_t id, const IrRef *now) {
  IrRefs values = {0};
  for (uint32_t i = 0; i < p->variables.count; i++)
    if (has_bit(p->live[id], i)) VEC_PUSH(p->ir->arena, values, now[i]);
  return values;
}

static void rewrite(const Promoter *p) {
  IrFunction *ir = p->ir;
  IrRefs *passed = ARENA_NEW(ir->arena, IrRefs, ir->blocks.count);
  IrRef *now = ARENA_NEW(ir->arena, IrRef, p->variables.count);
  VEC_EACH (id, p->graph.order) {
    for (uint32_t i = 0, next = 0; id > p->graph.order.items && i < p->variables.count; i++) {
      if (!has_bit(p->live[*id], i)) continue;
      now[i] = is_join(p, *id) ? ir_new_phi(ir, *id, ir->locals.items[p->variables.items[i]].type)
                               : passed[*id].items[next++];
    }
    IrBlock *block = &ir->blocks.items[*id];
    rewrite_code(p, block, now);
    for (int i = 0; i < ir_target_count(&block->exit); i++) {
      uint32_t target = block->exit.targets[i];
      passed[target] = values_for(p, target, now);
      if (is_join(p, target))
        VEC_EACH (value, passed[target]) VEC_PUSH(ir->arena, block->exit.args, *value);
    }
  }
}

void pass_promote_locals(IrFunction *ir, uint32_t entry, uint32_t first_local) {
  Promoter p = {.ir = ir, .numbers = ARENA_NEW(ir->arena, uint32_t, ir->locals.count)};
  for (uint32_t local = first_local; local < ir->locals.count; local++) {
    if (ir->locals.items[local].length != 1) continue;
    VEC_PUSH(ir->arena, p.variables, local);
    p.numbers[local] = p.variables.count;
  }
  if (p.variables.count == 0) return;
  uint32_t current = ir->current;
  p.graph = graph_of(ir, entry);
  split_edges(ir, &p.graph);
  p.graph = graph_of(ir, entry);
  find_live(&p);
  rewrite(&p);
  ir->current = current;
}
