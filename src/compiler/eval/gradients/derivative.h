/* The steps of a call that is differentiated: seed the arguments, call, and take the slopes. */
#ifndef GPUFUNC_COMPILER_EVAL_GRADIENTS_DERIVATIVE_H
#define GPUFUNC_COMPILER_EVAL_GRADIENTS_DERIVATIVE_H

#include "compiler/eval/gradients/nest.h"
#include "compiler/gradient/gradient.h"

/* Takes apart an argument that is to have a gradient, refusing a complex one. */
Nest variable_of(Evaluator *ev, Value argument, int position, ValueList *numbers);

bool is_integer_element(const Evaluator *ev, Value number); /* of an operand's array */

/* The number as a float that the region's slopes are taken with respect to. */
Value add_seed(Evaluator *ev, Derivatives *wanted, Value number);

Values call_to_differentiate(Evaluator *ev, Value function, Values args);
const IrRef *take_derivatives(Evaluator *ev, Region region, const Derivatives *wanted);

#endif
