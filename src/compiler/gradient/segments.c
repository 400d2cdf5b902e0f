/* Cuts a long trace in a loop into segments. Its reverse recomputes one segment at a time, from
 * values on the tape, so that few values are live at once and they stay in registers. */
#include "compiler/gradient/reverse.h"

enum { LEAST_LINKS = 96, MOST_SEGMENTS = 8, MOST_LIVE_AT_A_CUT = 12 };

/* Partial derivatives, and values that are the same in every trip, are computed where they are
 * used. */
static bool floats(const Traces *t, const Trace *trace, IrRef ref) {
  const IrValue *value = ir_at(t->ir, ref);
  if (ref - t->primal->region.first_value >= t->primal->value_count) return true;
  for (int i = 0; i < ir_ops[value->op].arity; i++) {
    const Trace *home = trace_of_value(t, value->args[i]);
    if (home && (home == trace ? !value_floats(t, value->args[i]) : home->is_cyclic)) return false;
  }
  return ir_is_pure(value->op) || value->op == IR_ARRAY_LOAD;
}

static bool is_tied(const Traces *t, const Trace *trace, IrRef ref) {
  return trace_of_value(t, ref) == trace && !value_floats(t, ref);
}

void trace_cut(const Traces *t, Trace *trace, uint32_t *uses) {
  IrRef first = t->primal->region.first_value;
  uint32_t length = trace->links.count / MOST_SEGMENTS, link = 0;
  int64_t live = 0;
  if (length < LEAST_LINKS) length = LEAST_LINKS;
  VEC_PUSH(t->ir->arena, trace->cuts, 0);
  if (!trace->is_cyclic) return;
  VEC_EACH (ref, trace->code)
    t->value_segments[*ref - first] = floats(t, trace, *ref) ? ANY_SEGMENT : 0;
  VEC_EACH (ref, trace->code)
    for (int i = 0; !value_floats(t, *ref) && i < ir_ops[ir_at(t->ir, *ref)->op].arity; i++) {
      IrRef arg = ir_at(t->ir, *ref)->args[i];
      if (is_tied(t, trace, arg) && uses[arg - first]++ == 0)
        live += ir_at(t->ir, arg)->op == IR_PHI;
    }
  VEC_EACH (ref, trace->code) {
    const IrValue *value = ir_at(t->ir, *ref);
    if (link >= trace->cuts.items[trace->cuts.count - 1] + length && live <= MOST_LIVE_AT_A_CUT &&
        link + length / 2 <= trace->links.count)
      VEC_PUSH(t->ir->arena, trace->cuts, link);
    while (link < trace->links.count && trace->links.items[link].to == *ref) link++;
    if (value_floats(t, *ref)) continue;
    t->value_segments[*ref - first] = trace->cuts.count - 1;
    live += uses[*ref - first] > 0;
    for (int i = 0; i < ir_ops[value->op].arity; i++)
      if (is_tied(t, trace, value->args[i])) live -= --uses[value->args[i] - first] == 0;
  }
}
