/* Arrays inside a function, and the indices that a launch gives it. */
#ifndef GPUFUNC_COMPILER_EVAL_ARRAYS_ARRAY_H
#define GPUFUNC_COMPILER_EVAL_ARRAYS_ARRAY_H

#include "compiler/eval/evaluator.h"

/* ---- element.c ---- */

Value element_value(Evaluator *ev, DType dtype, IrRef real, IrRef imaginary);
bool is_complex(Evaluator *ev, Value value);
void element_cast(Evaluator *ev, DType dtype, Value value, IrRef parts[2]);

/* ---- array.c ---- */

Value array_next(Evaluator *ev, Value array, Value index); /* or nil, past the end */
Value array_length(Evaluator *ev, Value array);
Value array_get(Evaluator *ev, Value array, Value key);
Value array_element(Evaluator *ev, Value array, Values indices);
Value array_element_inside(Evaluator *ev, Value array, const IrRef *indices); /* unchecked */
bool is_proven_inside(Evaluator *ev, IrRef index, IrRef extent); /* by the call's own sizes */
void array_set(Evaluator *ev, Value array, Values indices, Value value);
Value array_atomic(Evaluator *ev, IrOp op, Value array, Values args);

/* ---- launch.c ---- */

IrRef launch_extent(Evaluator *ev, int axis);
IrRef launch_index(Evaluator *ev, int axis);      /* from 1 */
int bind_indices(Evaluator *ev, ValueList *args); /* gives how many operands that took */

#endif
