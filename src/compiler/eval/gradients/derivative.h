/* The steps that f:grad and f:vjp share: seed the arguments, call the function, and differentiate
 * it. */
#ifndef GPUFUNC_COMPILER_EVAL_GRADIENTS_DERIVATIVE_H
#define GPUFUNC_COMPILER_EVAL_GRADIENTS_DERIVATIVE_H

#include "compiler/eval/gradients/nest.h"
#include "compiler/gradient/gradient.h"

/* Flattens an argument that is to have a gradient. It refuses a complex number. */
Nest variable_of(Evaluator *ev, Value argument, int position, ValueList *numbers);

bool is_integer_element(const Evaluator *ev, Value number);

/* Converts the number to a float, and makes that a seed: a variable of differentiation. */
Value add_seed(Evaluator *ev, Derivatives *wanted, Value number);

Values call_to_differentiate(Evaluator *ev, Value function, Values args);
const IrRef *take_derivatives(Evaluator *ev, Region region, const Derivatives *wanted);

#endif
