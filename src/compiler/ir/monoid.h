/* Recognises, by its form, a function of two elements whose left fold a tree can compute. */
#ifndef GPUFUNC_COMPILER_IR_MONOID_H
#define GPUFUNC_COMPILER_IR_MONOID_H

#include "compiler/ir/program.h"

typedef enum {
  MONOID_UNKNOWN,
  MONOID_OF_INIT,     /* associative, and init is its identity */
  MONOID_OF_IDENTITY, /* associative with another identity, so init must be combined exactly once */
  /* Associative on the values f(init, x), for which init is an identity. Both stand for the same
   * element in a fold from init. */
  MONOID_IDEMPOTENT,
} MonoidKind;

typedef struct {
  MonoidKind kind;
  Scalar identity;
} Monoid;

/* The program has two inputs and an output, all of one dtype. The verdict holds for every element,
 * NaN included, but treats float arithmetic as exact. */
Monoid monoid_of(const Program *program, const Scalar *params, Scalar init);

#endif
