/* A backward data-flow analysis. Each operation on an f32 value assigns roles to its operands, and
 * the roles propagate through selects, phis and loads to the uniforms that supply them. */
#include "compiler/precision/precision.h"

/* These marks propagate like roles, but apply to intermediate values and not to uniforms. */
enum {
  ENDS_A_LOOP = 1 << ROLE_COUNT, /* a loop's exit condition */
  /* The exit condition of a loop with no counter, or a value that it compares. */
  ENDS_AN_UNCOUNTED_LOOP = 2 << ROLE_COUNT,
  IS_DIVIDED = 4 << ROLE_COUNT,    /* a difference that is divided, as in a finite difference */
  IS_SUBTRACTED = 8 << ROLE_COUNT, /* one side of such a difference depends on it */
  NUMBER_ROLES = ENDS_A_LOOP - 1,
};

typedef struct {
  const Flow *flow;
  Roles *roles; /* by node */
  IrRefs work;
  Hazards hazards;
} Finder;

static bool is_f32(const Finder *finder, IrRef ref) {
  return flow_has(finder->flow, ref, FROM_F32);
}

static void give(Finder *finder, IrRef ref, Roles roles) {
  if (!(roles & ~finder->roles[ref])) return;
  finder->roles[ref] |= roles;
  VEC_PUSH(finder->flow->ir->arena, finder->work, ref);
}

static void give_sources(Finder *finder, IrRef ref, Roles roles) {
  VEC_EACH (source, finder->flow->nodes[ref].sources) give(finder, *source, roles);
}

/* If `ref` is a product, gives roles to its factors. In 1e-12 * abs(x), the factor is a relative
 * tolerance or step. */
static void give_factors(Finder *finder, IrRef ref, Roles roles) {
  if (flow_op(finder->flow, ref) == IR_MUL) give_sources(finder, ref, roles);
}

static bool is_sum(IrOp op) {
  return op == IR_ADD || op == IR_SUB;
}

/* Gives roles to `ref`, to its terms if it is a sum, and to the factors of either. */
static void give_parts(Finder *finder, IrRef ref, Roles roles) {
  give(finder, ref, roles);
  give_factors(finder, ref, roles);
  if (!is_sum(flow_op(finder->flow, ref))) return;
  give_sources(finder, ref, roles);
  VEC_EACH (term, finder->flow->nodes[ref].sources) give_factors(finder, *term, roles);
}

static bool shows_last_digits(IrOp op) {
  return op == IR_MOD || op == IR_FMOD || op == IR_FLOOR || op == IR_CEIL || op == IR_TRUNC ||
         op == IR_RINT || op == IR_SIN || op == IR_COS || op == IR_TAN;
}

/* In c + k * x, a small k loses the low digits of x just as a large c does. */
static void give_swallowed_factors(Finder *finder, IrRef sum) {
  if (!is_sum(flow_op(finder->flow, sum))) return;
  const IrRef *terms = finder->flow->nodes[sum].sources.items;
  for (int side = 0; side < 2; side++)
    if (!is_f32(finder, terms[!side])) give_factors(finder, terms[side], ROLE(LOOP_STEP));
}

/* Assigns the roles of operand number `side` of `user`, which depends on an f32 value. */
static void give_operand_roles(Finder *finder, IrRef user, int side) {
  const Flow *flow = finder->flow;
  IrOp op = flow_op(flow, user);
  IrRefs sources = flow->nodes[user].sources;
  IrRef operand = sources.items[side], other = sources.items[sources.count - 1 - side];
  bool meets_difference = flow_has(flow, other, IS_DIFFERENCE);
  give(finder, operand, ROLE(OPERAND));
  /* A huge divisor suggests a huge dividend, as in x^n / n!, which may overflow f32. */
  if (flow_is_too_large(flow, user, operand) &&
      (flow_has(flow, operand, FROM_LONG_INTEGER) || (op == IR_DIV && side == 1)))
    finder->hazards.certain |= ROLE(OFFSET);
  if (is_sum(op) || (side == 0 && (op == IR_MOD || op == IR_FMOD || op == IR_IDIV)))
    give(finder, operand, ROLE(OFFSET));
  if (op == IR_SUB && is_sum(flow_op(flow, operand)) &&
      (flow->nodes[operand].sources.items[0] == other ||
       flow->nodes[operand].sources.items[1] == other))
    give_sources(finder, operand, ROLE(INCREMENT));
  if ((op == IR_MUL || op == IR_DIV) && !is_f32(finder, operand))
    give(finder, operand, ROLE(FACTOR));
  if (side == 0 && shows_last_digits(op)) give_parts(finder, operand, ROLE(MAGNIFIER));
  if (op == IR_SUB || op == IR_LOG || op == IR_LOG2 || op == IR_LOG10 || op == IR_POW)
    give_swallowed_factors(finder, operand);
  if (op == IR_POW && side == 0) give(finder, operand, ROLE(BASE));
  if (op == IR_MUL && meets_difference && !is_f32(finder, operand)) {
    give(finder, operand, ROLE(INVERSE_DIVISOR));
    give(finder, other, IS_DIVIDED);
  }
  if (op == IR_DIV && side == 1 && meets_difference) {
    give(finder, operand, ROLE(DIVISOR));
    give_factors(finder, operand, ROLE(DIVISOR));
    if (flow_op(flow, operand) == IR_SUB && flow_has(flow, operand, IS_DIFFERENCE)) {
      finder->hazards.certain |= ROLE(DIVISOR); /* as in the secant method */
      give(finder, operand, IS_DIVIDED);
    }
    give(finder, other, IS_DIVIDED);
  }
  if (ir_ops[op].class == CLASS_COMPARE &&
      (meets_difference || (is_sum(flow_op(flow, operand)) && is_f32(finder, other))))
    give_parts(finder, operand, ROLE(TOLERANCE));
}

/* Propagates the marks of an arithmetic operation or a comparison to its operands. */
static void follow_operation(Finder *finder, IrRef ref, Roles roles) {
  const Flow *flow = finder->flow;
  IrOp op = flow_op(flow, ref);
  IrRefs sources = flow->nodes[ref].sources;
  if (roles & ENDS_A_LOOP && ir_ops[op].class == CLASS_COMPARE) {
    VEC_EACH (side, sources) give_parts(finder, *side, ROLE(LOOP_STEP));
    give_sources(finder, ref, roles & ENDS_AN_UNCOUNTED_LOOP);
  }
  if (roles & IS_DIVIDED && flow_has(flow, ref, IS_DIFFERENCE))
    give_sources(finder, ref, op == IR_SUB ? IS_SUBTRACTED : IS_DIVIDED);
  if (!(roles & IS_SUBTRACTED)) return;
  give_sources(finder, ref,
               IS_SUBTRACTED | (is_sum(op)     ? ROLE(STEP)
                                : op == IR_MUL ? ROLE(STEP_FACTOR)
                                               : 0));
  if (is_sum(op))
    VEC_EACH (term, sources) give_factors(finder, *term, ROLE(RELATIVE_STEP));
}

/* Whether `ref` is abs(a - b), or a - b of two f32 values. If a and b are large, rounding can keep
 * that above a tolerance for ever, so a loop that tests it might not end in f32. */
static bool is_convergence_test(const Finder *finder, IrRef ref) {
  IrOp op = flow_op(finder->flow, ref);
  const IrRef *sources = finder->flow->nodes[ref].sources.items;
  return op == IR_ABS ? flow_has(finder->flow, ref, IS_DIFFERENCE)
                      : op == IR_SUB && is_f32(finder, sources[0]) && is_f32(finder, sources[1]);
}

static void follow(Finder *finder, IrRef ref) {
  Roles roles = finder->roles[ref];
  if (roles & ENDS_AN_UNCOUNTED_LOOP && is_convergence_test(finder, ref))
    finder->hazards.certain |= ROLE(LOOP_STEP);
  if (finder->flow->nodes[ref].is_choice)
    give_sources(finder, ref, roles);
  else if (is_f32(finder, ref))
    follow_operation(finder, ref, roles);
}

/* Returns the blocks of the loop that starts at `header`, or none if it is not a loop header. Sets
 * loops[block] to the header's rank for each of them. */
static Blocks loop_body(const Flow *flow, uint32_t header, uint32_t *loops) {
  const GraphNode *nodes = flow->graph.nodes;
  uint32_t rank = nodes[header].rank;
  Blocks body = {0};
  for (uint32_t next = 0, block = header;; block = body.items[next++]) {
    VEC_EACH (from, nodes[block].predecessors) {
      if (nodes[*from].rank < rank || loops[*from] == rank) continue;
      loops[*from] = rank;
      VEC_PUSH(flow->ir->arena, body, *from);
    }
    if (next == body.count) return body;
  }
}

/* Finds the steps of a loop, such as dt in t = t + dt, where t is one of the header's `params`. */
static void find_loop_steps(Finder *finder, IrRefs params) {
  const Flow *flow = finder->flow;
  VEC_EACH (phi, params) {
    VEC_EACH (next, flow->nodes[*phi].sources) {
      if (!is_sum(flow_op(flow, *next)) || !is_f32(finder, *next)) continue;
      const IrRef *terms = flow->nodes[*next].sources.items;
      if (terms[0] != *phi && terms[1] != *phi) continue;
      give(finder, terms[terms[0] == *phi], ROLE(LOOP_STEP));
      give_factors(finder, terms[terms[0] == *phi], ROLE(LOOP_STEP));
    }
  }
}

static void find_loop_roles(Finder *finder, uint32_t header, uint32_t *loops) {
  const IrFunction *ir = finder->flow->ir;
  Blocks body = loop_body(finder->flow, header, loops);
  uint32_t rank = finder->flow->graph.nodes[header].rank;
  IrRefs conditions = {0};
  bool is_counted = false;
  VEC_EACH (block, body) {
    const IrExit *exit = &ir->blocks.items[*block].exit;
    if (exit->kind != EXIT_BRANCH) continue;
    uint32_t outside = exit->targets[loops[exit->targets[0]] == rank];
    if (loops[outside] == rank || ir->blocks.items[outside].exit.kind == EXIT_FAIL) continue;
    const IrValue *test = ir_at(ir, exit->condition);
    is_counted |= ir_is_integer(ir_at(ir, test->args[0])->type);
    VEC_PUSH(ir->arena, conditions, exit->condition);
  }
  VEC_EACH (condition, conditions)
    give(finder, *condition, ENDS_A_LOOP | (is_counted ? 0 : ENDS_AN_UNCOUNTED_LOOP));
  if (body.count > 0) find_loop_steps(finder, ir->blocks.items[header].params);
}

static void list_numbers(Finder *finder) {
  const IrFunction *ir = finder->flow->ir;
  Hazards *hazards = &finder->hazards;
  for (IrRef ref = 1; ref < finder->flow->first_local; ref++) {
    const IrValue *value = ir_at(ir, ref);
    Roles roles = finder->roles[ref] & NUMBER_ROLES;
    if (!roles || !value->uniform || value->type == TYPE_BOOL) continue;
    if (value->op == IR_CONST)
      hazards->certain |= roles_violated(roles, value->type, value->imm);
    else
      VEC_PUSH(ir->arena, hazards->numbers, (CheckedNumber){ref, roles});
  }
  if (roles_need_f64(hazards->certain)) hazards->numbers.count = 0;
}

Hazards find_hazards(const Flow *flow) {
  Arena *arena = flow->ir->arena;
  Finder finder = {.flow = flow, .roles = ARENA_NEW(arena, Roles, flow->count)};
  VEC_EACH (ref, flow->order) {
    const FlowNode *node = &flow->nodes[*ref];
    if (node->type == TYPE_F32 || !is_f32(&finder, *ref)) continue;
    for (uint32_t side = 0; side < node->sources.count; side++)
      give_operand_roles(&finder, *ref, (int)side);
  }
  uint32_t *loops = ARENA_NEW(arena, uint32_t, flow->ir->blocks.count);
  VEC_EACH (block, flow->graph.order) find_loop_roles(&finder, *block, loops);
  while (finder.work.count > 0) follow(&finder, finder.work.items[--finder.work.count]);
  list_numbers(&finder);
  return finder.hazards;
}
