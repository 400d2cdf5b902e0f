/* Recognises associative functions of two elements, whose left fold can be computed as a tree. */
#ifndef GPUFUNC_COMPILER_IR_MONOID_H
#define GPUFUNC_COMPILER_IR_MONOID_H

#include "compiler/ir/program.h"

typedef enum {
  MONOID_UNKNOWN,
  MONOID_OF_INIT,     /* associative, and init is its identity */
  MONOID_OF_IDENTITY, /* associative with another identity, so init must be combined exactly once */
  /* The function f is associative on values of the form f(init, x), and init is an identity for
   * those. In a left fold from init, f(init, x) can replace x. */
  MONOID_IDEMPOTENT,
} MonoidKind;

typedef struct {
  MonoidKind kind;
  Scalar identity;
} Monoid;

/* The program must have two inputs and one output, all of one dtype. The result holds for every
 * element, NaN included, but ignores the rounding of float arithmetic. */
Monoid monoid_of(const Program *program, const Scalar *params, Scalar init);

#endif
