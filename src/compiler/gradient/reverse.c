/* Emits the reverse of each trace, and the jumps between them: see reverse.h. */
#include "compiler/gradient/reverse.h"

/* The adjoints for one result, or for the weighted sum. The locals are given plus 1. */
typedef struct {
  Term *terms;         /* by value: what the current trace has added */
  uint32_t *variables; /* by value: what later traces have added */
  uint32_t *shadows;   /* by local */
  IrRefs touched;
} Direction;

typedef struct {
  Traces t;
  IrFunction *ir;
  const Activity *activity;
  const Derivatives *wanted;
  VEC(Direction) directions;
  Numbers zeroed; /* the locals that hold adjoints */
  bool *is_seed;
  /* By value: its copy in the current segment's reverse, the number of the segment that wants one,
   * 1 plus its local on the current trace's tape, and 1 plus the variable with its last value. */
  IrRef *copies;
  uint32_t *wanting, *slots, *keepers;
  uint32_t segment, segments_seen, first_slot;
  /* The loop over the steps: its header, and variables for the steps left and the next trace. */
  uint32_t dispatcher, position, resume;
  uint32_t end;
} Reverse;

static uint32_t index_of(const Reverse *r, IrRef ref) {
  return ref - r->t.primal->region.first_value;
}

static IrType type_of(const Reverse *r, IrRef ref) {
  return ir_at(r->ir, ref)->type;
}

/* ---- The primal values that a trace's reverse needs ---- */

static bool can_recompute(const Reverse *r, const Trace *trace, IrRef ref) {
  const IrValue *value = ir_at(r->ir, ref);
  const Trace *home = trace_of_value(&r->t, ref);
  if (!trace->is_cyclic || !home->is_cyclic || value->op == IR_PHI) return false;
  if (value->op == IR_ARRAY_LOAD && !trace_of_value(&r->t, value->args[0])) return true;
  if (value_floats(&r->t, ref)) return home == trace;
  return home == trace && (ir_is_pure(value->op) || value->op == IR_ARRAY_LOAD) &&
         r->t.value_segments[index_of(r, ref)] == r->segment &&
         r->slots[index_of(r, ref)] <= r->first_slot;
}

static void store_in_primal(Reverse *r, const Trace *trace, uint32_t local, IrRef ref) {
  IrFunction *ir = r->ir;
  uint32_t current = ir->current;
  ir->current = trace_end(trace);
  ir_store_local(ir, local, variable_get(ir, r->t.frame), ref);
  ir->current = current;
}

/* A value from outside any loop, or for use outside any, is needed only as it last was. */
static IrRef restore(Reverse *r, const Trace *trace, IrRef ref) {
  IrFunction *ir = r->ir;
  const Primal *primal = r->t.primal;
  const Trace *home = trace_of_value(&r->t, ref);
  uint32_t *keeper = &r->keepers[index_of(r, ref)];
  if (trace->is_cyclic && home->is_cyclic) {
    uint32_t *slot = &r->slots[index_of(r, ref)];
    if (*slot <= r->first_slot) {
      *slot = variable_new(ir, type_of(r, ref)) + 1;
      VEC_PUSH(ir->arena, r->t.tape, *slot - 1);
      store_in_primal(r, trace, *slot - 1, ref);
    }
    return ir_load_local(ir, *slot - 1, variable_get(ir, r->t.frame));
  }
  if (graph_dominates(&primal->graph, r->t.value_blocks[index_of(r, ref)], primal->exit))
    return ref;
  if (!*keeper) {
    *keeper = variable_new(ir, type_of(r, ref)) + 1;
    store_in_primal(r, home, *keeper - 1, ref);
  }
  return variable_get(ir, *keeper - 1);
}

static IrRef copy_of(const Reverse *r, IrRef ref) {
  return trace_of_value(&r->t, ref) ? r->copies[index_of(r, ref)] : ref;
}

static IrRef recompute(const Reverse *r, IrRef ref) {
  IrValue value = *ir_at(r->ir, ref);
  for (int i = 0; i < ir_ops[value.op].arity; i++) value.args[i] = copy_of(r, value.args[i]);
  return ir_emit(r->ir, value);
}

/* A value of the trace itself that can be recomputed is left for fetch_values. */
static void want(Reverse *r, const Trace *trace, IrRef ref) {
  const Trace *home = trace_of_value(&r->t, ref);
  if (!home || r->wanting[index_of(r, ref)] == r->segments_seen) return;
  r->wanting[index_of(r, ref)] = r->segments_seen;
  r->copies[index_of(r, ref)] = !can_recompute(r, trace, ref) ? restore(r, trace, ref)
                                : home != trace               ? recompute(r, ref)
                                                              : 0;
}

static bool is_pending(const Reverse *r, IrRef ref) {
  return r->wanting[index_of(r, ref)] == r->segments_seen && !copy_of(r, ref);
}

static void fetch_values(Reverse *r, const Trace *trace, uint32_t first_link, uint32_t end) {
  IrRefs code = trace->code;
  r->segments_seen++;
  if (first_link == 0) want(r, trace, trace->source);
  for (uint32_t i = 0; i < end; i++)
    if (i >= first_link || value_floats(&r->t, trace->links.items[i].to))
      want(r, trace, trace->links.items[i].by);
  for (uint32_t i = code.count; i-- > 0;) {
    IrValue value = *ir_at(r->ir, code.items[i]);
    for (int k = 0; is_pending(r, code.items[i]) && k < ir_ops[value.op].arity; k++)
      want(r, trace, value.args[k]);
  }
  VEC_EACH (ref, code)
    if (is_pending(r, *ref)) r->copies[index_of(r, *ref)] = recompute(r, *ref);
}

/* ---- Adjoints ---- */

static uint32_t zeroed_local(Reverse *r, uint32_t *number, IrLocal local) {
  if (!*number) {
    *number = ir_new_local(r->ir, local.type, local.length) + 1;
    VEC_PUSH(r->ir->arena, r->zeroed, *number - 1);
  }
  return *number - 1;
}

static uint32_t variable_for(Reverse *r, Direction *d, IrRef ref) {
  return zeroed_local(r, &d->variables[index_of(r, ref)], (IrLocal){type_of(r, ref), 1});
}

static uint32_t shadow_for(Reverse *r, Direction *d, int64_t local) {
  return zeroed_local(r, &d->shadows[local], r->ir->locals.items[local]);
}

/* Reads an adjoint in memory, and clears it for an earlier value in the same place. */
static Term take(const Reverse *r, uint32_t local, IrRef index) {
  IrFunction *ir = r->ir;
  IrRef adjoint = ir_load_local(ir, local, index);
  ir_store_local(ir, local, index, ir_float(ir, ir_at(ir, adjoint)->type, 0));
  return term_of_weight(ir, adjoint, r->wanted->is_nested);
}

static bool is_active(const Reverse *r, IrRef ref) {
  return activity_at(r->t.primal, r->activity, ref) & MAY_BE_ACTIVE;
}

static void add(Reverse *r, Direction *d, IrRef ref, Term term) {
  if (!term.value || !is_active(r, ref)) return;
  Term *sum = &d->terms[index_of(r, ref)];
  if (!sum->value) VEC_PUSH(r->ir->arena, d->touched, ref);
  term.value = ir_convert(r->ir, type_of(r, ref), term.value);
  *sum = term_plus(r->ir, *sum, term);
}

/* The whole adjoint of a value, once all its uses have been reversed. */
static Term adjoint_of(Reverse *r, Direction *d, IrRef ref) {
  uint32_t *variable = &d->variables[index_of(r, ref)];
  if (*variable) add(r, d, ref, take(r, *variable - 1, ir_int(r->ir, 0)));
  *variable = 0;
  return d->terms[index_of(r, ref)];
}

static void follow(Reverse *r, Direction *d, const Link *link) {
  IrFunction *ir = r->ir;
  const ArrayAdjoints *arrays = r->wanted->arrays;
  IrValue to = *ir_at(ir, link->to);
  IrRef by = copy_of(r, link->by);
  if (link->kind == LINK_STORE) {
    add(r, d, link->from,
        to.op == IR_LOCAL_STORE ? take(r, shadow_for(r, d, to.imm.i), by)
                                : arrays->take(arrays, link->to, by));
    return;
  }
  Term adjoint = adjoint_of(r, d, link->to);
  if (!adjoint.value) return;
  if (link->kind != LINK_LOAD)
    add(r, d, link->from, (link->kind == LINK_CHOICE ? term_if : term_times)(ir, adjoint, by));
  else if (to.op == IR_LOCAL_LOAD)
    term_add_to_local(ir, shadow_for(r, d, to.imm.i), by, adjoint);
  else
    arrays->add(arrays, link->to, by, adjoint, trace_of_value(&r->t, link->to)->is_cyclic);
}

/* A jump assigns all its parameters at once, so all their adjoints are taken first. */
static void follow_jump(Reverse *r, Direction *d, IrExit jump) {
  IrFunction *ir = r->ir;
  IrRefs params = ir->blocks.items[jump.targets[0]].params;
  Term *adjoints = ARENA_NEW(ir->arena, Term, params.count);
  for (uint32_t i = 0; i < params.count; i++)
    if (is_active(r, params.items[i]))
      adjoints[i] = take(r, variable_for(r, d, params.items[i]), ir_int(ir, 0));
  for (uint32_t i = 0; i < params.count; i++) add(r, d, jump.args.items[i], adjoints[i]);
}

static void start_from_results(Reverse *r, Direction *d) {
  IrFunction *ir = r->ir;
  const Derivatives *wanted = r->wanted;
  for (uint32_t i = 0; i < wanted->results.count; i++) {
    IrRef result = wanted->results.items[i];
    if (wanted->weights)
      add(r, d, result, term_of_weight(ir, wanted->weights[i], wanted->is_nested));
    else if (d == &r->directions.items[i])
      add(r, d, result, term_of(ir, ir_float(ir, type_of(r, result), 1)));
  }
}

/* Moves what earlier traces need to variables. */
static void hand_on(Reverse *r, Direction *d, const Trace *trace) {
  bool is_cyclic = trace->is_cyclic;
  VEC_EACH (ref, d->touched) {
    Term *term = &d->terms[index_of(r, *ref)];
    bool is_needed = trace_of_value(&r->t, *ref) != trace || ir_at(r->ir, *ref)->op == IR_PHI ||
                     r->is_seed[index_of(r, *ref)];
    if (is_needed && !is_cyclic && !d->variables[index_of(r, *ref)])
      variable_set(r->ir, variable_for(r, d, *ref), term_number(r->ir, *term, type_of(r, *ref)));
    else if (is_needed)
      term_add_to_local(r->ir, variable_for(r, d, *ref), ir_int(r->ir, 0), *term);
    *term = (Term){0};
  }
  d->touched.count = 0;
}

/* Passes on what a segment has added to the values that are the same in every trip. Otherwise each
 * would hold a register until the trace's start. */
static void hand_on_early(Reverse *r, Direction *d, const Trace *trace) {
  const Link *links = trace->links.items;
  for (uint32_t i = trace->cuts.items[r->segment]; i-- > 0;) {
    if (!value_floats(&r->t, links[i].to)) continue;
    follow(r, d, &links[i]);
    if (i == 0 || links[i - 1].to != links[i].to) d->terms[index_of(r, links[i].to)] = (Term){0};
  }
  VEC_EACH (ref, d->touched) {
    if (trace_of_value(&r->t, *ref) == trace) continue;
    term_add_to_local(r->ir, variable_for(r, d, *ref), ir_int(r->ir, 0),
                      d->terms[index_of(r, *ref)]);
    d->terms[index_of(r, *ref)] = (Term){0};
  }
}

/* ---- Control flow ---- */

static void go_back(Reverse *r, IrRef number, Blocks sources) {
  IrFunction *ir = r->ir;
  Choices choices = {0};
  VEC_EACH (from, sources)
    VEC_PUSH(ir->arena, choices,
             (Choice){r->t.block_traces[*from] - 1, trace_of_block(&r->t, *from)->reverse});
  emit_switch(ir, number, choices);
}

static void reverse_trace(Reverse *r, const Trace *trace) {
  IrFunction *ir = r->ir;
  const Primal *primal = r->t.primal;
  IrExit exit = ir->blocks.items[trace_end(trace)].exit;
  ir->current = trace->reverse;
  r->first_slot = ir->locals.count;
  uint32_t end = trace->links.count;
  for (r->segment = trace->cuts.count; r->segment-- > 0; end = trace->cuts.items[r->segment]) {
    uint32_t first = trace->cuts.items[r->segment];
    bool is_last = r->segment == trace->cuts.count - 1;
    fetch_values(r, trace, first, end);
    VEC_EACH (d, r->directions) {
      if (is_last && trace_end(trace) == primal->exit) start_from_results(r, d);
      if (is_last && exit.kind == EXIT_JUMP) follow_jump(r, d, exit);
      for (uint32_t i = end; i-- > first;) follow(r, d, &trace->links.items[i]);
      (r->segment > 0 ? hand_on_early : hand_on)(r, d, trace);
    }
  }
  if (trace->is_header) {
    variable_set(ir, r->resume, copy_of(r, trace->source));
    variable_set(ir, r->position,
                 ir_binary(ir, IR_SUB, variable_get(ir, r->position), ir_int(ir, 1)));
    ir_jump(ir, r->dispatcher, NULL, 0);
  } else if (trace == r->t.traces.items) {
    ir_jump(ir, r->end, NULL, 0);
  } else {
    go_back(r, copy_of(r, trace->source), primal->graph.nodes[trace->blocks.items[0]].predecessors);
  }
}

/* All the primal loops are reversed by this one, so the control flow stays reducible. */
static void loop_over_steps(Reverse *r, uint32_t setup) {
  IrFunction *ir = r->ir;
  const Primal *primal = r->t.primal;
  Blocks ends = {0};
  VEC_PUSH(ir->arena, ends, primal->exit);
  VEC_EACH (trace, r->t.traces)
    if (trace->is_header)
      VEC_EACH (from, primal->graph.nodes[trace->blocks.items[0]].predecessors)
        VEC_PUSH(ir->arena, ends, *from);
  variable_set(ir, r->position, variable_get(ir, r->t.steps));
  variable_set(ir, r->resume,
               ir_const(ir, TYPE_I32, (Scalar){.i = r->t.block_traces[primal->exit] - 1}));
  ir_jump(ir, r->dispatcher, NULL, 0);
  ir->current = r->dispatcher;
  replay_emit(&r->t, setup, r->position);
  go_back(r, variable_get(ir, r->resume), ends);
}

static void start_reverse(Reverse *r) {
  IrFunction *ir = r->ir;
  uint32_t setup = ir_new_block(ir);
  ir->current = r->t.primal->exit;
  ir_jump(ir, setup, NULL, 0);
  ir->current = setup;
  VEC_EACH (local, r->zeroed) local_clear(ir, *local);
  if (r->t.has_loops)
    loop_over_steps(r, ir->current);
  else
    ir_jump(ir, trace_of_block(&r->t, r->t.primal->exit)->reverse, NULL, 0);
}

void differentiate_in_reverse(const Primal *primal, const Activity *activity,
                              const Derivatives *wanted, IrRef *derivatives) {
  IrFunction *ir = primal->ir;
  Arena *arena = ir->arena;
  uint32_t first_variable = ir->locals.count;
  Reverse r = {traces_find(primal, activity, wanted), ir, activity, .wanted = wanted};
  r.is_seed = ARENA_NEW(arena, bool, r.t.value_count);
  r.copies = ARENA_NEW(arena, IrRef, r.t.value_count);
  r.wanting = ARENA_NEW(arena, uint32_t, r.t.value_count);
  r.slots = ARENA_NEW(arena, uint32_t, r.t.value_count);
  r.keepers = ARENA_NEW(arena, uint32_t, r.t.value_count);
  r.t.steps = variable_new(ir, TYPE_I64), r.t.frame = variable_new(ir, TYPE_I64);
  r.position = variable_new(ir, TYPE_I64), r.resume = variable_new(ir, TYPE_I32);
  r.dispatcher = ir_new_block(ir), r.end = ir_new_block(ir);
  VEC_EACH (seed, wanted->seeds) r.is_seed[index_of(&r, *seed)] = true;
  for (uint32_t i = 0; i < (wanted->weights ? 1 : wanted->results.count); i++)
    VEC_PUSH(arena, r.directions,
             (Direction){ARENA_NEW(arena, Term, primal->value_count),
                         ARENA_NEW(arena, uint32_t, primal->value_count),
                         .shadows = ARENA_NEW(arena, uint32_t, primal->local_count)});
  VEC_EACH (trace, r.t.traces) trace->reverse = ir_new_block(ir);
  for (uint32_t i = r.t.traces.count; i-- > 0;) reverse_trace(&r, &r.t.traces.items[i]);
  ir->current = r.end;
  VEC_EACH (d, r.directions)
    VEC_EACH (seed, wanted->seeds) *derivatives++ = variable_get(ir, variable_for(&r, d, *seed));
  start_reverse(&r);
  ir->current = r.end;
  if (!wanted->arrays) pass_promote_locals(ir, primal->region.entry, first_variable);
}
