/* A Nest is the tree structure of a value, with its numbers moved to a flat list. It can rebuild
 * the value with other numbers in their places. */
#ifndef GPUFUNC_COMPILER_EVAL_GRADIENTS_NEST_H
#define GPUFUNC_COMPILER_EVAL_GRADIENTS_NEST_H

#include "compiler/eval/evaluator.h"

typedef enum {
  NEST_OTHER, /* has no number in it */
  NEST_NUMBER,
  NEST_RECORD,
  NEST_UNION,
  NEST_CYCLE, /* a reference to an enclosing record */
} NestKind;

typedef struct Nest Nest;
struct Nest {
  NestKind kind;
  Value value, metatable;
  Key key;         /* in a record */
  IrRef guard;     /* in a union */
  uint32_t number; /* its index in the list; for a cycle, the enclosing record's depth */
  VEC(Nest) parts;
};

/* Flattens `value`, and appends its numbers to `numbers`. The path may be dead afterwards. */
Nest nest_of(Evaluator *ev, Value value, ValueList *numbers);

/* Rebuilds the value with `numbers` in place of its own, to pass to the differentiated function. */
Value nest_as_argument(Evaluator *ev, const Nest *nest, const Value *numbers);

/* Rebuilds the value from `numbers`, and omits the fields that hold no number or whose number is
 * nil. */
Value nest_as_derivatives(Evaluator *ev, const Nest *nest, const Value *numbers);

bool nest_holds_complex(Evaluator *ev, const Nest *nest);

#endif
