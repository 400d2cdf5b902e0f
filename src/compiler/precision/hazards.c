/* The magnitudes at which a number is a hazard, for each role. */
#include "compiler/precision/hazards.h"

#include <float.h>
#include <math.h>

/* A number is a hazard if the distance of its magnitude from `centre` is below `low` or above
 * `high`. A distance of at most `ignored` is safe, and so are infinities and NaN, which f32 holds
 * exactly. */
static const struct {
  double low, high, centre, ignored;
} LIMITS[ROLE_COUNT] = {
    [ROLE_OPERAND] = {.low = FLT_MIN, .high = FLT_MAX},
    /* A product of four factors beyond these leaves f32's range. */
    [ROLE_FACTOR] = {.low = 0x1p-32, .high = 0x1p32},
    [ROLE_MAGNIFIER] = {.high = 0x1p12},
    [ROLE_OFFSET] = {.high = LARGEST_OFFSET},
    /* A bound such as 1e-30 guards against underflow. It is too small to be a tolerance even in
     * f64. */
    [ROLE_TOLERANCE] = {.low = 0x1p-20, .high = INFINITY, .ignored = 0x1p-96},
    [ROLE_LOOP_STEP] = {.low = 0x1p-14, .high = INFINITY},
    [ROLE_BASE] = {.low = 0x1p-8, .high = INFINITY, .centre = 1},
    [ROLE_INCREMENT] = {.low = 0x1p-8, .high = INFINITY},
    [ROLE_STEP] = {.low = 0x1p-8, .high = INFINITY},
    [ROLE_RELATIVE_STEP] = {.low = 0x1p-12, .high = INFINITY},
    [ROLE_STEP_FACTOR] = {.low = 0x1p-12, .high = INFINITY, .centre = 1},
    [ROLE_DIVISOR] = {.low = 0x1p-8, .high = INFINITY},
    [ROLE_INVERSE_DIVISOR] = {.high = 0x1p8},
};

Roles roles_violated(Roles roles, IrType type, Scalar number) {
  double magnitude = fabs(ir_is_float(type) ? number.f : (double)number.i);
  Roles violated = 0;
  for (; roles && magnitude < INFINITY; roles &= roles - 1) {
    int role = __builtin_ctz(roles);
    double distance = fabs(magnitude - LIMITS[role].centre);
    if (distance > LIMITS[role].high ||
        (distance < LIMITS[role].low && distance > LIMITS[role].ignored))
      violated |= 1U << role;
  }
  return violated;
}

bool roles_need_f64(Roles violated) {
  const Roles steps = ROLE(STEP) | ROLE(RELATIVE_STEP) | ROLE(STEP_FACTOR);
  const Roles divisors = ROLE(DIVISOR) | ROLE(INVERSE_DIVISOR);
  return violated & ~(steps | divisors) || (violated & steps && violated & divisors);
}

bool hazards_need_f64(const Hazards *hazards, const IrFunction *ir, const Scalar *values) {
  Roles violated = hazards->certain;
  VEC_EACH (number, hazards->numbers)
    violated |=
        roles_violated(number->roles, ir_at(ir, number->value)->type, values[number->value]);
  return roles_need_f64(violated);
}
