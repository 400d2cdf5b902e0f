/* The interface of the function being translated: its operands, its results and its side
 * effects. */
#ifndef GPUFUNC_COMPILER_EVAL_INTERFACE_INTERFACE_H
#define GPUFUNC_COMPILER_EVAL_INTERFACE_INTERFACE_H

#include "compiler/eval/evaluator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/passes/passes.h"

typedef struct {
  Values args;
  Value function;
  State start;  /* the state just after the operands were bound */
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

/* Returns what the function sees in place of an array. */
typedef Value ArrayBinder(Evaluator *ev, Interface *interface, Value array);

ArrayBinder bind_as_input;
/* Binds an array, or each array in a nest of tables, which it copies. */
Value bind_record(Evaluator *ev, Interface *interface, Value operand, ArrayBinder *bind_array);
/* Lets the dtype count towards the precision, and towards the dtype of the results. */
void note_operand_dtype(Evaluator *ev, Interface *interface, DType dtype);
void bind_operands(Evaluator *ev, Interface *interface);
/* Binds a stencil's `at`. Returns how many operands it consumed. */
int bind_neighbourhood(Evaluator *ev, Interface *interface, ValueList *args);

/* ---- results.c ---- */

void bind_results(Evaluator *ev, Interface *interface, Values results);
/* Drops the trailing results that are always nil or a message. It refuses if none is left. */
Values results_that_count(Evaluator *ev, Values results);
Keys record_keys(Evaluator *ev, Value tables); /* the keys that any of the tables may have */

/* ---- ../gradients/pullback.c, ../translate.c ---- */

void pull_back(Evaluator *ev, Interface *interface);   /* calls the function for f:vjp */
Path run_element(Evaluator *ev, Interface *interface); /* returns the path that returned */

/* ---- independence.c ---- */

const char *describe_cell(Evaluator *ev, const Cell *cell); /* names a written cell in a message */
/* Returns a captured cell that may be read before it is written, or NULL if there is none. */
const Cell *find_carried_cell(const Evaluator *ev);
void prove_elements_independent(Evaluator *ev, Path end, uint32_t first_entry);

/* ---- lost_writes.c ---- */

void note_write(Evaluator *ev, uint32_t id, Value value);
const Cell *find_lost_write(Evaluator *ev, const Interface *interface, const State *end);
_Noreturn void refuse_lost_write(Evaluator *ev, const Cell *cell);

/* ---- block.c ---- */

/* Numbers the code's barriers and shared arrays as ThreadBlock says. */
ThreadBlock finish_block(Evaluator *ev, Compact *code);

#endif
