/* Turns float atomics into integer ones, so that the sums' bits repeat: see derived.h. */
#include "compiler/gradient/derivation.h"

#include <math.h>

enum { HIGH_BITS = 30, LOW_BITS = 31 };

typedef struct {
  IrFunction *ir;
  int64_t array;
  IrRef first_word;
} Sum;

static IrRef touch(Sum sum, IrOp op, int word, IrRef value) {
  IrFunction *ir = sum.ir;
  return emit_access(ir, op, TYPE_I64, sum.array,
                     ir_binary(ir, IR_ADD, sum.first_word, ir_int(ir, word)), value);
}

static IrRef scaled(IrFunction *ir, IrRef value, IrRef exponent) {
  return ir_binary(ir, IR_LDEXP, value, ir_convert(ir, TYPE_I32, exponent));
}

static void note_exponent(Sum sum, IrRef term) {
  IrFunction *ir = sum.ir;
  IrRef infinity = ir_float(ir, ir_at(ir, term)->type, INFINITY);
  IrRef is_finite = ir_binary(ir, IR_LT, ir_unary(ir, IR_ABS, term), infinity);
  IrRef exponent = ir_convert(ir, TYPE_I64, ir_unary(ir, IR_LOGB, term));
  touch(sum, IR_ATOMIC_MAX, 0,
        ir_select(ir, is_finite, ir_binary(ir, IR_ADD, exponent, ir_int(ir, EXACT_BIAS)),
                  ir_int(ir, EXACT_NOT_FINITE)));
}

static void add_term(Sum sum, IrRef term) {
  IrFunction *ir = sum.ir;
  IrRef greatest = touch(sum, IR_ARRAY_LOAD, 0, 0);
  IrType type = ir_at(ir, term)->type;
  IrRef is_finite = ir_binary(ir, IR_LT, greatest, ir_int(ir, EXACT_NOT_FINITE));
  IrRef fixed =
      scaled(ir, term, ir_binary(ir, IR_SUB, ir_int(ir, EXACT_BIAS + HIGH_BITS), greatest));
  IrRef high = ir_unary(ir, IR_RINT, fixed);
  IrRef low =
      ir_unary(ir, IR_RINT, scaled(ir, ir_binary(ir, IR_SUB, fixed, high), ir_int(ir, LOW_BITS)));
  IrRef words[] = {high, low};
  IrRef is_within[] = {ir_binary(ir, IR_LT, term, ir_float(ir, type, INFINITY)),
                       ir_binary(ir, IR_LT, ir_float(ir, type, -INFINITY), term)};
  for (int i = 0; i < 2; i++) {
    IrRef word = ir_select(ir, is_finite, ir_convert(ir, TYPE_I64, words[i]),
                           ir_convert(ir, TYPE_I64, ir_unary(ir, IR_NOT, is_within[i])));
    uint32_t next = branch_off(ir, ir_unary(ir, IR_NOT, ir_binary(ir, IR_EQ, word, ir_int(ir, 0))));
    touch(sum, IR_ATOMIC_ADD, 1 + i, word);
    ir_jump(ir, next, NULL, 0);
    ir->current = next;
  }
}

static IrRef lower_access(Derivation *d, IrRef ref, IrValue access) {
  (void)ref;
  IrFunction *ir = d->ir;
  if (access.op != IR_ATOMIC_ADD) return ir_emit(ir, access);
  d->arrays.items[access.imm.i] = DTYPE_I64;
  IrRef term = access.args[1];
  Sum sum = {ir, access.imm.i, ir_binary(ir, IR_MUL, access.args[0], ir_int(ir, EXACT_WORDS))};
  uint32_t after = branch_off(
      ir, ir_unary(ir, IR_NOT, ir_binary(ir, IR_EQ, term, ir_float(ir, access.type, 0))));
  uint32_t first_run = branch_off(ir, ir_leaf(ir, IR_PARAM, TYPE_BOOL, d->original->params.count));
  add_term(sum, term);
  ir_jump(ir, after, NULL, 0);
  ir->current = first_run;
  note_exponent(sum, term);
  ir_jump(ir, after, NULL, 0);
  ir->current = after;
  return 0;
}

static void build_exact_sums(Derivation *d) {
  IrRefs outputs = derivation_copy(d, lower_access);
  VEC_COPY(&d->arena, d->outputs, d->original->outputs);
  ir_return(d->ir, outputs.items, outputs.count);
}

const Derived *program_with_exact_sums(Program *program, Error *error) {
  return derive(program, build_exact_sums, NULL, error);
}
