/* What only LuaJIT's programs need. */
#ifndef GPUFUNC_COMPILER_EVAL_LUAJIT_LUAJIT_H
#define GPUFUNC_COMPILER_EVAL_LUAJIT_LUAJIT_H

#include "compiler/eval/evaluator.h"

/* ---- doubles.c ---- */

enum { SMALL_STEP = 16 };

/* Whether all numbers are doubles in the code that is running. Never in gpufunc's own code. */
bool has_only_doubles(const Evaluator *ev);

Value double_arithmetic(Evaluator *ev, Event event, Value a, Value b);
Value double_round(Evaluator *ev, IrOp op, Value a);
Value double_as_float(Evaluator *ev,
                      Value number); /* the same number, but not held as an integer */
bool double_is_positive(Evaluator *ev, Value number, int64_t least); /* and held as an integer */
bool double_is_small(Evaluator *ev, Value number, int64_t most);     /* likewise */
/* Whether a float that is whole can be held as an integer. */
IrRef double_can_be_held(Evaluator *ev, IrRef whole);

/* As number_is_whole_double, for a caller whose result depends on the answer. */
bool double_acts_as_whole(Evaluator *ev, Value number);

/* ---- cdata.c ---- */

/* Returns a part of internal/luajit.lua. */
Value luajit_part(Evaluator *ev, const char *name);
Value cdata_constant(Evaluator *ev, DType dtype, int64_t bits);
void note_cdata(Evaluator *ev);

/* An element of i64 or u64: a number if a double holds it, and otherwise a cdata. */
Value cdata_or_number(Evaluator *ev, DType dtype, IrRef element);

/* The name that `type` gives to the tables among a value's alternatives. */
Value type_of_tables(Evaluator *ev, Value value);
DType cdata_dtype(Evaluator *ev, Value value); /* if its tables are all such cdata; or DTYPE_NONE */

/* Replaces a value's cdata by the numbers to store in `dtype`. */
Value cdata_unwrap(Evaluator *ev, Value value, DType dtype);

#endif
