/* Stores advice, chooses the call's precision, and revises the strategy after a failed attempt. */
#include "compiler/eval/strategy.h"

#include "compiler/eval/evaluator.h"

static Advice *find_advice(const Strategy *strategy, AdviceKind kind, uint64_t site) {
  VEC_EACH (advice, strategy->advice)
    if (advice->site == site && advice->kind == kind) return advice;
  return NULL;
}

uint32_t advice_for(const Evaluator *ev, AdviceKind kind, uint64_t site) {
  const Advice *advice = find_advice(ev->strategy, kind, site);
  return advice ? advice->amount : 0;
}

void advise(Evaluator *ev, AdviceKind kind, uint64_t site, uint32_t amount) {
  Advice *advice = find_advice(ev->strategy, kind, site);
  if (advice)
    advice->amount = amount;
  else
    VEC_PUSH(ev->arena, ev->strategy->advice, (Advice){site, kind, amount});
}

void note_precision(Evaluator *ev, DType dtype) {
  if (!dtype_is_inexact(dtype) || ev->strategy->precision_is_fixed) return;
  if (dtype_component(dtype) != DTYPE_F64) {
    ev->has_narrow_array = true;
    return;
  }
  ev->strategy->precision_is_fixed = true;
  if (ev->precision == TYPE_F64) return;
  ev->strategy->precision = TYPE_F64;
  start_again(ev);
}

void settle_precision(Evaluator *ev) {
  Strategy *strategy = ev->strategy;
  if (strategy->precision_is_fixed || !ev->has_narrow_array || ev->precision == TYPE_F32) return;
  strategy->precision = TYPE_F32;
  start_again(ev);
}

static void drop_advice(Strategy *strategy, AdviceKind kind) {
  VEC_EACH (advice, strategy->advice)
    if (advice->kind == kind) advice->amount = 0;
}

bool strategy_revise(Strategy *strategy) {
  if (strategy->is_final || (!strategy->advised && strategy->is_aggressive)) return false;
  drop_advice(strategy, ADVICE_ROLL);
  if (!strategy->advised) {
    strategy->is_aggressive = true;
    drop_advice(strategy, ADVICE_SUBROUTINE);
    drop_advice(strategy, ADVICE_MEMORY);
    drop_advice(strategy, ADVICE_BOX);
  }
  strategy->advised = false;
  return true;
}
