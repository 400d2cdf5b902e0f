/* Copies the reachable code into a function in canonical form, and compares such functions. */
#include "compiler/passes/passes.h"

#include <string.h>

typedef struct {
  const IrFunction *from;
  Compact result;
  IrRef *refs;
  /* 1 plus each local's new number, or 0 */
  uint32_t *locals;
} Compactor;

static uint32_t number_in(Arena *arena, Numbers *numbers, uint32_t old) {
  for (uint32_t i = numbers->count; i-- > 0;)
    if (numbers->items[i] == old) return i;
  VEC_PUSH(arena, *numbers, old);
  return numbers->count - 1;
}

static IrRef add(Compactor *c, IrValue value) {
  value.uniform = value.op == IR_CONST || value.op == IR_PARAM;
  VEC_PUSH(c->from->arena, c->result.ir.values, value);
  return c->result.ir.values.count - 1;
}

static IrRef translate_ref(Compactor *c, IrRef ref) {
  if (c->refs[ref] || !ref) return c->refs[ref];
  IrValue value = *ir_at(c->from, ref);
  if (value.op == IR_PARAM || (value.uniform && value.op != IR_CONST)) {
    value = (IrValue){
        .op = IR_PARAM, .type = value.type, .imm.i = c->result.params.count, .range = value.range};
    VEC_PUSH(c->from->arena, c->result.params, ref);
  }
  if (ir_ops[value.op].class != CLASS_LEAF)
    arena_raise(c->from->arena, "internal error: '%s' is used where it is not defined",
                ir_ops[value.op].name);
  return c->refs[ref] = add(c, value);
}

static IrRef copy_value(Compactor *c, IrRef ref) {
  IrValue value = *ir_at(c->from, ref);
  for (int i = 0; i < ir_ops[value.op].arity; i++) value.args[i] = translate_ref(c, value.args[i]);
  if (value.op == IR_LOCAL_LOAD || value.op == IR_LOCAL_STORE) {
    IrLocal local = c->from->locals.items[value.imm.i];
    if (!c->locals[value.imm.i])
      c->locals[value.imm.i] = ir_new_local(&c->result.ir, local.type, local.length) + 1;
    value.imm.i = c->locals[value.imm.i] - 1;
  } else if (ir_accesses_array(value.op)) {
    value.imm.i = number_in(c->from->arena, &c->result.arrays, (uint32_t)value.imm.i);
  }
  return c->refs[ref] = add(c, value);
}

static IrExit copy_exit(Compactor *c, const Graph *graph, IrExit exit) {
  Arena *arena = c->from->arena;
  IrExit copy = {.kind = exit.kind, .condition = translate_ref(c, exit.condition)};
  for (uint32_t i = 0; i < exit.args.count; i++) {
    IrRef arg = translate_ref(c, exit.args.items[i]);
    if (!arg) {
      IrType type = ir_at(c->from, c->from->blocks.items[exit.targets[0]].params.items[i])->type;
      arg = add(c, (IrValue){.op = IR_CONST, .type = type});
    }
    VEC_PUSH(arena, copy.args, arg);
  }
  for (int i = 0; i < ir_target_count(&exit); i++)
    copy.targets[i] = graph->nodes[exit.targets[i]].rank - 1;
  if (exit.kind == EXIT_FAIL) copy.failure = number_in(arena, &c->result.failures, exit.failure);
  if (exit.kind == EXIT_OPEN) arena_raise(arena, "internal error: a block has no exit");
  return copy;
}

Compact ir_compact(const IrFunction *ir, uint32_t entry) {
  Arena *arena = ir->arena;
  Compactor c = {.from = ir,
                 .refs = ARENA_NEW(arena, IrRef, ir->values.count),
                 .locals = ARENA_NEW(arena, uint32_t, ir->locals.count)};
  Graph graph = graph_of(ir, entry);
  ir_init(&c.result.ir, arena);
  c.result.ir.blocks.count = 0;
  VEC_EACH (id, graph.order) {
    const IrBlock *block = &ir->blocks.items[*id];
    IrBlock copy = {0};
    VEC_EACH (phi, block->params) VEC_PUSH(arena, copy.params, copy_value(&c, *phi));
    VEC_EACH (ref, block->code) VEC_PUSH(arena, copy.code, copy_value(&c, *ref));
    copy.exit = copy_exit(&c, &graph, block->exit);
    VEC_PUSH(arena, c.result.ir.blocks, copy);
  }
  return c.result;
}

#define SAME_LIST(a, b) \
  ((a).count == (b).count && \
   ((a).count == 0 || !memcmp((a).items, (b).items, (a).count * sizeof *(a).items)))

static bool same_block(const IrBlock *a, const IrBlock *b) {
  return SAME_LIST(a->params, b->params) && SAME_LIST(a->code, b->code) &&
         SAME_LIST(a->exit.args, b->exit.args) && a->exit.kind == b->exit.kind &&
         a->exit.condition == b->exit.condition && a->exit.failure == b->exit.failure &&
         !memcmp(a->exit.targets, b->exit.targets, sizeof a->exit.targets);
}

static bool ir_equal(const IrFunction *a, const IrFunction *b) {
  if (a->values.count != b->values.count || a->blocks.count != b->blocks.count ||
      !SAME_LIST(a->locals, b->locals))
    return false;
  for (IrRef ref = 0; ref < a->values.count; ref++)
    if (!ir_same(ir_at(a, ref), ir_at(b, ref))) return false;
  for (uint32_t i = 0; i < a->blocks.count; i++)
    if (!same_block(&a->blocks.items[i], &b->blocks.items[i])) return false;
  return true;
}

bool compact_equal(const Compact *a, const Compact *b) {
  return ir_equal(&a->ir, &b->ir) && SAME_LIST(a->params, b->params) &&
         SAME_LIST(a->arrays, b->arrays) && SAME_LIST(a->failures, b->failures);
}

IrFunction ir_copy(Arena *arena, const IrFunction *ir) {
  IrFunction copy = {.arena = arena};
  VEC_COPY(arena, copy.values, ir->values);
  VEC_COPY(arena, copy.blocks, ir->blocks);
  VEC_COPY(arena, copy.locals, ir->locals);
  VEC_EACH (block, copy.blocks) {
    VEC_COPY(arena, block->params, block->params);
    VEC_COPY(arena, block->code, block->code);
    VEC_COPY(arena, block->exit.args, block->exit.args);
  }
  return copy;
}
