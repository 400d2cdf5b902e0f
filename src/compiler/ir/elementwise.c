/* The table of elementwise functions, and the IR of those that are more than one operation. */
#include "compiler/ir/elementwise.h"

#include <math.h>

static bool takes_floats(const IrFunction *ir, const IrRef *args) {
  return ir_is_float(ir_at(ir, args[0])->type);
}

static IrRef number_like(IrFunction *ir, IrRef model, double number) {
  IrType type = ir_at(ir, model)->type;
  return ir_is_float(type) ? ir_float(ir, type, number) : ir_int(ir, (int64_t)number);
}

static IrRef emit_plain(IrFunction *ir, const Elementwise *self, const IrRef *args,
                        bool is_unsigned) {
  (void)is_unsigned;
  return self->arity == 1 ? ir_unary(ir, self->op, args[0])
                          : ir_binary(ir, self->op, args[0], args[1]);
}

static IrRef emit_rounding(IrFunction *ir, const Elementwise *self, const IrRef *args,
                           bool is_unsigned) {
  return takes_floats(ir, args) ? emit_plain(ir, self, args, is_unsigned) : args[0];
}

static IrRef emit_abs(IrFunction *ir, const Elementwise *self, const IrRef *args,
                      bool is_unsigned) {
  return is_unsigned ? args[0] : emit_plain(ir, self, args, false);
}

static IrRef extreme(IrFunction *ir, IrOp op, IrRef a, IrRef b, bool is_unsigned) {
  if (!is_unsigned) return ir_binary(ir, op, a, b);
  IrRef less = ir_binary(ir, IR_ULT, a, b);
  return op == IR_MINIMUM ? ir_select(ir, less, a, b) : ir_select(ir, less, b, a);
}

static IrRef emit_extreme(IrFunction *ir, const Elementwise *self, const IrRef *args,
                          bool is_unsigned) {
  return extreme(ir, self->op, args[0], args[1], is_unsigned);
}

static IrRef emit_clamp(IrFunction *ir, const Elementwise *self, const IrRef *args,
                        bool is_unsigned) {
  (void)self;
  IrRef raised = extreme(ir, IR_MAXIMUM, args[0], args[1], is_unsigned);
  return extreme(ir, IR_MINIMUM, raised, args[2], is_unsigned);
}

static IrRef emit_sign(IrFunction *ir, const Elementwise *self, const IrRef *args,
                       bool is_unsigned) {
  (void)self;
  IrRef x = args[0], zero = number_like(ir, x, 0);
  IrRef zero_or_nan = takes_floats(ir, args) ? ir_unary(ir, IR_ABS, x) : zero;
  IrRef positive = ir_binary(ir, is_unsigned ? IR_ULT : IR_LT, zero, x);
  IrRef negative = ir_binary(ir, IR_LT, x, zero);
  IrRef otherwise = ir_select(ir, negative, number_like(ir, x, -1), zero_or_nan);
  return ir_select(ir, positive, number_like(ir, x, 1), otherwise);
}

static IrRef emit_isnan(IrFunction *ir, const Elementwise *self, const IrRef *args,
                        bool is_unsigned) {
  (void)self, (void)is_unsigned;
  return ir_unary(ir, IR_NOT, ir_binary(ir, IR_EQ, args[0], args[0]));
}

static IrRef emit_against_infinity(IrFunction *ir, const Elementwise *self, const IrRef *args,
                                   bool is_unsigned) {
  (void)is_unsigned;
  if (!takes_floats(ir, args)) return ir_bool(ir, self->op == IR_LT);
  IrRef size = ir_unary(ir, IR_ABS, args[0]);
  return ir_binary(ir, self->op, size, number_like(ir, size, INFINITY));
}

static IrRef emit_signbit(IrFunction *ir, const Elementwise *self, const IrRef *args,
                          bool is_unsigned) {
  (void)self;
  IrRef x = args[0];
  if (is_unsigned) return ir_bool(ir, false);
  if (takes_floats(ir, args)) x = ir_binary(ir, IR_COPYSIGN, number_like(ir, x, 1), x);
  return ir_binary(ir, IR_LT, x, number_like(ir, x, 0));
}

const Elementwise elementwise_functions[] = {
    {"sqrt", 1, ELEMENTWISE_FLOAT, IR_SQRT, emit_plain},
    {"cbrt", 1, ELEMENTWISE_FLOAT, IR_CBRT, emit_plain},
    {"hypot", 2, ELEMENTWISE_FLOAT, IR_HYPOT, emit_plain},
    {"exp", 1, ELEMENTWISE_FLOAT, IR_EXP, emit_plain},
    {"exp2", 1, ELEMENTWISE_FLOAT, IR_EXP2, emit_plain},
    {"expm1", 1, ELEMENTWISE_FLOAT, IR_EXPM1, emit_plain},
    {"log", 1, ELEMENTWISE_FLOAT, IR_LOG, emit_plain},
    {"log2", 1, ELEMENTWISE_FLOAT, IR_LOG2, emit_plain},
    {"log10", 1, ELEMENTWISE_FLOAT, IR_LOG10, emit_plain},
    {"log1p", 1, ELEMENTWISE_FLOAT, IR_LOG1P, emit_plain},
    {"sin", 1, ELEMENTWISE_FLOAT, IR_SIN, emit_plain},
    {"cos", 1, ELEMENTWISE_FLOAT, IR_COS, emit_plain},
    {"tan", 1, ELEMENTWISE_FLOAT, IR_TAN, emit_plain},
    {"asin", 1, ELEMENTWISE_FLOAT, IR_ASIN, emit_plain},
    {"acos", 1, ELEMENTWISE_FLOAT, IR_ACOS, emit_plain},
    {"atan", 1, ELEMENTWISE_FLOAT, IR_ATAN, emit_plain},
    {"atan2", 2, ELEMENTWISE_FLOAT, IR_ATAN2, emit_plain},
    {"sinh", 1, ELEMENTWISE_FLOAT, IR_SINH, emit_plain},
    {"cosh", 1, ELEMENTWISE_FLOAT, IR_COSH, emit_plain},
    {"tanh", 1, ELEMENTWISE_FLOAT, IR_TANH, emit_plain},
    {"asinh", 1, ELEMENTWISE_FLOAT, IR_ASINH, emit_plain},
    {"acosh", 1, ELEMENTWISE_FLOAT, IR_ACOSH, emit_plain},
    {"atanh", 1, ELEMENTWISE_FLOAT, IR_ATANH, emit_plain},
    {"erf", 1, ELEMENTWISE_FLOAT, IR_ERF, emit_plain},
    {"erfc", 1, ELEMENTWISE_FLOAT, IR_ERFC, emit_plain},
    {"lgamma", 1, ELEMENTWISE_FLOAT, IR_LGAMMA, emit_plain},
    {"copysign", 2, ELEMENTWISE_FLOAT, IR_COPYSIGN, emit_plain},
    {"floor", 1, ELEMENTWISE_SAME, IR_FLOOR, emit_rounding},
    {"ceil", 1, ELEMENTWISE_SAME, IR_CEIL, emit_rounding},
    {"trunc", 1, ELEMENTWISE_SAME, IR_TRUNC, emit_rounding},
    {"round", 1, ELEMENTWISE_SAME, IR_RINT, emit_rounding},
    {"abs", 1, ELEMENTWISE_SAME, IR_ABS, emit_abs},
    {"sign", 1, ELEMENTWISE_SAME, IR_NONE, emit_sign},
    {"minimum", 2, ELEMENTWISE_SAME, IR_MINIMUM, emit_extreme},
    {"maximum", 2, ELEMENTWISE_SAME, IR_MAXIMUM, emit_extreme},
    {"clamp", 3, ELEMENTWISE_SAME, IR_NONE, emit_clamp},
    {"isnan", 1, ELEMENTWISE_TEST, IR_NONE, emit_isnan},
    {"isinf", 1, ELEMENTWISE_TEST, IR_EQ, emit_against_infinity},
    {"isfinite", 1, ELEMENTWISE_TEST, IR_LT, emit_against_infinity},
    {"signbit", 1, ELEMENTWISE_TEST, IR_NONE, emit_signbit},
};

const int elementwise_function_count = COUNT_OF(elementwise_functions);
