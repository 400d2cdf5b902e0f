/* The builtins: the C functions that can be translated, and the checks of their arguments. */
#ifndef GPUFUNC_COMPILER_EVAL_BUILTINS_BUILTIN_H
#define GPUFUNC_COMPILER_EVAL_BUILTINS_BUILTIN_H

#include "compiler/eval/evaluator.h"
#include "compiler/ir/elementwise.h"

typedef struct Builtin Builtin;
struct Builtin {
  const char *name;
  Values (*call)(Evaluator *ev, const Builtin *self, Values args);
  int detail;
};

/* Each list ends with an entry whose name is NULL. */
extern const Builtin base_builtins[], math_builtins[], random_builtins[], library_builtins[],
    gpu_builtins[], block_builtins[], luajit_builtins[];

Value builtin_named(const char *name);   /* or nil */
const char *builtin_name(Value builtin); /* an elementwise function's has no prefix */
const char *builtin_short_name(const Builtin *builtin);
Values builtin_call(Evaluator *ev, Value builtin, Values args);
Values builtin_call_as_in_54(Evaluator *ev, const Builtin *self, Values args);
Values builtin_elementwise(Evaluator *ev, const Elementwise *function, Values args);
Values builtin_in_prelude(Evaluator *ev, const Builtin *self, Values args);

/* These check an argument, and fail as the interpreter would. On a dead path they return a
 * dummy. */
Value any_argument(Evaluator *ev, const Builtin *self, Values args, int index);
Value argument_of_kind(Evaluator *ev, const Builtin *self, Values args, int index, Kinds kinds,
                       const char *expected);
Value number_argument(Evaluator *ev, const Builtin *self, Values args, int index);
IrRef float_argument(Evaluator *ev, const Builtin *self, Values args, int index);
Values one_float(Evaluator *ev, IrRef ref);
IrRef integer_argument(Evaluator *ev, const Builtin *self, Values args, int index);
Values with_default(Evaluator *ev, Values args, int index, Value fallback);

/* Calls the builtin once for each case of argument `index`, which is a union or a run-time bool. */
Values for_each_alternative(Evaluator *ev, const Builtin *self, Values args, int index);

/* These are defined in random.c, interface/stencil.c and gradients/derivative.c. */
Values builtin_random_double(Evaluator *ev, const Builtin *self, Values args);
Values builtin_seed_double(Evaluator *ev, const Builtin *self, Values args);
Values builtin_stencil_at(Evaluator *ev, const Builtin *self, Values args);
Values builtin_derivative(Evaluator *ev, const Builtin *self, Values args);
Values builtin_grad(Evaluator *ev, const Builtin *self, Values args);

#endif
