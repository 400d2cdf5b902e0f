/* Captured numbers are parameters, and what is computed from them alone is uniform: the evaluator
 * can tell its present value, and may rely on that if it leaves an assumption behind. */
#ifndef GPUFUNC_COMPILER_EVAL_VALUES_ASSUME_H
#define GPUFUNC_COMPILER_EVAL_VALUES_ASSUME_H

#include "compiler/eval/values/value.h"

typedef struct {
  Scalar now;
  bool must_vary; /* comes from an array's shape, which never causes a compile by choice */
} Known;

IrRef word_value(Evaluator *ev, int word, IrType type, Known known);
Known known_now(Evaluator *ev, IrRef uniform);

/* These give a constant, and assume that it stays; or else the value itself. `pin` does it for any
 * uniform value; `pin_by_choice` not for one that has changed before, unless the plan insists. */
IrRef pin(Evaluator *ev, IrRef ref);
IrRef pin_by_choice(Evaluator *ev, IrRef ref);
IrRef pin_if_aggressive(Evaluator *ev, IrRef ref);
Value pin_number(Evaluator *ev, Value value, IrRef (*how)(Evaluator *ev, IrRef ref));

/* Narrows the range of a uniform integer or bool, if it lies there now and has not strayed. */
bool assume_within(Evaluator *ev, IrRef ref, IrRange range);

#endif
