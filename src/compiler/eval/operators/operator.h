/* Lua's operators and conversions, on values of any kind. */
#ifndef GPUFUNC_COMPILER_EVAL_OPERATORS_OPERATOR_H
#define GPUFUNC_COMPILER_EVAL_OPERATORS_OPERATOR_H

#include "compiler/eval/evaluator.h"

/* ---- number.c ---- */

static inline IrRef float_constant(Evaluator *ev, double number) {
  return ir_float(ev->ir, TYPE_F64, number);
}

/* The significand's bits in the narrowest float type that the call may use. */
static inline int significand_bits(const Evaluator *ev) {
  return ev->precision == TYPE_F32 ? 24 : 53;
}

Value number_arithmetic(Evaluator *ev, Event event, Value a, Value b);
IrRef number_compare(Evaluator *ev, Event event, Value a, Value b);
Value number_divide(Evaluator *ev, IrOp op, Value a, Value b, const char *if_zero);
Value number_negate(Evaluator *ev, IrOp op, Value a); /* IR_NEG or IR_ABS */
Value number_round(Evaluator *ev, IrOp op, Value a);  /* as math.floor does */
Value number_either(Evaluator *ev, IrRef is_integer, IrRef integer, IrRef otherwise);
IrRef number_scale(Evaluator *ev, IrRef x, IrRef exponent); /* x * 2^exponent */

/* ---- operator.c: Lua's operators on any values, with their metamethods ---- */

Value metatable_of(Evaluator *ev, Value value); /* of a table; nil for anything else */
Value metamethod(Evaluator *ev, Value value, const char *name);
Value operate(Evaluator *ev, Event event, Value a, Value b);
IrRef compare(Evaluator *ev, Event event, Value a, Value b);
IrRef raw_equal(Evaluator *ev, Value a, Value b);
Value binary_metamethod(Evaluator *ev, Value a, Value b, const char *name);
/* Refuses `use` of a value, such as a userdata, whose behaviour only the interpreter knows. */
void refuse_foreign(Evaluator *ev, Value value, const char *use);

/* The host's words for an operand of the wrong type, as in "a nil value (local 'x')". */
const char *wrong_operand(Evaluator *ev, Value value, int operand);

/* ---- access.c ---- */

Value length_of(Evaluator *ev, Value value);
Value index_get(Evaluator *ev, Value object, Value key);
Value list_get(Evaluator *ev, Value list, Value index); /* as ipairs and unpack read */
void index_set(Evaluator *ev, Value object, Value key, Value value);

/* ---- text.c ---- */

Value concatenate(Evaluator *ev, Value a, Value b);
Value to_text(Evaluator *ev, Value value);
const char *key_text(Evaluator *ev, Key key); /* for a message */
Values call_pure(Evaluator *ev, const char *name, Values args);
Value to_number(Evaluator *ev, Value value); /* or nil */

/* ---- numeral.c ---- */

Value numeral_write(Evaluator *ev, Value format, Value number); /* a V_TEXT, for any format */
Value numeral_read(Evaluator *ev, Value text); /* refuses unless the V_TEXT has kept its number */

#endif
