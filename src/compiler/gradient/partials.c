/* Emits partial derivatives, by defining the macros in which ir/ops.h states them. */
#include "compiler/gradient/modes.h"

#define LN2 0.693147180559945309417232121458176568
#define LN10 2.30258509299404568401799145468436421
#define PI 3.14159265358979323846264338327950288
#define TWO_OVER_SQRT_PI 1.12837916709551257389615890312154517

typedef struct {
  Rule rule;
  int partials;
} RuleInfo;

#define FLAT RULE_FLAT, 0
#define CHOICE RULE_CHOICE, 0
#define MEMORY RULE_MEMORY, 0
#define BY(...) RULE_PARTIALS, 1
#define BY2(...) RULE_PARTIALS, 2
#define BY3(...) RULE_PARTIALS, 3
#define RULE_INFO(op, name, arity, class, derivatives) {derivatives},
static const RuleInfo RULES[IR_OP_COUNT] = {IR_OPERATIONS(RULE_INFO)};
#undef FLAT
#undef CHOICE
#undef MEMORY
#undef BY
#undef BY2
#undef BY3

Rule rule_of(IrOp op) {
  return RULES[op].rule;
}

int partial_count(IrOp op) {
  return RULES[op].partials;
}

static IrRef as_it_is(IrFunction *ir, IrType type, IrRef ref) {
  (void)ir, (void)type;
  return ref;
}

/* As gpu.sign: 0 at 0, and NaN at NaN. */
static IrRef sign(IrFunction *ir, IrType type, IrRef x) {
  IrRef zero = ir_float(ir, type, 0);
  IrRef otherwise =
      ir_select(ir, ir_binary(ir, IR_LT, x, zero), ir_float(ir, type, -1), ir_unary(ir, IR_ABS, x));
  return ir_select(ir, ir_binary(ir, IR_LT, zero, x), ir_float(ir, type, 1), otherwise);
}

/* REF accepts either an IrRef or a C number, which becomes a constant. */
#define REF(x) _Generic((x), IrRef : as_it_is, default : ir_float)(ir, type, x)
#define OP(op, x) ir_unary(ir, IR_##op, REF(x))
#define OP2(op, x, y) ir_binary(ir, IR_##op, REF(x), REF(y))
#define PLUS(x, y) OP2(ADD, x, y)
#define LESS(x, y) OP2(SUB, x, y)
#define TIMES(x, y) OP2(MUL, x, y)
#define OVER(x, y) OP2(DIV, x, y)
#define MINUS(x) OP(NEG, x)
#define SQUARE(x) TIMES(x, x)
#define SIGN(x) sign(ir, type, x)
#define ONE_LESS_SQUARE(x) TIMES(LESS(1, x), PLUS(1, x)) /* avoids cancellation near 1 */
#define ONE_IF(condition, x) ir_select(ir, condition, REF(1), x)
#define IS_ZERO(x) OP2(EQ, x, 0)
#define SHARE(x, whole) OVER(x, ONE_IF(IS_ZERO(whole), whole))
/* The quotient that left the remainder r. floor(a / b) could be off by one, since a / b rounds. */
#define QUOTIENT OP(RINT, OVER(LESS(a, r), b))
#define OVER_NORM(x) over_norm(ir, x, a, b)
#define SECH_SQUARED(x) sech_squared(ir, type, x)
#define DIGAMMA(x) digamma(ir, type, x)
#define POWER_RULE power_rule(ir, type, a, b)

static IrRef over_norm(IrFunction *ir, IrRef x, IrRef a, IrRef b) {
  IrRef length = ir_binary(ir, IR_HYPOT, a, b);
  return ir_binary(ir, IR_DIV, ir_binary(ir, IR_DIV, x, length), length);
}

/* A negative x is reflected. The recurrence then moves it past 10, where the asymptotic series is
 * accurate to f64. The tangent that is not used gets a harmless argument, for higher derivatives.
 */
static IrRef digamma(IrFunction *ir, IrType type, IrRef x) {
  static const double SERIES[] = {-691.0 / 32760, 1.0 / 132,  -1.0 / 240,
                                  1.0 / 252,      -1.0 / 120, 1.0 / 12};
  enum { SHIFT = 10 };
  IrRef is_negative = OP2(LT, x, 0), z = ir_select(ir, is_negative, LESS(1, x), x);
  IrRef angle = TIMES(PI, ir_select(ir, is_negative, LESS(x, OP(RINT, x)), REF(0.25)));
  IrRef far = PLUS(z, SHIFT), inverse = OVER(1, far), square = SQUARE(inverse), sum = REF(0);
  for (size_t i = 0; i < COUNT_OF(SERIES); i++) sum = TIMES(PLUS(sum, SERIES[i]), square);
  sum = PLUS(sum, TIMES(0.5, inverse));
  for (int k = SHIFT - 1; k >= 0; k--) sum = PLUS(sum, OVER(1, PLUS(z, k)));
  return LESS(LESS(OP(LOG, far), sum),
              ir_select(ir, is_negative, OVER(PI, OP(TAN, angle)), REF(0)));
}

/* 1 - tanh^2 would cancel in the tails. The select computes -abs(x), but unlike abs it has a
 * nonzero derivative at 0, which higher derivatives need. */
static IrRef sech_squared(IrFunction *ir, IrType type, IrRef x) {
  if (type == TYPE_F32) return OP(SECH_SQUARED, x);
  IrRef decay = OP(EXP, TIMES(2, ir_select(ir, OP2(LT, x, 0), x, MINUS(x))));
  IrRef sum = PLUS(1, decay);
  return OVER(TIMES(4, decay), SQUARE(sum));
}

/* The derivative of x^0 is 0 even at x = 0, where b * a^(b - 1) would be NaN. */
static IrRef power_rule(IrFunction *ir, IrType type, IrRef a, IrRef b) {
  IrRef base = ONE_IF(ir_binary(ir, IR_AND, IS_ZERO(a), IS_ZERO(b)), a);
  IrRef lowered = OP2(POW, base, LESS(b, 1));
  return TIMES(b, lowered);
}

#define FLAT 0
#define CHOICE 0
#define MEMORY 0
#define BY(first) REF(first)
#define BY2(first, second) argument == 0 ? REF(first) : REF(second)
#define BY3(first, second, third) argument == 2 ? REF(third) : BY2(first, second)
#define PARTIAL_CASE(op, name, arity, class, derivatives) \
  case IR_##op: return derivatives;

IrRef emit_partial(IrFunction *ir, IrRef ref, int argument) {
  IrValue value = *ir_at(ir, ref);
  IrType type = value.type;
  IrRef a = value.args[0], b = value.args[1], r = ref;
  switch (value.op) {
    IR_OPERATIONS(PARTIAL_CASE)
  default: return 0;
  }
}

IrRef emit_choice_condition(IrFunction *ir, IrRef ref) {
  IrValue value = *ir_at(ir, ref);
  if (value.op == IR_SELECT) return value.args[0];
  IrRef a = value.args[0], b = value.args[1];
  IrRef loses = value.op == IR_MINIMUM ? ir_binary(ir, IR_LT, b, a) : ir_binary(ir, IR_LT, a, b);
  return ir_binary(ir, IR_AND, ir_unary(ir, IR_NOT, loses), ir_binary(ir, IR_EQ, b, b));
}
