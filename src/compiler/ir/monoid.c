/* Matches a program's result against known associative operations. */
#include "compiler/ir/monoid.h"

enum { LEFT, RIGHT, DEEPEST_PREDICATE = 6 };

/* Skips copies, and conversions between float types. */
static const IrValue *underlying(const IrFunction *ir, IrRef ref) {
  const IrValue *value = ir_at(ir, ref);
  bool is_transparent =
      value->op == IR_COPY || (value->op == IR_CONVERT && ir_is_float(value->type) &&
                               ir_is_float(ir_at(ir, value->args[0])->type));
  return is_transparent ? underlying(ir, value->args[0]) : value;
}

static bool is_input(const IrFunction *ir, IrRef ref, int side) {
  return underlying(ir, ref)->op == IR_INPUT && underlying(ir, ref)->imm.i == side;
}

static bool are_the_inputs(const IrFunction *ir, const IrRef *pair) {
  return (is_input(ir, pair[0], LEFT) && is_input(ir, pair[1], RIGHT)) ||
         (is_input(ir, pair[0], RIGHT) && is_input(ir, pair[1], LEFT));
}

/* Evaluates `ref` with `right` as the right input. Returns false if it depends on the left one. */
static bool evaluate(const IrFunction *ir, IrRef ref, const Scalar *params, Scalar right, int depth,
                     Scalar *result) {
  const IrValue *value = ir_at(ir, ref);
  if (value->op == IR_CONST) return *result = value->imm, true;
  if (value->op == IR_PARAM) return *result = params[value->imm.i], true;
  if (value->op == IR_INPUT) return *result = right, value->imm.i == RIGHT;
  if (!ir_is_pure(value->op) || depth == DEEPEST_PREDICATE) return false;
  Scalar args[3] = {0};
  for (int i = 0; i < ir_ops[value->op].arity; i++)
    if (!evaluate(ir, value->args[i], params, right, depth + 1, &args[i])) return false;
  *result = ir_fold(ir, value, args);
  return true;
}

/* Matches a minimum or maximum, or "the last element that passes a test" where init fails the test.
 * A float minimum or maximum must keep the left input when the comparison is false. Otherwise a NaN
 * would discard the earlier elements, and the function would not be associative. */
static bool is_idempotent_choice(const IrFunction *ir, const IrValue *choice, const Scalar *params,
                                 Scalar init) {
  if (!are_the_inputs(ir, choice->args + 1)) return false;
  const IrValue *test = underlying(ir, choice->args[0]);
  bool takes_right_if_true = is_input(ir, choice->args[1], RIGHT);
  if ((test->op == IR_LT || test->op == IR_LE) && are_the_inputs(ir, test->args))
    return takes_right_if_true || !ir_is_float(choice->type);
  Scalar passes;
  return evaluate(ir, choice->args[0], params, init, 0, &passes) &&
         (passes.i != 0) != takes_right_if_true;
}

static Monoid with_identity(IrType type, double number, Scalar init) {
  Scalar identity = ir_is_float(type) ? (Scalar){.f = number} : (Scalar){.i = (int64_t)number};
  bool is_init = ir_is_float(type) ? init.f == identity.f : init.i == identity.i;
  return is_init ? (Monoid){MONOID_OF_INIT, init} : (Monoid){MONOID_OF_IDENTITY, identity};
}

Monoid monoid_of(const Program *program, const Scalar *params, Scalar init) {
  const IrFunction *ir = &program->ir;
  const IrExit *exit = &ir->blocks.items[0].exit;
  Monoid unknown = {MONOID_UNKNOWN, init}, idempotent = {MONOID_IDEMPOTENT, init};
  if (exit->kind != EXIT_RETURN || exit->args.count != 1) return unknown;
  const IrValue *result = underlying(ir, exit->args.items[0]);
  if (result->op == IR_SELECT)
    return is_idempotent_choice(ir, result, params, init) ? idempotent : unknown;
  if (ir_ops[result->op].arity != 2 || !are_the_inputs(ir, result->args)) return unknown;
  switch (result->op) {
  case IR_ADD:
  case IR_XOR: return with_identity(result->type, -0.0, init);
  case IR_MUL: return with_identity(result->type, 1, init);
  /* hypot(0, x) is abs(x), so 0 is an identity only for results. Combining with init makes one. */
  case IR_HYPOT: return (Monoid){MONOID_OF_IDENTITY, {.f = 0}};
  case IR_AND:
  case IR_OR:
  case IR_MINIMUM:
  case IR_MAXIMUM: return idempotent;
  default: return unknown;
  }
}
