/* Lua code often rounds by printing a number and reading it back, as in
 * tonumber(string.format("%.2f", x)). No string is built. A V_TEXT keeps the number and its decimal
 * places, and tonumber emits arithmetic that gives the same result. */
#include "compiler/eval/operators/operator.h"

#include "compiler/eval/luajit/luajit.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PLACES = 22 /* 10 to this power is a double */, DEFAULT_PLACES = 6 };

/* Returns the decimal places of a format that is a single %f, or -1 for any other format. */
static int decimal_places(Bytes format) {
  const char *text = format.bytes;
  if (format.length < 2 || text[0] != '%' || text[format.length - 1] != 'f') return -1;
  size_t point = 1 + strspn(text + 1, "0123456789");
  if (point > 3) return -1; /* Lua takes two digits of width, and two of precision */
  if (point == format.length - 1) return DEFAULT_PLACES;
  size_t digits = strspn(text + point + 1, "0123456789");
  if (text[point] != '.' || digits > 2 || point + digits + 2 != format.length) return -1;
  long places = digits ? strtol(text + point + 1, NULL, 10) : 0;
  return places <= MOST_PLACES ? (int)places : -1;
}

Value numeral_write(Evaluator *ev, Value format, Value number) {
  Value text = value_named(V_TEXT, to_text(ev, format).id);
  int places = format.kind == V_STRING ? decimal_places(ev->strings.items[format.id]) : -1;
  if (places < 0 || !value_is(number, NUMBERS)) return text;
  text.parts[INTEGER_PART] = ir_int(ev->ir, places);
  text.parts[FLOAT_PART] = number_as_float(ev, number);
  return text;
}

/* Veltkamp's split, into halves whose products are exact. */
static void split(Evaluator *ev, IrRef x, IrRef halves[2]) {
  IrFunction *ir = ev->ir;
  double factor = ldexp(1, (DBL_MANT_DIG + 1) / 2) + 1;
  IrRef spread = ir_binary(ir, IR_MUL, x, float_constant(ev, factor));
  halves[0] = ir_binary(ir, IR_SUB, spread, ir_binary(ir, IR_SUB, spread, x));
  halves[1] = ir_binary(ir, IR_SUB, x, halves[0]);
}

/* Returns the exact rounding error of product = a * b, by Dekker's algorithm. */
static IrRef product_error(Evaluator *ev, IrRef a, IrRef b, IrRef product) {
  IrFunction *ir = ev->ir;
  IrRef of_a[2], of_b[2], error = ir_unary(ir, IR_NEG, product);
  split(ev, a, of_a);
  split(ev, b, of_b);
  for (int i = 0; i < 4; i++)
    error = ir_binary(ir, IR_ADD, error, ir_binary(ir, IR_MUL, of_a[i / 2], of_b[i % 2]));
  return error;
}

/* C prints the decimal that is nearest to the exact value, so only a true tie goes to even.
 * LuaJIT has its own printer, which rounds a tie up. */
static IrRef round_to_places(Evaluator *ev, IrRef x, int places) {
  IrFunction *ir = ev->ir;
  double power = 1;
  ev->needs_f64 = true;
  for (int i = 0; i < places; i++) power *= 10;
  IrRef scale = float_constant(ev, power), half = float_constant(ev, 0.5);
  IrRef size = ir_unary(ir, IR_ABS, x), scaled = ir_binary(ir, IR_MUL, size, scale);
  IrRef error = product_error(ev, size, scale, scaled);
  IrRef fraction = ir_binary(ir, IR_SUB, scaled, ir_unary(ir, IR_FLOOR, scaled));
  IrRef is_inexact = ir_unary(ir, IR_NOT, ir_binary(ir, IR_EQ, error, float_constant(ev, 0)));
  IrRef is_nudged = ir_binary(ir, IR_OR, is_inexact, ir_bool(ir, host_language(ev)->follows_51));
  is_nudged = ir_binary(ir, IR_AND, ir_binary(ir, IR_EQ, fraction, half), is_nudged);
  IrRef nudged = ir_binary(ir, IR_ADD, scaled, ir_binary(ir, IR_COPYSIGN, half, error));
  IrRef digits = ir_unary(ir, IR_RINT, ir_select(ir, is_nudged, nudged, scaled));
  IrRef rounded = ir_binary(ir, IR_COPYSIGN, ir_binary(ir, IR_DIV, digits, scale), x);
  /* At or above this limit, floats are further apart than the decimal places, so x is unchanged. */
  IrRef limit = float_constant(ev, ldexp(1, DBL_MANT_DIG));
  return ir_select(ir, ir_binary(ir, IR_LT, scaled, limit), rounded, x);
}

Value numeral_read(Evaluator *ev, Value text) {
  IrFunction *ir = ev->ir;
  IrRef x = text.parts[FLOAT_PART];
  if (!x) refuse(ev, "a number made from a string that is built from run-time values");
  int places = (int)ir_at(ir, text.parts[INTEGER_PART])->imm.i;
  if (has_only_doubles(ev)) return value_float(round_to_places(ev, x, places));
  Value number = places > 0 ? value_float(round_to_places(ev, x, places))
                            : number_round(ev, IR_RINT, value_float(x));
  /* Unlike a result of math.floor, a huge value here is returned as a float, with no error. */
  number.is_whole = number.is_integral = false;
  IrRef is_finite = ir_binary(ir, IR_LT, ir_unary(ir, IR_ABS, x), float_constant(ev, INFINITY));
  return value_select(ev, is_finite, number, NIL); /* "inf" and "nan" are not numerals */
}
