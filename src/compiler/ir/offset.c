/* Regroups the terms of an offset. Integer arithmetic wraps, so it is associative and
 * distributive. */
#include "compiler/ir/offset.h"

enum { MOST_EXPANSIONS = 48 };

typedef struct {
  IrRef value, factor;
} Term;

typedef struct {
  IrFunction *ir;
  Term terms[MOST_EXPANSIONS + 1]; /* in the order of their values */
  int count, expansions;
  IrRef rest, constant;
} Sum;

static void add_term(Sum *sum, IrRef value, IrRef factor) {
  int at = 0;
  while (at < sum->count && sum->terms[at].value < value) at++;
  if (at < sum->count && sum->terms[at].value == value) {
    sum->terms[at].factor = ir_binary(sum->ir, IR_ADD, sum->terms[at].factor, factor);
    return;
  }
  for (int i = sum->count++; i > at; i--) sum->terms[i] = sum->terms[i - 1];
  sum->terms[at] = (Term){value, factor};
}

static void expand(Sum *sum, IrRef ref, IrRef factor) {
  IrFunction *ir = sum->ir;
  IrValue value = *ir_at(ir, ref);
  IrRef a = value.args[0], b = value.args[1];
  bool may_expand = !value.uniform && sum->expansions++ < MOST_EXPANSIONS;
  if (value.uniform) {
    IrRef term = ir_binary(ir, IR_MUL, ref, factor);
    IrRef *total = ir_is_const(ir, term) ? &sum->constant : &sum->rest;
    *total = ir_binary(ir, IR_ADD, *total, term);
  } else if (may_expand && (value.op == IR_ADD || value.op == IR_SUB)) {
    expand(sum, a, factor);
    expand(sum, b, value.op == IR_SUB ? ir_unary(ir, IR_NEG, factor) : factor);
  } else if (may_expand && value.op == IR_MUL && ir_at(ir, b)->uniform) {
    expand(sum, a, ir_binary(ir, IR_MUL, factor, b));
  } else if (may_expand && value.op == IR_MUL && ir_at(ir, a)->uniform) {
    expand(sum, b, ir_binary(ir, IR_MUL, factor, a));
  } else {
    add_term(sum, ref, factor);
  }
}

IrRef ir_separate_offset(IrFunction *ir, IrRef offset, bool keeps_constant) {
  Sum sum = {.ir = ir, .rest = ir_int(ir, 0), .constant = ir_int(ir, 0)};
  expand(&sum, offset, ir_int(ir, 1));
  IrRef total = ir_int(ir, 0);
  for (int i = 0; i < sum.count; i++)
    total = ir_binary(ir, IR_ADD, total,
                      ir_binary(ir, IR_MUL, sum.terms[i].value, sum.terms[i].factor));
  if (keeps_constant)
    return ir_binary(ir, IR_ADD, ir_binary(ir, IR_ADD, total, sum.rest), sum.constant);
  return ir_binary(ir, IR_ADD, total, ir_binary(ir, IR_ADD, sum.rest, sum.constant));
}
