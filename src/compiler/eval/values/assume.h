/* Specialisation on uniform values. Captured numbers are parameters, and whatever is computed from
 * them alone is uniform. The evaluator knows a uniform's current value, and may rely on it if it
 * records an Assumption, which each later call checks. */
#ifndef GPUFUNC_COMPILER_EVAL_VALUES_ASSUME_H
#define GPUFUNC_COMPILER_EVAL_VALUES_ASSUME_H

#include "compiler/eval/values/value.h"

typedef struct {
  Scalar now;
  bool must_vary; /* it depends on a shape, so it is pinned only when unavoidable */
} Known;

IrRef word_value(Evaluator *ev, int word, IrType type, Known known);
Known known_now(Evaluator *ev, IrRef uniform);

/* To pin a uniform is to replace it with its current value, and assume that this does not change.
 * These return the constant, or `ref` if they do not pin it. `pin` pins any uniform.
 * `pin_by_choice` skips one that has changed before, unless the strategy is aggressive. */
IrRef pin(Evaluator *ev, IrRef ref);
IrRef pin_by_choice(Evaluator *ev, IrRef ref);
IrRef pin_if_aggressive(Evaluator *ev, IrRef ref);
Value pin_number(Evaluator *ev, Value value, IrRef (*how)(Evaluator *ev, IrRef ref));

/* Assumes that a uniform integer or bool lies in `range`, if it does now and no such assumption has
 * failed at this site. Returns whether `ref` is now known to lie in the range. */
bool assume_within(Evaluator *ev, IrRef ref, IrRange range);

#endif
