/* Emits an operation's partial derivatives in a form that stays accurate where an exponential is
 * huge.
 *
 * By the plain chain rule, the derivative of 1 / (1 + exp(u)) is the product of exp(u), which
 * overflows, and 1 / (1 + exp(u))^2, which underflows. So where an operand is a sum with
 * exponential terms, the partial derivative is taken directly in each exponent, as one well-scaled
 * factor. */
#include "compiler/gradient/modes.h"

#include <math.h>

/* Values share their operands, so an unbounded walk could take exponential time. */
enum { MOST_VISITS = 64, DEEPEST_MATCH = 4 };

typedef struct {
  IrFunction *ir;
  Partials partials;
  /* The derivative with respect to the sum being expanded is factor / sum, or `factor` if `sum` is
   * 0. */
  IrRef factor, sum;
  int visits;
} Chain;

static IrRef times(IrFunction *ir, IrRef a, IrRef b) {
  return ir_binary(ir, IR_MUL, a, b);
}

static IrRef number(IrFunction *ir, double value) {
  return ir_float(ir, TYPE_F64, value);
}

/* Multiplying by the inverse lets the partials of one operation share one division. */
static IrRef inverse(IrFunction *ir, IrRef a) {
  return ir_binary(ir, IR_DIV, number(ir, 1), a);
}

/* Matches -abs(x) and x < 0 ? x : -x, and positive multiples of those. */
static bool is_never_positive(const IrFunction *ir, IrRef ref, int depth) {
  const IrValue *value = ir_at(ir, ref), *first = ir_at(ir, value->args[0]);
  if (value->op == IR_MUL && ir_is_const(ir, value->args[1]))
    return depth > 0 && ir_at(ir, value->args[1])->imm.f > 0 &&
           is_never_positive(ir, value->args[0], depth - 1);
  if (value->op != IR_SELECT) return value->op == IR_NEG && first->op == IR_ABS;
  const IrValue *otherwise = ir_at(ir, value->args[2]), *bound = ir_at(ir, first->args[1]);
  return first->op == IR_LT && first->args[0] == value->args[1] && bound->op == IR_CONST &&
         bound->imm.f == 0 && otherwise->op == IR_NEG && otherwise->args[0] == value->args[1];
}

/* Whether `ref` is an exponential function that may overflow. */
static bool is_exponential(const IrFunction *ir, IrRef ref) {
  const IrValue *value = ir_at(ir, ref);
  if (value->uniform) return false;
  if (value->op == IR_EXP || value->op == IR_EXP2)
    return !is_never_positive(ir, value->args[0], DEEPEST_MATCH);
  return value->op == IR_COSH || (value->op == IR_POW && ir_at(ir, value->args[0])->uniform);
}

/* Whether `value` is a uniform multiple of its argument number `side`. */
static bool scales(const IrFunction *ir, const IrValue *value, int side) {
  return (value->op == IR_MUL || (value->op == IR_DIV && side == 0)) &&
         ir_at(ir, value->args[!side])->uniform;
}

static bool find_exponential(const IrFunction *ir, IrRef ref, int *visits) {
  const IrValue *value = ir_at(ir, ref);
  IrRef a = value->args[0], b = value->args[1];
  if (++*visits > MOST_VISITS || value->uniform) return false;
  if (value->op == IR_NEG || scales(ir, value, 0)) return find_exponential(ir, a, visits);
  if (scales(ir, value, 1)) return find_exponential(ir, b, visits);
  if (value->op == IR_MUL) return is_exponential(ir, a) || is_exponential(ir, b);
  if (value->op != IR_ADD && value->op != IR_SUB) return is_exponential(ir, ref);
  return find_exponential(ir, b, visits) || find_exponential(ir, a, visits);
}

/* Whether `ref` is a sum with a term that is an exponential, or a multiple of one. */
static bool has_exponential(const IrFunction *ir, IrRef ref) {
  return find_exponential(ir, ref, &(int){0});
}

static void add_partial(Chain *chain, IrRef from, IrRef factor) {
  VEC_PUSH(chain->ir->arena, chain->partials, (Partial){from, factor});
}

/* Adds the partial in the exponent. `product` is the partial in the exponential, multiplied by the
 * exponential. */
static void add_exponent(Chain *chain, IrRef exponential, IrRef product) {
  IrFunction *ir = chain->ir;
  IrValue value = *ir_at(ir, exponential);
  IrRef a = value.args[0], zero = number(ir, 0), one = number(ir, 1), rate = one;
  if (value.op == IR_EXP2) rate = number(ir, log(2));
  if (value.op == IR_COSH) rate = ir_unary(ir, IR_TANH, a);
  if (value.op == IR_POW)
    rate = ir_unary(ir, IR_LOG, ir_select(ir, ir_binary(ir, IR_EQ, a, zero), one, a));
  add_partial(chain, value.args[value.op == IR_POW], times(ir, product, rate));
}

/* Returns the derivative with respect to the sum, multiplied by `exponential`. The sum has the term
 * multiple * exponential, so if that overflows, exponential / sum tends to 1 / multiple. */
static IrRef derivative_times(const Chain *chain, IrRef exponential, IrRef multiple) {
  IrFunction *ir = chain->ir;
  IrRef overflowed = ir_binary(ir, IR_EQ, exponential, number(ir, INFINITY));
  if (chain->sum)
    return times(ir, chain->factor,
                 ir_select(ir, overflowed, inverse(ir, multiple),
                           times(ir, exponential, inverse(ir, chain->sum))));
  IrRef is_flat = ir_binary(ir, IR_EQ, chain->factor, number(ir, 0));
  return ir_select(ir, ir_binary(ir, IR_AND, overflowed, is_flat), chain->factor,
                   times(ir, chain->factor, exponential));
}

/* Adds the partials through `term`, which stands in the sum multiplied by the uniform `scale`. */
static void add_terms(Chain *chain, IrRef term, IrRef scale) {
  IrFunction *ir = chain->ir;
  IrValue value = *ir_at(ir, term);
  if (value.uniform) return;
  if (++chain->visits > MOST_VISITS || !has_exponential(ir, term)) {
    IrRef derivative =
        chain->sum ? times(ir, chain->factor, inverse(ir, chain->sum)) : chain->factor;
    add_partial(chain, term, times(ir, derivative, scale));
  } else if (value.op == IR_ADD || value.op == IR_SUB || value.op == IR_NEG) {
    for (int i = 0; i < ir_ops[value.op].arity; i++) {
      bool is_negated = value.op == IR_NEG || (value.op == IR_SUB && i);
      add_terms(chain, value.args[i], is_negated ? ir_unary(ir, IR_NEG, scale) : scale);
    }
  } else if (scales(ir, &value, 0) || scales(ir, &value, 1)) {
    int side = scales(ir, &value, 1);
    add_terms(chain, value.args[side], ir_binary(ir, value.op, scale, value.args[!side]));
  } else {
    int side = value.op == IR_MUL && !is_exponential(ir, value.args[0]);
    IrRef exponential = value.op == IR_MUL ? value.args[side] : term;
    IrRef multiple = value.op == IR_MUL ? times(ir, value.args[!side], scale) : scale;
    IrRef product = derivative_times(chain, exponential, multiple);
    add_exponent(chain, exponential, times(ir, product, multiple));
    if (value.op == IR_MUL) add_partial(chain, value.args[!side], times(ir, product, scale));
  }
}

static bool is_product_with_exponential(const IrFunction *ir, IrRef ref) {
  const IrValue *value = ir_at(ir, ref);
  return value->op == IR_MUL &&
         (has_exponential(ir, value->args[0]) || has_exponential(ir, value->args[1]));
}

static bool is_worth_expanding(const IrFunction *ir, IrRef ref) {
  return has_exponential(ir, ref) || is_product_with_exponential(ir, ref);
}

/* Adds the partials of factor * log(ref). */
static void add_logarithm(Chain *chain, IrRef ref, IrRef factor) {
  IrFunction *ir = chain->ir;
  IrValue value = *ir_at(ir, ref);
  chain->factor = factor;
  chain->sum = ref;
  if (is_exponential(ir, ref))
    add_exponent(chain, ref, factor);
  else if (is_product_with_exponential(ir, ref) && ++chain->visits <= MOST_VISITS)
    for (int i = 0; i < 2; i++) add_logarithm(chain, value.args[i], factor);
  else
    add_terms(chain, ref, number(ir, 1));
}

/* Compares by structure, since value numbering has not run yet. */
static bool are_equal(const IrFunction *ir, IrRef a, IrRef b, int depth) {
  const IrValue *x = ir_at(ir, a), *y = ir_at(ir, b);
  if (a == b) return true;
  if (depth == 0 || x->op != y->op || x->op == IR_COPY || !ir_is_pure(x->op)) return false;
  for (int i = 0; i < ir_ops[x->op].arity; i++)
    if (!are_equal(ir, x->args[i], y->args[i], depth - 1)) return false;
  return x->type == y->type && x->imm.i == y->imm.i;
}

/* Handles a / (a + c) as a whole, since the two chains through `a` would cancel where it is much
 * larger than c. Returns false for any other quotient. */
static bool add_fraction(Chain *chain, IrRef quotient) {
  IrFunction *ir = chain->ir;
  IrRef a = ir_at(ir, quotient)->args[0], whole = ir_at(ir, quotient)->args[1];
  IrValue sum = *ir_at(ir, whole);
  int side = are_equal(ir, a, sum.args[1], DEEPEST_MATCH);
  if (sum.op != IR_ADD || !are_equal(ir, a, sum.args[side], DEEPEST_MATCH)) return false;
  chain->sum = whole;
  chain->factor = times(ir, sum.args[!side], inverse(ir, whole));
  if (has_exponential(ir, sum.args[!side])) { /* c / (a + c) would be NaN where c overflows */
    IrRef overflowed = ir_binary(ir, IR_EQ, ir_unary(ir, IR_ABS, whole), number(ir, INFINITY));
    IrRef rest = ir_binary(ir, IR_SUB, number(ir, 1), quotient);
    chain->factor = ir_select(ir, overflowed, rest, chain->factor);
  }
  add_terms(chain, a, number(ir, 1));
  chain->factor = ir_unary(ir, IR_NEG, quotient);
  add_terms(chain, sum.args[!side], number(ir, 1));
  return true;
}

/* Returns false, and adds nothing, if the plain partial in this argument is accurate enough. */
static bool add_expanded(Chain *chain, IrRef ref, int argument) {
  IrFunction *ir = chain->ir;
  IrOp op = ir_at(ir, ref)->op;
  IrRef operand = ir_at(ir, ref)->args[argument];
  bool is_logarithm = op == IR_LOG || op == IR_LOG2 || op == IR_LOG10;
  bool flattens = op == IR_EXP || op == IR_EXPM1 || op == IR_TANH || op == IR_ERF ||
                  op == IR_ERFC || op == IR_ATAN || (op == IR_POW && argument == 0);
  if (op == IR_DIV && argument == 1 && is_worth_expanding(ir, operand)) {
    add_logarithm(chain, operand, ir_unary(ir, IR_NEG, ref));
  } else if (is_logarithm && is_worth_expanding(ir, operand)) {
    add_logarithm(chain, operand, number(ir, op == IR_LOG ? 1 : 1 / log(op == IR_LOG2 ? 2 : 10)));
  } else if (op == IR_LOG1P && has_exponential(ir, operand)) {
    chain->factor = number(ir, 1);
    chain->sum = ir_binary(ir, IR_ADD, operand, chain->factor);
    add_terms(chain, operand, number(ir, 1));
  } else if (flattens && has_exponential(ir, operand)) {
    chain->factor = emit_partial(ir, ref, argument);
    chain->sum = 0;
    add_terms(chain, operand, number(ir, 1));
  } else {
    return false;
  }
  return true;
}

Partials emit_partials(IrFunction *ir, IrRef ref, unsigned arguments) {
  Chain chain = {.ir = ir};
  IrValue value = *ir_at(ir, ref);
  if (value.op == IR_DIV && arguments == 3 && add_fraction(&chain, ref)) return chain.partials;
  for (int i = 0; i < partial_count(value.op); i++)
    if (arguments >> i & 1 && !add_expanded(&chain, ref, i))
      add_partial(&chain, value.args[i], emit_partial(ir, ref, i));
  return chain.partials;
}
