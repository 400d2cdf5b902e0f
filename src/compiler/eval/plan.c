#include "compiler/eval/plan.h"

#include "compiler/eval/evaluator.h"

static Advice *find_advice(const Plan *plan, AdviceKind kind, uint64_t site) {
  VEC_EACH (advice, plan->advice)
    if (advice->site == site && advice->kind == kind) return advice;
  return NULL;
}

uint32_t advice_for(const Evaluator *ev, AdviceKind kind, uint64_t site) {
  const Advice *advice = find_advice(ev->plan, kind, site);
  return advice ? advice->amount : 0;
}

void advise(Evaluator *ev, AdviceKind kind, uint64_t site, uint32_t amount) {
  Advice *advice = find_advice(ev->plan, kind, site);
  if (advice)
    advice->amount = amount;
  else
    VEC_PUSH(ev->arena, ev->plan->advice, (Advice){site, kind, amount});
}

void note_width(Evaluator *ev, DType dtype) {
  if (!dtype_is_inexact(dtype) || ev->plan->width_is_fixed) return;
  if (dtype_component(dtype) != DTYPE_F64) {
    ev->has_narrow_array = true;
    return;
  }
  ev->plan->width_is_fixed = true;
  if (ev->width == TYPE_F64) return;
  ev->plan->width = TYPE_F64;
  start_again(ev);
}

void settle_width(Evaluator *ev) {
  Plan *plan = ev->plan;
  if (plan->width_is_fixed || !ev->has_narrow_array || ev->width == TYPE_F32) return;
  plan->width = TYPE_F32;
  start_again(ev);
}

static void drop_advice(Plan *plan, AdviceKind kind) {
  VEC_EACH (advice, plan->advice)
    if (advice->kind == kind) advice->amount = 0;
}

bool plan_revise(Plan *plan) {
  if (plan->is_final || (!plan->advised && plan->insists)) return false;
  drop_advice(plan, ADVICE_ROLL);
  if (!plan->advised) {
    plan->insists = true;
    drop_advice(plan, ADVICE_SUBROUTINE);
    drop_advice(plan, ADVICE_MEMORY);
    drop_advice(plan, ADVICE_BOX);
  }
  plan->advised = false;
  return true;
}
