/* Forward mode: each value gets a tangent for each seed. Block parameters and locals get shadows
 * that hold their tangents, so loops, tables in memory and recursion need no tape. */
#include "compiler/gradient/modes.h"

typedef struct {
  uint32_t values, flags; /* locals; `flags` exists only if the local may be inactive */
} Shadow;

/* The tangents with respect to one seed. */
typedef struct {
  Activity activity;
  Term *tangents;
  Shadow *shadows;
  IrType type; /* the seed's */
} Direction;

typedef struct {
  const Primal *primal;
  IrFunction *ir;
  VEC(Direction) directions;
} Forward;

static Term tangent_of(const Forward *f, const Direction *direction, IrRef ref) {
  if (!primal_has(f->primal, ref)) return (Term){0};
  return direction->tangents[ref - f->primal->region.first_value];
}

static void set_tangent(const Forward *f, Direction *direction, IrRef ref, Term tangent) {
  direction->tangents[ref - f->primal->region.first_value] = tangent;
}

static unsigned activity_in(const Forward *f, const Direction *direction, IrRef ref) {
  return activity_at(f->primal, &direction->activity, ref);
}

static void add_shadow_parameters(Forward *f, uint32_t block) {
  IrFunction *ir = f->ir;
  IrRefs params = ir->blocks.items[block].params;
  VEC_EACH (phi, params) {
    VEC_EACH (direction, f->directions) {
      unsigned activity = activity_in(f, direction, *phi);
      if (!(activity & MAY_BE_ACTIVE)) continue;
      Term tangent = term_of(ir, ir_new_phi(ir, block, ir_at(ir, *phi)->type));
      if (activity & MAY_BE_INACTIVE) tangent.is_active = ir_new_phi(ir, block, TYPE_BOOL);
      set_tangent(f, direction, *phi, tangent);
    }
  }
}

static void add_shadow_arguments(Forward *f, uint32_t block) {
  IrFunction *ir = f->ir;
  IrExit *exit = &ir->blocks.items[block].exit;
  ir->current = block;
  for (uint32_t i = 0, count = exit->kind == EXIT_JUMP ? exit->args.count : 0; i < count; i++) {
    IrRef phi = ir->blocks.items[exit->targets[0]].params.items[i], arg = exit->args.items[i];
    VEC_EACH (direction, f->directions) {
      unsigned activity = activity_in(f, direction, phi);
      if (!(activity & MAY_BE_ACTIVE)) continue;
      Term tangent = tangent_of(f, direction, arg);
      VEC_PUSH(ir->arena, exit->args, arg ? term_number(ir, tangent, ir_at(ir, phi)->type) : 0);
      if (activity & MAY_BE_INACTIVE)
        VEC_PUSH(ir->arena, exit->args, arg ? term_is_active(ir, tangent) : 0);
    }
  }
}

static void follow_memory(Forward *f, Direction *direction, IrRef ref) {
  IrFunction *ir = f->ir;
  IrValue value = *ir_at(ir, ref);
  unsigned activity = direction->activity.locals[value.imm.i];
  if (!(activity & MAY_BE_ACTIVE)) return;
  Shadow shadow = direction->shadows[value.imm.i];
  IrRef index = value.args[0];
  if (value.op == IR_LOCAL_STORE) {
    Term stored = tangent_of(f, direction, value.args[1]);
    if (stored.value) ir_store_local(ir, shadow.values, index, stored.value);
    if (activity & MAY_BE_INACTIVE)
      ir_store_local(ir, shadow.flags, index, term_is_active(ir, stored));
    return;
  }
  Term loaded = term_of(ir, ir_load_local(ir, shadow.values, index));
  if (activity & MAY_BE_INACTIVE)
    loaded = term_if(ir, loaded, ir_load_local(ir, shadow.flags, index));
  set_tangent(f, direction, ref, loaded);
}

static void follow_choice(Forward *f, IrRef ref) {
  IrValue value = *ir_at(f->ir, ref);
  int last = ir_ops[value.op].arity - 1;
  IrRef condition = 0;
  VEC_EACH (direction, f->directions) {
    if (!(activity_in(f, direction, ref) & MAY_BE_ACTIVE)) continue;
    if (!condition) condition = emit_choice_condition(f->ir, ref);
    set_tangent(f, direction, ref,
                term_select(f->ir, condition, tangent_of(f, direction, value.args[last - 1]),
                            tangent_of(f, direction, value.args[last])));
  }
}

static void follow_partials(Forward *f, IrRef ref) {
  IrValue value = *ir_at(f->ir, ref);
  unsigned active = 0;
  for (int i = 0; ir_is_float(value.type) && i < partial_count(value.op); i++)
    VEC_EACH (direction, f->directions)
      active |= (tangent_of(f, direction, value.args[i]).value != 0) << i;
  Partials partials = emit_partials(f->ir, ref, active);
  VEC_EACH (partial, partials) {
    VEC_EACH (direction, f->directions) {
      Term tangent = term_times(f->ir, tangent_of(f, direction, partial->from), partial->factor);
      set_tangent(f, direction, ref, term_plus(f->ir, tangent_of(f, direction, ref), tangent));
    }
  }
}

/* Each tangent is emitted right after its value, which keeps register pressure low. */
static void follow_block(Forward *f, uint32_t block) {
  IrFunction *ir = f->ir;
  IrRefs code = ir->blocks.items[block].code;
  add_shadow_parameters(f, block);
  ir->blocks.items[block].code = (IrRefs){0};
  ir->current = block;
  VEC_EACH (ref, code) {
    VEC_PUSH(ir->arena, ir->blocks.items[block].code, *ref);
    Rule rule = rule_of(ir_at(ir, *ref)->op);
    if (rule == RULE_PARTIALS) follow_partials(f, *ref);
    if (rule == RULE_CHOICE) follow_choice(f, *ref);
    if (rule == RULE_MEMORY)
      VEC_EACH (direction, f->directions) follow_memory(f, direction, *ref);
  }
}

/* Whatever a local held before the region does not depend on a seed, so it starts inactive. */
static void clear_older_locals(Forward *f) {
  IrFunction *ir = f->ir;
  Region region = f->primal->region;
  uint32_t body = ir->blocks.items[region.entry].exit.targets[0];
  ir->current = region.entry;
  VEC_EACH (direction, f->directions)
    for (uint32_t local = 0; local < region.first_local; local++)
      if (direction->activity.locals[local] & MAY_BE_ACTIVE)
        local_clear(ir, direction->shadows[local].flags);
  ir_jump(ir, body, NULL, 0);
}

static void add_direction(Forward *f, IrRef seed) {
  IrFunction *ir = f->ir;
  const Primal *primal = f->primal;
  Direction direction = {activity_find(primal, (IrRefs){&seed, 1, 1}),
                         ARENA_NEW(ir->arena, Term, primal->value_count),
                         ARENA_NEW(ir->arena, Shadow, primal->local_count), ir_at(ir, seed)->type};
  set_tangent(f, &direction, seed, term_of(ir, ir_float(ir, direction.type, 1)));
  for (uint32_t id = 0; id < primal->local_count; id++) {
    IrLocal local = ir->locals.items[id];
    if (!(direction.activity.locals[id] & MAY_BE_ACTIVE)) continue;
    direction.shadows[id].values = ir_new_local(ir, local.type, local.length);
    if (direction.activity.locals[id] & MAY_BE_INACTIVE)
      direction.shadows[id].flags = ir_new_local(ir, TYPE_BOOL, local.length);
  }
  VEC_PUSH(ir->arena, f->directions, direction);
}

static IrRef weighted_sum(const Forward *f, const Direction *direction, const Derivatives *wanted) {
  IrFunction *ir = f->ir;
  Term sum = {0};
  for (uint32_t i = 0; i < wanted->results.count; i++) {
    Term tangent = tangent_of(f, direction, wanted->results.items[i]);
    if (!tangent.value) continue;
    Term weight = term_of_weight(ir, wanted->weights[i], wanted->is_nested);
    Term product = term_if(ir, term_times(ir, weight, tangent.value), tangent.is_active);
    if (product.value) product.value = ir_convert(ir, direction->type, product.value);
    sum = term_plus(ir, sum, product);
  }
  return term_number(ir, sum, direction->type);
}

void differentiate_forward(const Primal *primal, const Derivatives *wanted, IrRef *derivatives) {
  Forward f = {.primal = primal, .ir = primal->ir};
  VEC_EACH (seed, wanted->seeds) add_direction(&f, *seed);
  VEC_EACH (block, primal->graph.order) follow_block(&f, *block);
  VEC_EACH (block, primal->graph.order) add_shadow_arguments(&f, *block);
  clear_older_locals(&f);
  f.ir->current = primal->exit;
  if (wanted->weights) {
    VEC_EACH (direction, f.directions) *derivatives++ = weighted_sum(&f, direction, wanted);
    return;
  }
  VEC_EACH (result, wanted->results)
    VEC_EACH (direction, f.directions)
      *derivatives++ = term_number(f.ir, tangent_of(&f, direction, *result), direction->type);
}
