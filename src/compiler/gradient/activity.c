/* Activity analysis: finds whether each value and local depends on the seeds always, sometimes or
 * never. Bits are only added, so the iteration reaches the least fixed point. */
#include "compiler/gradient/modes.h"

typedef struct {
  const Primal *primal;
  Activity activity;
  bool *is_seed;
  bool changed;
} Analysis;

unsigned activity_at(const Primal *primal, const Activity *activity, IrRef ref) {
  if (!ref) return 0;
  bool may_depend = primal_has(primal, ref) && !ir_at(primal->ir, ref)->uniform &&
                    ir_ops[ir_at(primal->ir, ref)->op].class != CLASS_LEAF &&
                    ir_is_float(ir_at(primal->ir, ref)->type);
  return may_depend ? activity->values[ref - primal->region.first_value] : MAY_BE_INACTIVE;
}

static unsigned bits_at(const Analysis *analysis, IrRef ref) {
  return activity_at(analysis->primal, &analysis->activity, ref);
}

static void add_bits(Analysis *analysis, uint8_t *place, unsigned bits) {
  analysis->changed |= (bits & ~(unsigned)*place) != 0;
  *place |= (uint8_t)bits;
}

static unsigned bits_of(const Analysis *analysis, const IrValue *value) {
  Rule rule = rule_of(value->op);
  int last = ir_ops[value->op].arity - 1;
  if (rule == RULE_MEMORY) return analysis->activity.locals[value->imm.i];
  if (rule == RULE_CHOICE)
    return bits_at(analysis, value->args[last - 1]) | bits_at(analysis, value->args[last]);
  unsigned any = 0, all = MAY_BE_INACTIVE;
  for (int i = 0; i < partial_count(value->op); i++) {
    any |= bits_at(analysis, value->args[i]) & MAY_BE_ACTIVE;
    all &= bits_at(analysis, value->args[i]);
  }
  return any | all;
}

static void visit_block(Analysis *analysis, const IrBlock *block) {
  const IrFunction *ir = analysis->primal->ir;
  IrRef first = analysis->primal->region.first_value;
  Activity *activity = &analysis->activity;
  VEC_EACH (ref, block->code) {
    const IrValue *value = ir_at(ir, *ref);
    if (value->op == IR_LOCAL_STORE)
      add_bits(analysis, &activity->locals[value->imm.i], bits_at(analysis, value->args[1]));
    else if (ir_is_float(value->type) && !analysis->is_seed[*ref - first])
      add_bits(analysis, &activity->values[*ref - first], bits_of(analysis, value));
  }
  for (uint32_t i = 0; block->exit.kind == EXIT_JUMP && i < block->exit.args.count; i++) {
    IrRef phi = ir->blocks.items[block->exit.targets[0]].params.items[i];
    add_bits(analysis, &activity->values[phi - first],
             bits_at(analysis, block->exit.args.items[i]));
  }
}

Activity activity_find(const Primal *primal, IrRefs seeds) {
  Arena *arena = primal->ir->arena;
  Analysis analysis = {.primal = primal,
                       .activity = {ARENA_NEW(arena, uint8_t, primal->value_count),
                                    ARENA_NEW(arena, uint8_t, primal->local_count)},
                       .is_seed = ARENA_NEW(arena, bool, primal->value_count),
                       .changed = true};
  for (uint32_t local = 0; local < primal->region.first_local; local++)
    analysis.activity.locals[local] = MAY_BE_INACTIVE;
  VEC_EACH (seed, seeds) {
    analysis.is_seed[*seed - primal->region.first_value] = true;
    analysis.activity.values[*seed - primal->region.first_value] = MAY_BE_ACTIVE;
  }
  while (analysis.changed) {
    analysis.changed = false;
    VEC_EACH (id, primal->graph.order) visit_block(&analysis, &primal->ir->blocks.items[*id]);
  }
  return analysis.activity;
}
