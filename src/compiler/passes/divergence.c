/* Finds the values that may differ between the threads of a block, and the blocks of code that only
 * some threads may run. */
#include "compiler/passes/passes.h"

#include <string.h>

typedef struct {
  const IrFunction *ir;
  bool *varies;                 /* by value */
  bool *is_divergent, *is_seen; /* by block: some threads skip it; its branch has been followed */
  uint8_t *places;              /* by block: scratch for mark_region */
  bool changed;
} Analysis;

enum { OUTSIDE, FRONTIER, INSIDE };

static void mark(Analysis *a, IrRef ref) {
  a->changed |= !a->varies[ref];
  a->varies[ref] = true;
}

/* Threads that part at a branch meet again once only one block is left where they can be. Always
 * following the earliest such block finds that meeting. Every value made before it may vary, since
 * threads may leave a loop in different trips. */
static void mark_region(Analysis *a, uint32_t branch) {
  const IrBlock *blocks = a->ir->blocks.items;
  uint32_t count = a->ir->blocks.count, waiting = 0;
  bool some_have_ended = false;
  memset(a->places, OUTSIDE, count);
  for (uint32_t at = branch, earliest = count;;
       a->places[at] = INSIDE, a->is_divergent[at] = true) {
    const IrExit *exit = &blocks[at].exit;
    some_have_ended |= ir_target_count(exit) == 0;
    for (int i = 0; i < ir_target_count(exit); i++) {
      uint32_t target = exit->targets[i];
      if (a->places[target] != OUTSIDE) continue;
      a->places[target] = FRONTIER, waiting++;
      if (target < earliest) earliest = target;
    }
    if (waiting == 0) return;
    while (a->places[earliest] != FRONTIER) earliest++;
    at = earliest;
    VEC_EACH (phi, blocks[at].params) mark(a, *phi);
    if (--waiting == 0 && !some_have_ended) return;
    VEC_EACH (ref, blocks[at].code) mark(a, *ref);
  }
}

/* Another block may be writing what a load reads, so no load is taken to be uniform. */
static void visit(Analysis *a, uint32_t number) {
  const IrBlock *block = &a->ir->blocks.items[number];
  VEC_EACH (ref, block->code) {
    const IrValue *value = ir_at(a->ir, *ref);
    bool varies = !ir_is_pure(value->op);
    for (int i = 0; i < ir_ops[value->op].arity; i++) varies |= a->varies[value->args[i]];
    if (varies) mark(a, *ref);
  }
  const IrExit *exit = &block->exit;
  for (uint32_t i = 0; exit->kind == EXIT_JUMP && i < exit->args.count; i++)
    if (a->varies[exit->args.items[i]])
      mark(a, a->ir->blocks.items[exit->targets[0]].params.items[i]);
  /* The region of a divergent block's branch lies within one that has been marked. */
  if (exit->kind != EXIT_BRANCH || !a->varies[exit->condition] || a->is_seen[number] ||
      a->is_divergent[number])
    return;
  a->is_seen[number] = true;
  mark_region(a, number);
}

bool barriers_are_uniform(const IrFunction *ir) {
  uint32_t count = ir->blocks.count;
  Analysis a = {ir,
                ARENA_NEW(ir->arena, bool, ir->values.count),
                ARENA_NEW(ir->arena, bool, count),
                ARENA_NEW(ir->arena, bool, count),
                ARENA_NEW(ir->arena, uint8_t, count),
                true};
  for (IrRef ref = 1; ref < ir->values.count; ref++)
    a.varies[ref] = ir_at(ir, ref)->op == IR_THREAD;
  while (a.changed) {
    a.changed = false;
    for (uint32_t number = 0; number < count; number++) visit(&a, number);
  }
  for (uint32_t number = 0; number < count; number++)
    VEC_EACH (ref, ir->blocks.items[number].code)
      if (a.is_divergent[number] && ir_at(ir, *ref)->op == IR_BARRIER) return false;
  return true;
}
