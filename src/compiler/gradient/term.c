/* Arithmetic on tangents and adjoints. An empty term is replaced by 0 as late as possible, so a
 * chain of products needs one select rather than one for each product. */
#include "compiler/gradient/modes.h"

static bool is_always(const IrFunction *ir, IrRef condition, bool truth) {
  return ir_is_const(ir, condition) && ir_at(ir, condition)->imm.i == truth;
}

Term term_of(IrFunction *ir, IrRef value) {
  return (Term){value, ir_bool(ir, true), true, false};
}

static IrRef is_zero(IrFunction *ir, IrRef value) {
  return ir_binary(ir, IR_EQ, value, ir_float(ir, ir_at(ir, value)->type, 0));
}

Term term_of_weight(IrFunction *ir, IrRef weight, bool is_nested) {
  Term term = term_of(ir, weight);
  if (!is_nested) term.is_active = ir_unary(ir, IR_NOT, is_zero(ir, weight));
  term.is_guarded = is_nested;
  return is_always(ir, term.is_active, false) ? (Term){0} : term;
}

IrRef term_is_active(IrFunction *ir, Term term) {
  return term.value ? term.is_active : ir_bool(ir, false);
}

IrRef term_number(IrFunction *ir, Term term, IrType type) {
  IrRef zero = ir_float(ir, type, 0);
  if (!term.value) return zero;
  return term.is_zero_if_empty ? term.value : ir_select(ir, term.is_active, term.value, zero);
}

Term term_times(IrFunction *ir, Term term, IrRef factor) {
  if (!term.value) return term;
  IrType type = ir_at(ir, factor)->type;
  term.value = ir_convert(ir, type, term.value);
  if (factor == ir_float(ir, type, 1)) return term;
  IrRef product = factor == ir_float(ir, type, -1) ? ir_unary(ir, IR_NEG, term.value)
                                                   : ir_binary(ir, IR_MUL, term.value, factor);
  if (term.is_guarded) {
    IrRef is_nan = ir_unary(ir, IR_NOT, ir_binary(ir, IR_EQ, product, product));
    product = ir_select(ir, ir_binary(ir, IR_AND, is_zero(ir, term.value), is_nan),
                        ir_float(ir, type, 0), product);
  }
  term.value = product;
  term.is_zero_if_empty = is_always(ir, term.is_active, true);
  return term;
}

Term term_if(IrFunction *ir, Term term, IrRef condition) {
  if (!term.value || is_always(ir, condition, true)) return term;
  if (is_always(ir, condition, false)) return (Term){0};
  return (Term){term.value, ir_binary(ir, IR_AND, term.is_active, condition), false,
                term.is_guarded};
}

Term term_plus(IrFunction *ir, Term a, Term b) {
  if (!a.value || !b.value) return a.value ? a : b;
  if (a.is_active == b.is_active)
    return (Term){ir_binary(ir, IR_ADD, a.value, b.value), a.is_active,
                  a.is_zero_if_empty && b.is_zero_if_empty, a.is_guarded && b.is_guarded};
  IrType type = ir_at(ir, a.value)->type;
  IrRef first = term_number(ir, a, type), second = term_number(ir, b, type);
  IrRef sum = ir_binary(ir, IR_ADD, first, second);
  return (Term){sum, ir_binary(ir, IR_OR, a.is_active, b.is_active), true,
                a.is_guarded && b.is_guarded};
}

Term term_select(IrFunction *ir, IrRef condition, Term if_true, Term if_false) {
  if (!if_false.value) return term_if(ir, if_true, condition);
  if (!if_true.value) return term_if(ir, if_false, ir_unary(ir, IR_NOT, condition));
  IrRef value = ir_select(ir, condition, if_true.value, if_false.value);
  return (Term){value, ir_select(ir, condition, if_true.is_active, if_false.is_active),
                if_true.is_zero_if_empty && if_false.is_zero_if_empty, false};
}

void term_add_to_local(IrFunction *ir, uint32_t local, IrRef index, Term term) {
  if (!term.value) return;
  IrRef before = ir_load_local(ir, local, index), sum = ir_binary(ir, IR_ADD, before, term.value);
  /* In this order, the product, the sum and the select can become one predicated instruction. */
  ir_store_local(ir, local, index,
                 term.is_zero_if_empty ? sum : ir_select(ir, term.is_active, sum, before));
}
