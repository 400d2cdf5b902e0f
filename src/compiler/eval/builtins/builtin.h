/* The C functions that can be translated, and the checks of their arguments. */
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

/* Each ends with an entry that has no name. */
extern const Builtin base_builtins[], math_builtins[], random_builtins[], library_builtins[],
    gpu_builtins[];

Value builtin_named(const char *name); /* or nil */
const char *builtin_short_name(const Builtin *builtin);
Values builtin_call(Evaluator *ev, Value builtin, Values args);
Values builtin_elementwise(Evaluator *ev, const Elementwise *function, Values args);
Values builtin_in_prelude(Evaluator *ev, const Builtin *self, Values args);

/* These fail as the interpreter would. What they give on a dead path is harmless. */
Value any_argument(Evaluator *ev, const Builtin *self, Values args, int index);
Value argument_of_kind(Evaluator *ev, const Builtin *self, Values args, int index, Kinds kinds,
                       const char *expected);
Value number_argument(Evaluator *ev, const Builtin *self, Values args, int index);
IrRef float_argument(Evaluator *ev, const Builtin *self, Values args, int index);
IrRef integer_argument(Evaluator *ev, const Builtin *self, Values args, int index);
Values with_default(Evaluator *ev, Values args, int index, Value fallback);

/* Calls the builtin again for each case of one argument, a union or a run-time bool. */
Values for_each_alternative(Evaluator *ev, const Builtin *self, Values args, int index);

/* Those that have files of their own. */
Values builtin_stencil_at(Evaluator *ev, const Builtin *self, Values args);
Values builtin_derivative(Evaluator *ev, const Builtin *self, Values args);
Values builtin_grad(Evaluator *ev, const Builtin *self, Values args);

#endif
