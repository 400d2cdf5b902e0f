/* A value taken apart down to its numbers, so that it can be put together again with others. */
#ifndef GPUFUNC_COMPILER_EVAL_GRADIENTS_NEST_H
#define GPUFUNC_COMPILER_EVAL_GRADIENTS_NEST_H

#include "compiler/eval/evaluator.h"

typedef enum {
  NEST_OTHER, /* has no number in it */
  NEST_NUMBER,
  NEST_RECORD,
  NEST_UNION,
  NEST_CYCLE, /* a record that it is itself part of */
} NestKind;

typedef struct Nest Nest;
struct Nest {
  NestKind kind;
  Value value, metatable;
  Key key;         /* in a record */
  IrRef guard;     /* in a union */
  uint32_t number; /* its place among the numbers; for a cycle, the record's depth */
  VEC(Nest) parts;
};

/* Appends the numbers to the list. The path may die. */
Nest nest_of(Evaluator *ev, Value value, ValueList *numbers);

/* A copy for a function to be differentiated in, with these in place of the numbers. */
Value nest_as_argument(Evaluator *ev, const Nest *nest, const Value *numbers);

/* A copy whose records have only the fields that lead to one of these that is not nil. */
Value nest_as_derivatives(Evaluator *ev, const Nest *nest, const Value *numbers);

bool nest_holds_complex(Evaluator *ev, const Nest *nest);

#endif
