/* Computes the current values of uniforms, and records the assumptions that are made about them. */
#include "compiler/eval/values/assume.h"

#include "compiler/eval/evaluator.h"

IrRef word_value(Evaluator *ev, int word, IrType type, Known known) {
  while (ev->words.count <= (uint32_t)word) VEC_PUSH(ev->arena, ev->words, (Known){.now.i = 0});
  ev->words.items[word] = known;
  return ir_leaf(ev->ir, IR_PARAM, type, word);
}

static Known compute(const Evaluator *ev, const IrValue *value) {
  if (!value->uniform || value->op == IR_NONE || value->op == IR_CONST)
    return (Known){.now = value->imm};
  if (value->op == IR_PARAM) return ev->words.items[value->imm.i];
  Known result = {.must_vary = false};
  Scalar args[3];
  for (int i = 0; i < 3; i++) {
    args[i] = ev->known.items[value->args[i]].now;
    result.must_vary |= ev->known.items[value->args[i]].must_vary;
  }
  result.now = ir_fold(ev->ir, value, args);
  return result;
}

Known known_now(Evaluator *ev, IrRef uniform) {
  while (ev->known.count <= uniform)
    VEC_PUSH(ev->arena, ev->known, compute(ev, ir_at(ev->ir, ev->known.count)));
  return ev->known.items[uniform];
}

static bool can_pin(const Evaluator *ev, IrRef ref) {
  return ref && ir_at(ev->ir, ref)->uniform && !ir_is_const(ev->ir, ref);
}

static bool is_despecialised(const Evaluator *ev, uint64_t site) {
  for (uint32_t i = 0; i < ev->request->despecialised_count; i++)
    if (ev->request->despecialised_sites[i] == site) return true;
  return false;
}

static IrRef pin_at(Evaluator *ev, IrRef ref, uint64_t site) {
  Scalar now = known_now(ev, ref).now;
  VEC_PUSH(ev->arena, ev->pins, (Assumption){ref, {now.i, now.i}, site});
  return ir_const(ev->ir, ir_at(ev->ir, ref)->type, now);
}

IrRef pin(Evaluator *ev, IrRef ref) {
  return can_pin(ev, ref) ? pin_at(ev, ref, 0) : ref;
}

IrRef pin_if_aggressive(Evaluator *ev, IrRef ref) {
  return ev->strategy->is_aggressive ? pin(ev, ref) : ref;
}

IrRef pin_by_choice(Evaluator *ev, IrRef ref) {
  if (ev->strategy->is_aggressive || !can_pin(ev, ref)) return pin_if_aggressive(ev, ref);
  uint64_t site = current_site(ev);
  return known_now(ev, ref).must_vary || is_despecialised(ev, site) ? ref : pin_at(ev, ref, site);
}

Value pin_number(Evaluator *ev, Value value, IrRef (*how)(Evaluator *ev, IrRef ref)) {
  if (!value_is(value, NUMBERS) || !values_are_uniform(ev, &value, 1)) return value;
  if (value.kind == V_MIXED) {
    IrRef is_integer = how(ev, value.parts[0]);
    if (!ir_is_const(ev->ir, is_integer)) return value;
    value = value_mixed(ev, is_integer, value.parts[INTEGER_PART], value.parts[FLOAT_PART]);
  }
  return value.kind == V_INTEGER ? value_integer(how(ev, value.parts[INTEGER_PART]))
                                 : value_float(how(ev, value.parts[FLOAT_PART]));
}

bool assume_within(Evaluator *ev, IrRef ref, IrRange range) {
  IrRange proven = ir_at(ev->ir, ref)->range;
  if (proven.low >= range.low && proven.high <= range.high) return true;
  if (!can_pin(ev, ref)) return false;
  int64_t now = known_now(ev, ref).now.i;
  uint64_t site = current_site(ev) ^ 2; /* distinct from a pin's site at this place */
  if (now < range.low || now > range.high || is_despecialised(ev, site)) return false;
  if (proven.low > range.low) range.low = proven.low;
  if (proven.high < range.high) range.high = proven.high;
  VEC_PUSH(ev->arena, ev->bounds, (Assumption){ref, range, site});
  ir_at(ev->ir, ref)->range = range;
  return true;
}
