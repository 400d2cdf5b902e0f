/* The boundary of the function being translated: operands come in, and results go out. */
#ifndef GPUFUNC_COMPILER_EVAL_INTERFACE_INTERFACE_H
#define GPUFUNC_COMPILER_EVAL_INTERFACE_INTERFACE_H

#include "compiler/eval/evaluator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/passes/passes.h"

typedef struct {
  Values args;
  Value function;
  State start;  /* once the operands are bound */
  Value target; /* the first operand, as it was given */
  Handles inputs, targets;
  VEC(DType) input_dtypes, output_dtypes;
  IrRefs outputs;
  VEC(ResultNode) results;
  Taps taps;
  Pullback pullback;
  DType float_dtype; /* of the float operands, promoted; or DTYPE_NONE */
} Interface;

/* ---- operands.c, stencil.c ---- */

Value bind_element(Evaluator *ev, Interface *interface, DType dtype); /* as one more input */
void bind_operands(Evaluator *ev, Interface *interface);
int bind_neighbourhood(Evaluator *ev, Interface *interface, ValueList *args); /* as bind_indices */

/* ---- results.c ---- */

void bind_results(Evaluator *ev, Interface *interface, Values results);
Values results_that_count(Evaluator *ev, Values results); /* at least one */
Keys record_keys(Evaluator *ev, Value tables); /* those that any of the tables may have */

/* ---- ../gradients/pullback.c, ../translate.c ---- */

void pull_back(Evaluator *ev, Interface *interface);   /* in place of the call and its results */
Path run_element(Evaluator *ev, Interface *interface); /* gives the path that returned */

/* ---- scratch.c ---- */

const char *describe_cell(Evaluator *ev, const Cell *cell); /* one that has been written */
const Cell *find_carried_cell(const Evaluator *ev);         /* read first, and written; or NULL */
void prove_elements_independent(Evaluator *ev, Path end, uint32_t first_entry);

/* ---- lost_writes.c ---- */

void note_write(Evaluator *ev, uint32_t id, Value value);
const Cell *find_lost_write(Evaluator *ev, const Interface *interface, const State *end);
_Noreturn void refuse_lost_write(Evaluator *ev, const Cell *cell);

#endif
