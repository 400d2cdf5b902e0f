/* Signs that f32 will not do for a function. Most depend on the size of a number, so each uniform
 * number that could be a sign is listed with its roles, and is judged again at every call. */
#ifndef GPUFUNC_COMPILER_PRECISION_HAZARDS_H
#define GPUFUNC_COMPILER_PRECISION_HAZARDS_H

#include "compiler/ir/ir.h"

#define LARGEST_OFFSET 0x1p10 /* adding it leaves 14 of the 24 bits of a value near 1 */

/* The ways in which a number meets an f32 value. signs.c has the sizes that make each a sign. */
typedef enum {
  ROLE_OPERAND,
  ROLE_FACTOR,
  ROLE_MAGNIFIER, /* the k of (k * x) % m, floor(k * x) or sin(k * x) */
  ROLE_OFFSET,
  ROLE_TOLERANCE,
  ROLE_LOOP_STEP,     /* or a tolerance that ends a loop, or the k of log(1 + k * x) */
  ROLE_BASE,          /* of a power */
  ROLE_INCREMENT,     /* in (x + h) - x */
  ROLE_STEP,          /* the h of f(x + h) - f(x), which is a sign only together with a divisor */
  ROLE_RELATIVE_STEP, /* of f(x + h * y) */
  ROLE_STEP_FACTOR,   /* of f(x * h) */
  ROLE_DIVISOR,       /* of such a difference */
  ROLE_INVERSE_DIVISOR,
  ROLE_COUNT,
} Role;

typedef unsigned Roles;
#define ROLE(name) (1U << ROLE_##name)

typedef struct {
  IrRef value;
  Roles roles;
} CheckedNumber;

typedef struct {
  VEC(CheckedNumber) numbers;
  Roles certain; /* those in which the constants and the code itself are signs */
} Hazards;

/* Those of the roles in which this number is a sign. */
Roles roles_violated(Roles roles, IrType type, Scalar number);
bool roles_need_f64(Roles violated);

/* `values` has the present value of every uniform. */
bool hazards_need_f64(const Hazards *hazards, const IrFunction *ir, const Scalar *values);

#endif
