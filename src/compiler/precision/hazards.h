/* A hazard is a reason to compute a function in f64 although its arrays are f32. Most hazards
 * depend on a number's magnitude. So a translation lists the uniforms that could be hazards, with
 * their roles, and checks them again at every call. */
#ifndef GPUFUNC_COMPILER_PRECISION_HAZARDS_H
#define GPUFUNC_COMPILER_PRECISION_HAZARDS_H

#include "compiler/ir/ir.h"

#define LARGEST_OFFSET 0x1p10 /* adding it leaves 14 of the 24 bits of a value near 1 */

/* A role is a way in which a number is combined with an f32 value. hazards.c gives the magnitudes
 * that are hazardous in each role. */
typedef enum {
  ROLE_OPERAND,
  ROLE_FACTOR,
  ROLE_MAGNIFIER, /* the k of (k * x) % m, floor(k * x) or sin(k * x) */
  ROLE_OFFSET,
  ROLE_TOLERANCE,
  ROLE_LOOP_STEP,     /* or a tolerance that ends a loop, or the k of log(1 + k * x) */
  ROLE_BASE,          /* of a power */
  ROLE_INCREMENT,     /* in (x + h) - x */
  ROLE_STEP,          /* the h of f(x + h) - f(x); a hazard only with a small divisor */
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
  Roles certain; /* the roles that constants, or the code itself, violate */
} Hazards;

/* Returns the subset of `roles` in which this number is a hazard. */
Roles roles_violated(Roles roles, IrType type, Scalar number);
bool roles_need_f64(Roles violated);

/* `values` holds the current value of every uniform. */
bool hazards_need_f64(const Hazards *hazards, const IrFunction *ir, const Scalar *values);

/* Emits the same test, where `values` gives what each uniform is in `ir`. */
IrRef hazards_emit_need_f64(const Hazards *hazards, IrFunction *ir, const IrRef *values);

#endif
