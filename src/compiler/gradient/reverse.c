/* Reverse mode, for code without loops. Each partial derivative is computed next to its operation,
 * so a branch that is not taken costs nothing. Block parameters carry the partials to the end of
 * the region, where straight-line code computes the adjoints by products and sums alone. */
#include "compiler/gradient/modes.h"

/* An edge of the computation graph. The partial of `to` in `from` is a factor; or, if `is_choice`
 * is set, it is 1 where a condition holds, and absent elsewhere. */
typedef struct Link Link;
struct Link {
  const Link *earlier; /* in the order of the code */
  IrRef to, from;
  IrRef factor_or_condition; /* later replaced by its copy in the region's last block */
  bool is_choice;
  uint32_t join, parameter; /* the last join that gave it a parameter, and its index */
};

/* A list of the factors and conditions that are available in a block. It shares its tail with the
 * list of the block's immediate dominator. */
typedef struct Carried Carried;
struct Carried {
  const Carried *earlier;
  Link *link;
  IrRef ref;
};

typedef struct {
  const Primal *primal;
  const Activity *activity;
  IrFunction *ir;
  const Link *last;
  const Carried **carried; /* by the rank of a block */
} Reverse;

static bool is_active(const Reverse *r, IrRef ref) {
  return activity_at(r->primal, r->activity, ref) & MAY_BE_ACTIVE;
}

static const Carried **carried_by(const Reverse *r, uint32_t block) {
  return &r->carried[r->primal->graph.nodes[block].rank];
}

static void carry(Reverse *r, Link *link, IrRef ref) {
  const Carried **list = carried_by(r, r->ir->current);
  Carried carried = {*list, link, ref};
  *list = arena_copy(r->ir->arena, &carried, sizeof carried);
}

static void add_link(Reverse *r, IrRef to, IrRef from, IrRef ref, bool is_choice) {
  if (!is_active(r, from)) return;
  Link *link = ARENA_NEW(r->ir->arena, Link, 1);
  *link = (Link){r->last, to, from, ref, .is_choice = is_choice};
  r->last = link;
  if (!ir_at(r->ir, ref)->uniform) carry(r, link, ref);
}

static IrRefs *arguments_of(const Reverse *r, uint32_t block) {
  return &r->ir->blocks.items[block].exit.args;
}

/* Adds a parameter to `join`. Its arguments stay undefined until the caller sets them. */
static IrRef new_parameter(Reverse *r, uint32_t join, IrType type) {
  VEC_EACH (from, r->primal->graph.nodes[join].predecessors)
    VEC_PUSH(r->ir->arena, *arguments_of(r, *from), 0);
  return ir_new_phi(r->ir, join, type);
}

static void carry_into(Reverse *r, uint32_t join) {
  const GraphNode *node = &r->primal->graph.nodes[join];
  if (node->predecessors.count == 0) return;
  const Carried *common = *carried_by(r, join) = *carried_by(r, node->dominator);
  VEC_EACH (from, node->predecessors) {
    for (const Carried *one = *carried_by(r, *from); one != common; one = one->earlier) {
      Link *link = one->link;
      if (link->join != join) {
        link->join = join;
        link->parameter = arguments_of(r, *from)->count;
        carry(r, link, new_parameter(r, join, ir_at(r->ir, one->ref)->type));
      }
      arguments_of(r, *from)->items[link->parameter] = one->ref;
    }
  }
}

static IrRef came_from(Reverse *r, uint32_t join, uint32_t from) {
  IrRef flag = new_parameter(r, join, TYPE_BOOL);
  VEC_EACH (other, r->primal->graph.nodes[join].predecessors) {
    IrRefs *arguments = arguments_of(r, *other);
    arguments->items[arguments->count - 1] = ir_bool(r->ir, *other == from);
  }
  return flag;
}

static void link_parameters(Reverse *r, uint32_t join, IrRefs params) {
  IrFunction *ir = r->ir;
  Blocks sources = r->primal->graph.nodes[join].predecessors;
  IrRef *edges = ARENA_NEW(ir->arena, IrRef, sources.count), earlier = ir_bool(ir, false);
  for (uint32_t k = 0; params.count > 0 && k < sources.count; k++) {
    bool is_last = k + 1 == sources.count;
    edges[k] = is_last ? ir_unary(ir, IR_NOT, earlier) : came_from(r, join, sources.items[k]);
    earlier = ir_binary(ir, IR_OR, earlier, edges[k]);
  }
  for (uint32_t i = 0; i < params.count; i++)
    for (uint32_t k = 0; k < sources.count; k++)
      add_link(r, params.items[i], arguments_of(r, sources.items[k])->items[i], edges[k], true);
}

static void link_value(Reverse *r, IrRef ref) {
  IrFunction *ir = r->ir;
  IrValue value = *ir_at(ir, ref);
  if (rule_of(value.op) == RULE_CHOICE) {
    int last = ir_ops[value.op].arity - 1;
    IrRef condition = emit_choice_condition(ir, ref);
    add_link(r, ref, value.args[last - 1], condition, true);
    add_link(r, ref, value.args[last], ir_unary(ir, IR_NOT, condition), true);
  }
  unsigned active = 0;
  for (int i = 0; i < partial_count(value.op); i++) active |= is_active(r, value.args[i]) << i;
  Partials partials = emit_partials(ir, ref, active);
  VEC_EACH (partial, partials) add_link(r, ref, partial->from, partial->factor, false);
}

static void link_block(Reverse *r, uint32_t id) {
  IrBlock block = r->ir->blocks.items[id];
  r->ir->current = id;
  carry_into(r, id);
  link_parameters(r, id, block.params);
  VEC_EACH (ref, block.code)
    if (is_active(r, *ref)) link_value(r, *ref);
}

static Term *adjoint_at(const Reverse *r, Term *adjoints, IrRef ref) {
  return &adjoints[ref - r->primal->region.first_value];
}

static void add_to(const Reverse *r, Term *adjoints, IrRef ref, Term term) {
  if (!is_active(r, ref)) return;
  *adjoint_at(r, adjoints, ref) = term_plus(r->ir, *adjoint_at(r, adjoints, ref), term);
}

/* Propagates the adjoints backwards, and writes one derivative for each seed. Returns the position
 * after the last one written. */
static IrRef *sweep(const Reverse *r, Term *adjoints, IrRefs seeds, IrRef *derivatives) {
  for (const Link *link = r->last; link; link = link->earlier) {
    Term adjoint = *adjoint_at(r, adjoints, link->to);
    add_to(r, adjoints, link->from,
           (link->is_choice ? term_if : term_times)(r->ir, adjoint, link->factor_or_condition));
  }
  VEC_EACH (seed, seeds)
    *derivatives++ = term_number(r->ir, *adjoint_at(r, adjoints, *seed), r->primal->type);
  return derivatives;
}

void differentiate_in_reverse(const Primal *primal, const Activity *activity,
                              const Derivatives *wanted, IrRef *derivatives) {
  IrFunction *ir = primal->ir;
  Reverse r = {.primal = primal,
               .activity = activity,
               .ir = ir,
               .carried = ARENA_NEW(ir->arena, const Carried *, primal->graph.order.count + 1)};
  VEC_EACH (block, primal->graph.order) link_block(&r, *block);
  ir->current = primal->exit;
  for (const Carried *one = *carried_by(&r, primal->exit); one; one = one->earlier)
    one->link->factor_or_condition = one->ref;
  if (wanted->weights) {
    Term *adjoints = ARENA_NEW(ir->arena, Term, primal->value_count);
    for (uint32_t i = 0; i < wanted->results.count; i++)
      add_to(&r, adjoints, wanted->results.items[i], term_of_weight(ir, wanted->weights[i]));
    sweep(&r, adjoints, wanted->seeds, derivatives);
    return;
  }
  VEC_EACH (result, wanted->results) {
    Term *adjoints = ARENA_NEW(ir->arena, Term, primal->value_count);
    add_to(&r, adjoints, *result, term_of(ir, ir_float(ir, primal->type, 1)));
    derivatives = sweep(&r, adjoints, wanted->seeds, derivatives);
  }
}
