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

static const Roles STEPS = ROLE(STEP) | ROLE(RELATIVE_STEP) | ROLE(STEP_FACTOR);
static const Roles DIVISORS = ROLE(DIVISOR) | ROLE(INVERSE_DIVISOR);

bool roles_need_f64(Roles violated) {
  return violated & ~(STEPS | DIVISORS) || (violated & STEPS && violated & DIVISORS);
}

bool hazards_need_f64(const Hazards *hazards, const IrFunction *ir, const Scalar *values) {
  Roles violated = hazards->certain;
  VEC_EACH (number, hazards->numbers)
    violated |=
        roles_violated(number->roles, ir_at(ir, number->value)->type, values[number->value]);
  return roles_need_f64(violated);
}

static IrRef emit_violation(IrFunction *ir, Role role, IrRef number) {
  IrRef magnitude = ir_unary(ir, IR_ABS, ir_convert(ir, TYPE_F64, number));
  IrRef distance = ir_unary(
      ir, IR_ABS, ir_binary(ir, IR_SUB, magnitude, ir_float(ir, TYPE_F64, LIMITS[role].centre)));
  IrRef is_small = ir_binary(
      ir, IR_AND, ir_binary(ir, IR_LT, distance, ir_float(ir, TYPE_F64, LIMITS[role].low)),
      ir_binary(ir, IR_LT, ir_float(ir, TYPE_F64, LIMITS[role].ignored), distance));
  IrRef is_large = ir_binary(ir, IR_LT, ir_float(ir, TYPE_F64, LIMITS[role].high), distance);
  return ir_binary(ir, IR_AND, ir_binary(ir, IR_OR, is_small, is_large),
                   ir_binary(ir, IR_LT, magnitude, ir_float(ir, TYPE_F64, INFINITY)));
}

IrRef hazards_emit_need_f64(const Hazards *hazards, IrFunction *ir, const IrRef *values) {
  const Roles groups[] = {~(STEPS | DIVISORS), STEPS, DIVISORS};
  IrRef violated[COUNT_OF(groups)];
  for (size_t i = 0; i < COUNT_OF(groups); i++) {
    violated[i] = ir_bool(ir, hazards->certain & groups[i]);
    VEC_EACH (number, hazards->numbers)
      for (Roles roles = number->roles & groups[i]; roles; roles &= roles - 1)
        violated[i] = ir_binary(ir, IR_OR, violated[i],
                                emit_violation(ir, __builtin_ctz(roles), values[number->value]));
  }
  return ir_binary(ir, IR_OR, violated[0], ir_binary(ir, IR_AND, violated[1], violated[2]));
}
