/* Emits the reverse of numbers and of constructs: see gradient.h. */
#include "programs/gradient/gradient.h"

void add_to_number(Gradient *g, IrRef ref, Term term) {
  if (!term.value || !is_active(g, ref)) return;
  while (g->terms.count <= ref) VEC_PUSH(g->ev->arena, g->terms, (Term){0});
  term.value = ir_convert(g->ir, ir_at(g->ir, ref)->type, term.value);
  g->terms.items[ref] = term_plus(g->ir, g->terms.items[ref], term);
}

Term take_from_number(Gradient *g, IrRef ref) {
  if (ref >= g->terms.count) return (Term){0};
  Term term = g->terms.items[ref];
  g->terms.items[ref] = (Term){0};
  return term;
}

static void reverse_number(Gradient *g, IrRef ref) {
  IrFunction *ir = g->ir;
  IrValue value = *ir_at(ir, ref);
  Term adjoint = take_from_number(g, ref);
  if (!adjoint.value) return;
  if (rule_of(value.op) == RULE_CHOICE) {
    int last = ir_ops[value.op].arity - 1;
    IrRef condition = emit_choice_condition(ir, ref);
    add_to_number(g, value.args[last - 1], term_if(ir, adjoint, condition));
    add_to_number(g, value.args[last], term_if(ir, adjoint, ir_unary(ir, IR_NOT, condition)));
  }
  unsigned active = 0;
  for (int i = 0; i < partial_count(value.op); i++) active |= is_active(g, value.args[i]) << i;
  Partials partials = emit_partials(ir, ref, active);
  VEC_EACH (partial, partials)
    add_to_number(g, partial->from, term_times(ir, adjoint, partial->factor));
}

/* ---- Adjoints as values, which can cross the edges of a construct ---- */

static bool is_reached(const Gradient *g, const Binding *binding) {
  if (binding->variable) return has_adjoint(binding->variable);
  return binding->ref < g->terms.count && g->terms.items[binding->ref].value;
}

/* Gives a number, or the address of a buffer that the caller then owns. */
static IrRef take_adjoint(Gradient *g, Variable *variable, IrRef number) {
  if (!variable) return term_number(g->ir, take_from_number(g, number), TYPE_F64);
  IrRef buffer = adjoint_settle(g, variable);
  adjoint_forget(variable);
  return buffer;
}

static void give_adjoint(Gradient *g, Variable *variable, IrRef number, IrRef adjoint) {
  if (!variable) {
    add_to_number(g, number, term_of_weight(g->ir, adjoint, g->is_nested));
  } else if (!variable->is_active) {
    return;
  } else if (!variable->buffer && !variable->has_hole) {
    variable->buffer = adjoint;
    variable->is_private = true;
  } else {
    adjoint_add(g, whole_place(g, variable), whole_view(g, variable->origin, adjoint));
  }
}

static void give_to_old(Gradient *g, IrRef old, IrRef adjoint) {
  give_adjoint(g, variable_at(g, old), copy_of(g, old), adjoint);
}

static bool has_derivative(const Gradient *g, IrRef old) {
  const Origin *root = origin_of(&g->s, root_of(&g->s, old));
  return root ? dtype_is_inexact(root->dtype) : ir_at(g->ir, old)->type == TYPE_F64;
}

/* ---- Bodies ---- */

/* The adjoints that a body adds to, as values. `numbers` are from outside the construct. */
typedef struct {
  IrRefs buffers; /* for each of the record's used arrays that is active */
  IrRefs numbers, terms;
} Outside;

static bool is_carried(const ConstructRecord *record, const Binding *used) {
  if (!dtype_is_inexact(used->variable->origin->dtype)) return false;
  VEC_EACH (root, record->construct->written)
    if (*root == used->old) return true;
  return used->is_active;
}

static IrRefs take_buffers(Gradient *g, const ConstructRecord *record) {
  IrRefs buffers = {0};
  VEC_EACH (used, record->used)
    if (is_carried(record, used))
      VEC_PUSH(g->ev->arena, buffers, take_adjoint(g, used->variable, 0));
  return buffers;
}

static void give_buffers(Gradient *g, const ConstructRecord *record, const IrRef *buffers) {
  VEC_EACH (used, record->used)
    if (is_carried(record, used)) give_adjoint(g, used->variable, 0, *buffers++);
}

/* Emits a body again, from the arrays as they were before it. `trip` is 0 outside a loop. */
static Records repeat_body(Gradient *g, const ConstructRecord *record, int body, IrRef trip) {
  VEC_EACH (used, record->used) {
    g->copies[used->old - g->s.first] =
        used->history.address ? history_slot(g, used->history, trip) : used->kept->view.address;
    g->variables[used->old - g->s.first] = used->variable;
    used->variable->kept.count = 0;
    used->variable->is_active = is_carried(record, used);
  }
  Records records = {0};
  g->is_repeat = true;
  emit_forward(g, record->construct->bodies[body], &records);
  return records;
}

/* Takes the terms of the numbers from before `first`. */
static void collect_numbers(Gradient *g, IrRef first, Outside *outside) {
  for (IrRef ref = 1; ref < first && ref < g->terms.count; ref++) {
    if (!g->terms.items[ref].value) continue;
    VEC_PUSH(g->ev->arena, outside->numbers, ref);
    VEC_PUSH(g->ev->arena, outside->terms,
             term_number(g->ir, take_from_number(g, ref), ir_at(g->ir, ref)->type));
  }
}

/* What later code took from a construct, by the old value. */
typedef struct {
  IrRefs olds, adjoints;
} Results;

static Results take_results(Gradient *g, const ConstructRecord *record) {
  Results results = {0};
  VEC_EACH (defined, record->defined) {
    if (!is_reached(g, defined)) continue;
    VEC_PUSH(g->ev->arena, results.olds, defined->old);
    VEC_PUSH(g->ev->arena, results.adjoints, take_adjoint(g, defined->variable, defined->ref));
  }
  return results;
}

static void reverse_checkpoint(Gradient *g, const ConstructRecord *record) {
  Results results = take_results(g, record);
  Records records = repeat_body(g, record, 0, 0);
  for (uint32_t i = 0; i < results.olds.count; i++)
    give_to_old(g, results.olds.items[i], results.adjoints.items[i]);
  emit_backward(g, records);
}

/* ---- Branches ---- */

static IrRef end_for(const Construct *branch, int arm, IrRef phi) {
  uint32_t i = 0;
  while (branch->phis.items[i] != phi) i++;
  return branch->ends[arm].items[i];
}

static void reverse_branch(Gradient *g, const ConstructRecord *record) {
  IrFunction *ir = g->ir;
  Results results = take_results(g, record);
  IrRefs before = take_buffers(g, record);
  IrRef first = ir->values.count;
  __typeof__(g->terms) outer = g->terms;
  uint32_t join = ir_new_block(ir), other = branch_off(ir, record->condition), ends[2];
  Outside arms[2] = {0};
  for (int arm = 0; arm < 2; arm++) {
    g->terms = (__typeof__(outer)){0};
    give_buffers(g, record, before.items);
    Records records = repeat_body(g, record, arm, 0);
    for (uint32_t i = 0; i < results.olds.count; i++)
      give_to_old(g, end_for(record->construct, arm, results.olds.items[i]),
                  results.adjoints.items[i]);
    emit_backward(g, records);
    arms[arm].buffers = take_buffers(g, record);
    collect_numbers(g, first, &arms[arm]);
    ends[arm] = ir->current;
    ir->current = other;
  }
  for (int arm = 0; arm < 2; arm++) {
    IrRefs args = arms[arm].buffers;
    for (int owner = 0; owner < 2; owner++)
      VEC_EACH (term, arms[owner].terms)
        VEC_PUSH(ir->arena, args, owner == arm ? *term : ir_float(ir, ir_at(ir, *term)->type, 0));
    ir->current = ends[arm];
    ir_jump(ir, join, args.items, args.count);
  }
  ir->current = join;
  g->terms = outer;
  VEC_EACH (buffer, before) *buffer = ir_new_phi(ir, join, TYPE_I64);
  give_buffers(g, record, before.items);
  for (int arm = 0; arm < 2; arm++)
    VEC_EACH (number, arms[arm].numbers)
      give_adjoint(g, NULL, *number, ir_new_phi(ir, join, ir_at(ir, *number)->type));
}

/* ---- Loops ---- */

/* The reverse loop carries an adjoint for each value that the next trip, or later code, takes from
 * the body. Returns the index of that of `old`, which it adds if need be. */
static uint32_t slot_for(Gradient *g, Results *slots, IrRef old) {
  if (root_of(&g->s, old)) old = root_of(&g->s, old);
  for (uint32_t i = 0; i < slots->olds.count; i++)
    if (slots->olds.items[i] == old) return i;
  Variable zeros = {.origin = origin_of(&g->s, old)};
  VEC_PUSH(g->ev->arena, slots->olds, old);
  VEC_PUSH(g->ev->arena, slots->adjoints,
           root_of(&g->s, old) ? adjoint_settle(g, &zeros) : ir_float(g->ir, TYPE_F64, 0));
  return slots->olds.count - 1;
}

static void restore_phis(Gradient *g, const ConstructRecord *record, IrRef trip) {
  IrFunction *ir = g->ir;
  for (uint32_t i = 0; i < record->phis.count; i++) {
    const Binding *phi = &record->phis.items[i];
    View slot = phi->history;
    if (!slot.address) {
      IrRef step = induction_step(ir, phi->old, record->construct->ends[0].items[i]);
      IrRef moved = ir_binary(ir, IR_MUL, trip, step);
      IrRef counter = ir_unary(ir, IR_COPY, ir_binary(ir, IR_ADD, phi->ref, moved));
      ir_at(ir, counter)->range = ir_at(ir, phi->old)->range; /* which bounds an inner loop */
      bind_copy(g, phi->old, counter, false);
      continue;
    }
    IrRef parts[2] = {slot.address = history_slot(g, slot, trip)};
    if (!root_of(&g->s, phi->old)) load_parts(g->ev, slot, parts);
    bind_copy(g, phi->old, parts[0], true);
  }
}

/* Gives the adjoints of the slots for the trip before, and fills `starts` with those of the phis.
 */
static IrRefs pass_to_slots(Gradient *g, const Construct *loop, Results slots, IrRef *starts) {
  IrFunction *ir = g->ir;
  IrRefs next = {0};
  for (uint32_t i = 0; i < loop->phis.count; i++)
    if (has_derivative(g, loop->phis.items[i]))
      starts[i] =
          take_adjoint(g, variable_at(g, loop->phis.items[i]), copy_of(g, loop->phis.items[i]));
  VEC_EACH (old, slots.olds) {
    Variable sum = {origin_of(&g->s, *old), .is_active = true};
    IrRef number = ir_float(ir, TYPE_F64, 0);
    for (uint32_t i = 0; i < loop->phis.count; i++) {
      IrRef end = loop->ends[0].items[i];
      if (!starts[i] || (root_of(&g->s, end) ? root_of(&g->s, end) : end) != *old) continue;
      if (root_of(&g->s, end))
        give_adjoint(g, &sum, 0, starts[i]);
      else
        number = ir_binary(ir, IR_ADD, number, starts[i]);
    }
    VEC_PUSH(ir->arena, next, root_of(&g->s, *old) ? adjoint_settle(g, &sum) : number);
  }
  return next;
}

static IrRefs add_phis_for(IrFunction *ir, uint32_t header, IrRefs values, IrRefs *args) {
  IrRefs phis = {0};
  VEC_EACH (value, values) {
    VEC_PUSH(ir->arena, *args, *value);
    VEC_PUSH(ir->arena, phis, ir_new_phi(ir, header, ir_at(ir, *value)->type));
  }
  return phis;
}

static void append(Arena *arena, IrRefs *list, IrRefs more) {
  VEC_EACH (ref, more) VEC_PUSH(arena, *list, *ref);
}

/* The loop counts up, like one of the evaluator's, so that it can be differentiated in turn. */
static void reverse_loop(Gradient *g, const ConstructRecord *record) {
  IrFunction *ir = g->ir;
  const Construct *loop = record->construct;
  Results slots = take_results(g, record);
  for (uint32_t i = 0; i < loop->phis.count; i++) {
    IrRef end = loop->ends[0].items[i];
    if (end && has_derivative(g, loop->phis.items[i]) && has_derivative(g, end))
      slot_for(g, &slots, end);
  }
  IrRefs buffers = take_buffers(g, record), entry = {0}, again = {0};
  IrRef first = ir->values.count, zero = ir_int(ir, 0);
  __typeof__(g->terms) outer = g->terms;
  g->terms = (__typeof__(outer)){0};
  uint32_t before = ir->current, header = ir->current = ir_new_block(ir);
  IrRef count = add_phis_for(ir, header, (IrRefs){&zero, 1, 1}, &entry).items[0];
  IrRefs carried = add_phis_for(ir, header, slots.adjoints, &entry);
  give_buffers(g, record, add_phis_for(ir, header, buffers, &entry).items);

  IrRef trip = ir_binary(ir, IR_SUB, record->last_trip, count);
  restore_phis(g, record, trip);
  Records records = repeat_body(g, record, 0, trip);
  for (uint32_t i = 0; i < carried.count; i++)
    give_to_old(g, slots.olds.items[i], carried.items[i]);
  emit_backward(g, records);

  IrRef *starts = ARENA_NEW(ir->arena, IrRef, loop->phis.count);
  VEC_PUSH(ir->arena, again, ir_binary(ir, IR_ADD, count, ir_int(ir, 1)));
  append(ir->arena, &again, pass_to_slots(g, loop, slots, starts));
  append(ir->arena, &again, buffers = take_buffers(g, record));
  Outside outside = {0};
  collect_numbers(g, first, &outside);
  VEC_EACH (term, outside.terms) {
    IrType type = ir_at(ir, *term)->type;
    VEC_PUSH(ir->arena, entry, ir_float(ir, type, 0));
    *term = ir_binary(ir, IR_ADD, ir_new_phi(ir, header, type), *term);
  }
  append(ir->arena, &again, outside.terms);
  uint32_t after = branch_off(ir, ir_binary(ir, IR_LT, count, record->last_trip));
  ir_jump(ir, header, again.items, again.count);
  ir->current = before;
  ir_jump(ir, header, entry.items, entry.count);

  ir->current = after;
  g->terms = outer;
  give_buffers(g, record, buffers.items);
  for (uint32_t i = 0; i < outside.numbers.count; i++)
    give_adjoint(g, NULL, outside.numbers.items[i], outside.terms.items[i]);
  for (uint32_t i = 0; i < loop->phis.count; i++) {
    const Binding *phi = &record->phis.items[i];
    if (starts[i] && phi->is_active) give_adjoint(g, phi->variable, phi->ref, starts[i]);
  }
}

static void reverse_construct(Gradient *g, const ConstructRecord *record) {
  bool is_needed = false;
  VEC_EACH (defined, record->defined) is_needed |= is_reached(g, defined);
  VEC_EACH (root, record->construct->written)
    VEC_EACH (used, record->used) is_needed |= used->old == *root && is_reached(g, used);
  if (!is_needed) return;
  nesting_enter(g->ev);
  if (record->construct->kind == CONSTRUCT_LOOP) reverse_loop(g, record);
  if (record->construct->kind == CONSTRUCT_BRANCH) reverse_branch(g, record);
  if (record->construct->kind == CONSTRUCT_CHECKPOINT) reverse_checkpoint(g, record);
  nesting_leave(g->ev);
}

void emit_backward(Gradient *g, Records records) {
  for (uint32_t i = records.count; i-- > 0;) {
    const Record *record = &records.items[i];
    spend(g->ev, 1);
    if (record->construct)
      reverse_construct(g, record->construct);
    else if (record->statement)
      reverse_statement(g, record->statement, record->ref);
    else
      reverse_number(g, record->ref);
  }
}
