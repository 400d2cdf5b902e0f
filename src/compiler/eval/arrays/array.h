/* Array accesses inside a function, and the indices that a kernel or a generator is called with. */
#ifndef GPUFUNC_COMPILER_EVAL_ARRAYS_ARRAY_H
#define GPUFUNC_COMPILER_EVAL_ARRAYS_ARRAY_H

#include "compiler/eval/evaluator.h"

enum { NEAR_GRID_ORIGIN = 1 << 28 }; /* coordinates up to this keep indices within 32 bits */

/* ---- element.c ---- */

Value element_value(Evaluator *ev, DType dtype, IrRef real, IrRef imaginary);
bool is_complex(Evaluator *ev, Value value);
void element_cast(Evaluator *ev, DType dtype, Value value, IrRef parts[2]);

/* ---- array.c ---- */

Value array_next(Evaluator *ev, Value array, Value index); /* or nil, past the end */
Value array_length(Evaluator *ev, Value array);
Value array_get(Evaluator *ev, Value array, Value key);
Value array_element(Evaluator *ev, Value array, Values indices);
/* Loads an element without checking the bounds. */
Value array_element_inside(Evaluator *ev, Value array, const IrRef *indices);
void array_set(Evaluator *ev, Value array, Values indices, Value value);
Value array_atomic(Evaluator *ev, IrOp op, Value array, Values args);

/* ---- bounds.c: a proof records the bounds that it uses as assumptions ---- */

bool is_proven_inside(Evaluator *ev, IrRef index, IrRef extent); /* from 1 to `extent` */
bool is_proven_within(Evaluator *ev, IrRef ref, IrRange range);

/* ---- launch.c ---- */

IrRef launch_extent(Evaluator *ev, int axis); /* in blocks, if the kernel is cooperative */
IrRef launch_index(Evaluator *ev, int axis);  /* from 1 */
IrRef launch_position(Evaluator *ev);         /* row-major, from 0 */

/* For a cooperative kernel. The indices are from 0. */
int64_t block_size(const Evaluator *ev);
IrRef block_index(Evaluator *ev, int axis);
IrRef thread_number(Evaluator *ev);
IrRef thread_index(Evaluator *ev, int axis);

int bind_indices(Evaluator *ev, ValueList *args); /* returns how many operands it consumed */

#endif
