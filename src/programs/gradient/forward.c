/* Emits a copy of the structure's code, and what its reverse will need: see gradient.h. */
#include "programs/gradient/gradient.h"

#include "compiler/eval/operators/operator.h"

#include <string.h>

/* Saving an array in each trip must not cost much more than the trip itself. */
enum { MOST_SAVED_FOR_TOUCHED = 16, LEAST_WASTEFUL_COUNT = 4096 };

IrRef copy_of(const Gradient *g, IrRef old) {
  IrRef copy = origin_of(&g->s, old) ? g->copies[old - g->s.first] : 0;
  return copy ? copy : old;
}

bool is_active(const Gradient *g, IrRef ref) {
  return ref < g->is_active.count && g->is_active.items[ref];
}

static void activate(Gradient *g, IrRef ref) {
  while (g->is_active.count <= ref) VEC_PUSH(g->ev->arena, g->is_active, false);
  g->is_active.items[ref] = ir_is_float(ir_at(g->ir, ref)->type);
}

Variable *variable_at(const Gradient *g, IrRef old) {
  IrRef root = root_of(&g->s, old);
  return root ? g->variables[root - g->s.first] : NULL;
}

void bind_copy(Gradient *g, IrRef old, IrRef copy, bool is_active) {
  const Origin *origin = origin_of(&g->s, old);
  g->copies[old - g->s.first] = copy;
  if (is_active) activate(g, copy);
  if (origin->root != old) return;
  Variable variable = {origin, .is_active = is_active && dtype_is_inexact(origin->dtype)};
  g->variables[old - g->s.first] = arena_copy(g->ev->arena, &variable, sizeof variable);
}

/* Computes an address again, with `base` in place of its root. */
static IrRef rebase(const Gradient *g, IrRef old, IrRef base) {
  old = origin_of(&g->s, old)->start;
  if (root_of(&g->s, old) == old) return base;
  IrValue value = *ir_at(g->ir, old);
  for (int i = 0; i < ir_ops[value.op].arity; i++)
    value.args[i] =
        root_of(&g->s, value.args[i]) ? rebase(g, value.args[i], base) : copy_of(g, value.args[i]);
  return value.op == IR_COPY ? value.args[0] : ir_emit(g->ir, value);
}

/* A root may be somewhere else in the reverse code, so addresses always start from its copy. */
static IrRef current(const Gradient *g, IrRef old) {
  IrRef root = root_of(&g->s, old);
  return root ? rebase(g, old, copy_of(g, root)) : copy_of(g, old);
}

Place place_of(const Gradient *g, Use old) {
  Variable *variable = variable_at(g, old.address);
  if (!variable || !variable->is_active) return (Place){.use = old};
  return (Place){variable, rebase(g, old.address, ir_int(g->ir, 0)), old};
}

View whole_view(const Gradient *g, const Origin *origin, IrRef address) {
  View view = {origin->dtype, .space = fixed_space(g->ev, &origin->shape), .address = address};
  shape_row_major_strides(&origin->shape, view.strides);
  return view;
}

/* ---- Keeping ---- */

static Kept *keep(const Gradient *g, Variable *variable, View view) {
  Kept *kept = arena_copy(g->ev->arena, &(Kept){view}, sizeof *kept);
  if (variable) VEC_PUSH(g->ev->arena, variable->kept, kept);
  return kept;
}

static Kept *keep_use(const Gradient *g, Use old, Use use, const Space *space) {
  View view = {use.dtype, .space = *space, .address = use.address};
  memcpy(view.strides, use.strides, sizeof view.strides);
  return use.address ? keep(g, variable_at(g, old.address), view) : NULL;
}

static Kept *keep_root(const Gradient *g, IrRef root) {
  return keep(g, variable_at(g, root), whole_view(g, origin_of(&g->s, root), copy_of(g, root)));
}

static void before_write(const Gradient *g, Variable *variable) {
  for (uint32_t i = 0; variable && i < variable->kept.count; i++) {
    View *view = &variable->kept.items[i]->view, distinct = *view;
    for (int axis = 0; axis < view->space.bounds.ndim; axis++)
      if (!view->strides[axis])
        distinct = view_slice(g->ev, distinct, axis, ir_int(g->ir, 0), ir_int(g->ir, 1), 1);
    Space space = view->space;
    *view = view_broadcast(g->ev, view_cast(g->ev, distinct, view->dtype), &space);
  }
  if (variable) variable->kept.count = 0;
}

/* ---- Statements ---- */

static Statement *copy_statement(const Gradient *g, const Statement *old) {
  Arena *arena = g->ev->arena;
  Statement *copy = arena_copy(arena, old, sizeof *old);
  VEC_COPY(arena, copy->reads, old->reads);
  VEC_COPY(arena, copy->writes, old->writes);
  VEC_COPY(arena, copy->results, old->results);
  VEC_COPY(arena, copy->operations, old->operations);
  VEC_EACH (operation, copy->operations) {
    VEC_COPY(arena, operation->wires, operation->wires);
    VEC_COPY(arena, operation->params, operation->params);
    VEC_COPY(arena, operation->captures, operation->captures);
  }
  RefList refs = statement_refs(arena, copy);
  VEC_EACH (ref, refs) **ref = current(g, **ref);
  return copy;
}

static Place *places_of(const Gradient *g, Uses uses, bool *any_is_active) {
  Place *places = ARENA_NEW(g->ev->arena, Place, uses.count);
  for (uint32_t i = 0; i < uses.count; i++) {
    places[i] = place_of(g, uses.items[i]);
    *any_is_active |= places[i].variable != NULL;
  }
  return places;
}

static void keep_operands(const Gradient *g, StatementRecord *record, const Statement *old,
                          Uses captures) {
  const Statement *copy = record->statement;
  record->kept_reads = ARENA_NEW(g->ev->arena, Kept *, old->reads.count);
  record->kept_captures = ARENA_NEW(g->ev->arena, Kept *, captures.count);
  for (uint32_t i = 0; i < old->reads.count; i++)
    record->kept_reads[i] = keep_use(g, old->reads.items[i], copy->reads.items[i], &copy->space);
  for (uint32_t i = 0; i < captures.count; i++) {
    IrRef address = captures.items[i].address, root = root_of(&g->s, address);
    record->captures[i].offset = root ? rebase(g, address, ir_int(g->ir, 0)) : ir_int(g->ir, 0);
    record->kept_captures[i] =
        root ? keep_root(g, root)
             : keep(g, NULL, (View){captures.items[i].dtype, .address = copy_of(g, address)});
  }
}

/* Returns NULL if the statement neither passes on a derivative nor ends one. */
static StatementRecord *record_statement(Gradient *g, const Statement *old, const Statement *copy,
                                         bool *is_followed) {
  Uses captures = old->operations.count ? old->operations.items->captures : (Uses){0};
  StatementRecord record = {copy, places_of(g, old->reads, is_followed),
                            .captures = places_of(g, captures, is_followed)};
  VEC_EACH (operation, copy->operations)
    VEC_EACH (param, operation->params) *is_followed |= is_active(g, *param);
  *is_followed &= !old->is_detached;
  if (*is_followed && statement_writes_captures(old))
    decline(g->ev, "a gradient through a kernel, which the tape checks");
  if (*is_followed) keep_operands(g, &record, old, captures);
  VEC_EACH (write, old->writes)
    variable_at(g, write->address)->is_active |= *is_followed && dtype_is_inexact(write->dtype);
  bool is_needed = *is_followed;
  record.writes = places_of(g, old->writes, &is_needed);
  return is_needed ? arena_copy(g->ev->arena, &record, sizeof record) : NULL;
}

static void emit_statement(Gradient *g, IrRef ref, const Statement *old, Records *records) {
  if (g->is_repeat && old->kind == STATEMENT_LOG) return;
  Statement *copy = copy_statement(g, old);
  bool is_followed = false;
  StatementRecord *record = records ? record_statement(g, old, copy, &is_followed) : NULL;
  VEC_EACH (write, old->writes) before_write(g, variable_at(g, write->address));
  VEC_EACH (operation, old->operations)
    for (uint32_t i = 0; i < operation->captures.count; i++)
      if (operation->program->arrays.items[i].written)
        before_write(g, variable_at(g, operation->captures.items[i].address));
  IrRef value = statement_emit(g->ev, copy, ir_at(g->ir, ref)->type);
  bind_copy(g, ref, value, is_followed);
  if (record) VEC_PUSH(g->ev->arena, *records, (Record){value, .statement = record});
}

/* Simplification may emit several values, or none. */
static void emit_number(Gradient *g, IrRef ref, Records *records) {
  IrFunction *ir = g->ir;
  IrValue value = *ir_at(ir, ref);
  for (int i = 0; i < ir_ops[value.op].arity; i++) value.args[i] = current(g, value.args[i]);
  uint32_t before = ir->blocks.items[ir->current].code.count;
  bind_copy(g, ref, ir_emit(ir, value), false);
  IrRefs code = ir->blocks.items[ir->current].code;
  for (uint32_t i = before; records && i < code.count; i++) {
    const IrValue *made = ir_at(ir, code.items[i]);
    bool is_followed = false;
    for (int k = 0; k < ir_ops[made->op].arity; k++) is_followed |= is_active(g, made->args[k]);
    if (!is_followed || !ir_is_float(made->type) ||
        (made->op == IR_COPY && made->imm.i == DETACHED))
      continue;
    activate(g, code.items[i]);
    VEC_PUSH(g->ev->arena, *records, (Record){.ref = code.items[i]});
  }
}

static void emit_check(const Gradient *g, const Item *check) {
  IrRef condition = copy_of(g, check->ref);
  uint32_t passed =
      branch_off(g->ir, check->holds ? ir_unary(g->ir, IR_NOT, condition) : condition);
  ir_fail(g->ir, check->failure);
  g->ir->current = passed;
}

/* ---- Loops ---- */

/* An upper bound on `to` - `from`, or INT64_MAX. */
static int64_t bound_on(const Gradient *g, IrRef to, IrRef from) {
  IrFunction *ir = g->ir;
  Difference exact = ir_difference(ir, to, from);
  IrValue value = *ir_at(ir, to), start = *ir_at(ir, from);
  if (exact.modulus == 0) return exact.offset;
  if (value.op == IR_MINIMUM) {
    int64_t a = bound_on(g, value.args[0], from), b = bound_on(g, value.args[1], from);
    return a < b ? a : b;
  }
  for (int i = 0; i < 2 && (value.op == IR_ADD || value.op == IR_SUB) && !value.uniform; i++) {
    if (!ir_at(ir, value.args[i])->uniform || (value.op == IR_SUB && i == 0)) continue;
    int64_t rest = bound_on(g, value.args[!i], from);
    if (rest == INT64_MAX) continue;
    int64_t term = ir_at(ir, pin(g->ev, value.args[i]))->imm.i;
    return value.op == IR_ADD ? rest + term : rest - term;
  }
  if (start.range.low < INT32_MIN) return INT64_MAX;
  if (value.uniform) return ir_at(ir, pin(g->ev, to))->imm.i - start.range.low;
  return value.range.high < INT32_MAX / 4 ? value.range.high - start.range.low : INT64_MAX;
}

/* The history has room for the first call's trips. If that changes, it gets room to spare. */
static int64_t most_trips(const Gradient *g, IrRef last_trip, IrRef high, IrRef low, IrRef step) {
  Evaluator *ev = g->ev;
  if (!ir_at(g->ir, last_trip)->uniform) {
    int64_t distance = bound_on(g, high, low);
    if (distance == INT64_MAX)
      decline(ev, "a gradient through a loop whose length depends on data");
    return (distance < 0 ? 0 : distance) / ir_at(g->ir, pin(ev, step))->imm.i + 1;
  }
  int64_t now = known_now(ev, last_trip).now.i, room = 1;
  if (now < 0 || now >= INT32_MAX) now = 0; /* the loop is not reached */
  if (assume_within(ev, last_trip, (IrRange){0, now})) return now + 1;
  while (room <= now) room *= 2;
  VEC_PUSH(ev->arena, ev->pins, (Assumption){last_trip, {INT64_MIN, room - 1}, 0});
  return room;
}

static int64_t touched_by(const Gradient *g, Items items) {
  int64_t most = 1;
  VEC_EACH (item, items) {
    const Statement *statement = item->kind == ITEM_VALUE ? statement_at(&g->s, item->ref) : NULL;
    int64_t size = item->construct ? INT32_MAX
                   : statement     ? shape_size(&statement->space.bounds)
                                   : 0;
    if (size > most) most = size;
  }
  return most;
}

static DType dtype_of_number(IrType type) {
  return type == TYPE_BOOL ? DTYPE_BOOL : type == TYPE_F64 ? DTYPE_F64 : DTYPE_I64;
}

static View new_history(const Gradient *g, const Construct *loop, IrRef old, int64_t trips) {
  const Origin *origin = root_of(&g->s, old) ? origin_of(&g->s, old) : NULL;
  View slot =
      origin ? whole_view(g, origin, 0) : (View){.dtype = dtype_of_number(ir_at(g->ir, old)->type)};
  int64_t count = shape_size(&slot.space.bounds);
  Statement *statement = statement_new(g->ev, STATEMENT_ALLOCATE, NULL);
  statement->dtype = slot.dtype;
  statement->count = count * trips;
  statement->shape = (Shape){2, {trips, count}};
  statement->is_wasteful = count >= LEAST_WASTEFUL_COUNT &&
                           count / MOST_SAVED_FOR_TOUCHED > touched_by(g, loop->bodies[0]);
  slot.address = statement_emit(g->ev, statement, TYPE_I64);
  return slot;
}

IrRef history_slot(const Gradient *g, View history, IrRef trip) {
  int64_t bytes = shape_size(&history.space.bounds) * dtypes[history.dtype].size;
  return ir_binary(g->ir, IR_ADD, history.address,
                   ir_binary(g->ir, IR_MUL, trip, ir_int(g->ir, bytes)));
}

static void save(const Gradient *g, Bindings bindings, IrRef trip) {
  VEC_EACH (binding, bindings) {
    View slot = binding->history, source = slot;
    if (!slot.address) continue;
    IrRef now = source.address = copy_of(g, binding->old);
    slot.address = history_slot(g, slot, trip);
    view_assign(g->ev, slot,
                root_of(&g->s, binding->old) ? view_value(g->ev, source)
                : slot.dtype == DTYPE_BOOL   ? value_bool(now)
                : slot.dtype == DTYPE_F64    ? value_float(now)
                                             : value_integer(now));
  }
}

static void prepare_histories(const Gradient *g, ConstructRecord *record) {
  IrFunction *ir = g->ir;
  const Construct *loop = record->construct;
  IrRef ends[] = {record->phis.items[loop->counter].ref, copy_of(g, loop->last)};
  IrRef step = ir_unary(ir, IR_ABS, loop->step);
  bool rises = loop->rises;
  record->last_trip =
      ir_binary(ir, IR_UDIV, ir_binary(ir, IR_SUB, ends[rises], ends[!rises]), step);
  int64_t trips = most_trips(g, record->last_trip, ends[rises], ends[!rises], step);
  for (uint32_t i = 0; i < loop->phis.count; i++)
    if (!induction_step(ir, loop->phis.items[i], loop->ends[0].items[i]) ||
        root_of(&g->s, loop->phis.items[i]))
      record->phis.items[i].history = new_history(g, loop, loop->phis.items[i], trips);
  VEC_EACH (used, record->used)
    if (is_listed(loop->written, used->old)) used->history = new_history(g, loop, used->old, trips);
}

static IrRefs current_list(const Gradient *g, IrRefs olds) {
  IrRefs list = {0};
  VEC_EACH (old, olds) VEC_PUSH(g->ev->arena, list, current(g, *old));
  return list;
}

static void add_phis(Gradient *g, IrRefs olds, uint32_t block) {
  VEC_EACH (old, olds) {
    IrRef phi = ir_new_phi(g->ir, block, ir_at(g->ir, *old)->type);
    ir_at(g->ir, phi)->range = ir_at(g->ir, *old)->range;
    bind_copy(g, *old, phi, false);
  }
}

static void emit_loop(Gradient *g, const Construct *loop, ConstructRecord *record) {
  IrFunction *ir = g->ir;
  IrRefs args = current_list(g, loop->starts);
  if (record) prepare_histories(g, record);
  uint32_t header = ir_new_block(ir);
  VEC_PUSH(ir->arena, args, ir_int(ir, 0));
  ir_jump(ir, header, args.items, args.count);
  ir->current = header;
  add_phis(g, loop->phis, header);
  IrRef trip = ir_new_phi(ir, header, TYPE_I64);
  if (record) save(g, record->phis, trip), save(g, record->used, trip);
  emit_forward(g, loop->bodies[0], NULL);
  IrRef ends[] = {copy_of(g, loop->phis.items[loop->counter]), copy_of(g, loop->last)};
  args = current_list(g, loop->ends[0]);
  VEC_PUSH(ir->arena, args, ir_binary(ir, IR_ADD, trip, ir_int(ir, 1)));
  uint32_t after = branch_off(ir, ir_binary(ir, IR_LT, ends[!loop->rises], ends[loop->rises]));
  ir_jump(ir, header, args.items, args.count);
  ir->current = after;
}

/* ---- Scopes ---- */

static void emit_branch(Gradient *g, const Construct *branch) {
  IrFunction *ir = g->ir;
  uint32_t join = ir_new_block(ir), other = branch_off(ir, copy_of(g, branch->condition));
  for (int i = 0; i < 2; i++) {
    emit_forward(g, branch->bodies[i], NULL);
    IrRefs args = current_list(g, branch->ends[i]);
    ir_jump(ir, join, args.items, args.count);
    ir->current = i ? join : other;
  }
  add_phis(g, branch->phis, join);
}

static Binding binding_for(const Gradient *g, IrRef old, IrRef value) {
  Variable *variable = variable_at(g, value);
  IrRef ref = current(g, value);
  return (Binding){old, ref, variable,
                   .is_active = variable ? variable->is_active : is_active(g, ref)};
}

static ConstructRecord *record_construct(const Gradient *g, const Construct *construct) {
  Arena *arena = g->ev->arena;
  ConstructRecord *record = ARENA_NEW(arena, ConstructRecord, 1);
  *record = (ConstructRecord){construct, .condition = copy_of(g, construct->condition)};
  VEC_EACH (root, construct->used) {
    Binding used = binding_for(g, *root, *root);
    if (construct->kind != CONSTRUCT_LOOP || !is_listed(construct->written, *root))
      used.kept = keep_root(g, *root);
    VEC_PUSH(arena, record->used, used);
  }
  for (uint32_t i = 0; i < construct->starts.count; i++)
    VEC_PUSH(arena, record->phis,
             binding_for(g, construct->phis.items[i], construct->starts.items[i]));
  return record;
}

/* Whatever a construct leaves is taken to have a derivative. A number gets a copy, so that nothing
 * later looks past it into the construct. */
static void record_results(Gradient *g, ConstructRecord *record) {
  const Construct *construct = record->construct;
  VEC_EACH (root, construct->written) {
    Variable *variable = variable_at(g, *root);
    variable->is_active |= dtype_is_inexact(variable->origin->dtype);
  }
  VEC_EACH (old, construct->defined) {
    bool is_root = root_of(&g->s, *old) == *old;
    if (!is_root && !ir_is_float(ir_at(g->ir, *old)->type)) continue;
    IrRef copy = copy_of(g, *old);
    bind_copy(g, *old, is_root ? copy : ir_unary(g->ir, IR_COPY, copy), true);
    VEC_PUSH(g->ev->arena, record->defined, binding_for(g, *old, *old));
  }
}

static void emit_construct(Gradient *g, const Construct *construct, Records *records) {
  ConstructRecord *record = records ? record_construct(g, construct) : NULL;
  VEC_EACH (root, construct->written) before_write(g, variable_at(g, *root));
  if (g->s.writes_through_phis) {
    VEC_EACH (start, construct->starts) before_write(g, variable_at(g, *start));
    VEC_EACH (root, construct->used)
      if (origin_of(&g->s, *root)->is_moved) before_write(g, variable_at(g, *root));
  }
  if (construct->kind == CONSTRUCT_LOOP) emit_loop(g, construct, record);
  if (construct->kind == CONSTRUCT_BRANCH) emit_branch(g, construct);
  if (construct->kind == CONSTRUCT_CHECKPOINT) emit_forward(g, construct->bodies[0], NULL);
  if (!records) return;
  record_results(g, record);
  VEC_PUSH(g->ev->arena, *records, (Record){.construct = record});
}

void emit_forward(Gradient *g, Items items, Records *records) {
  VEC_EACH (item, items) {
    const Statement *statement = item->kind == ITEM_VALUE ? statement_at(&g->s, item->ref) : NULL;
    spend(g->ev, 1);
    if (statement)
      emit_statement(g, item->ref, statement, records);
    else if (item->kind == ITEM_VALUE)
      emit_number(g, item->ref, records);
    else if (item->kind == ITEM_ALIAS)
      bind_copy(g, item->ref,
                item->from ? current(g, item->from)
                           : ir_const(g->ir, ir_at(g->ir, item->ref)->type, (Scalar){0}),
                false);
    else if (item->construct)
      emit_construct(g, item->construct, records);
    else if (!g->is_repeat)
      emit_check(g, item);
  }
}
