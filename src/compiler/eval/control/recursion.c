/* Recursion. If its depth is known at compile time, it is inlined. Otherwise the function becomes a
 * subroutine: one copy of the body between an entry Header and an exit Header, with an explicit
 * stack in the element's local memory. OpenCL has no recursive calls, and this also keeps calls out
 * of the IR. */
#include "compiler/eval/control/frame.h"

#include "compiler/eval/paths/path.h"
#include "compiler/eval/tables/table.h"
#include "compiler/passes/passes.h"

enum {
  DEEPEST_INLINED = 24,
  INLINED_STEPS = 40000,
  AGGRESSIVE_FACTOR = 4,
  NESTING_RESERVE = 40,
  MOST_GROWING_PASSES = 6,
  MOST_PASSES = 40,
};

struct Subroutine {
  uint32_t closure;
  uint32_t base; /* the stack position of its arguments and results */
  int parameter_count;
  int native_calls; /* ev->native_calls at the outermost call */
  IrRef first_ref;  /* later values belong to one activation, so a call must save them */
  Header entry, exit;
  int least, most;   /* bounds on the result count; `most` is -1 until a path returns */
  bool takes_tables; /* it passes tables that it made to a recursive call */
};

/* A subroutine takes a fixed number of arguments. */
static int count_taken(const Proto *proto, Values args) {
  return proto->is_vararg && args.count > proto->parameter_count ? args.count
                                                                 : proto->parameter_count;
}

static IrRef load_depth(Evaluator *ev) {
  IrRef depth = ir_load_local(ev->ir, ev->depth_local, ir_int(ev->ir, 0));
  ir_at(ev->ir, depth)->range = (IrRange){0, MAX_RUN_TIME_DEPTH};
  return depth;
}

static IrRef move_depth(Evaluator *ev, IrRef depth, int by) {
  depth = ir_binary(ev->ir, IR_ADD, depth, ir_int(ev->ir, by));
  ir_store_local(ev->ir, ev->depth_local, ir_int(ev->ir, 0), depth);
  return depth;
}

/* Pushes a return address. Returns the stack depth at which to save the caller's values. */
static IrRef push_return(Evaluator *ev, uint32_t continuation, bool is_outermost) {
  IrFunction *ir = ev->ir;
  IrRef depth = is_outermost ? ir_int(ir, 0) : load_depth(ev);
  fall_short_unless(ev, ir_binary(ir, IR_LT, depth, ir_int(ir, MAX_RUN_TIME_DEPTH)),
                    "stack overflow: recursion went past the limit of %d calls",
                    MAX_RUN_TIME_DEPTH);
  ir_store_local(ir, ev->return_local, depth, ir_const(ir, TYPE_I32, (Scalar){continuation}));
  move_depth(ev, depth, 1);
  return depth;
}

typedef struct {
  IrRef before, after;
  uint32_t local;
} Saved;

typedef struct {
  const Subroutine *subroutine;
  VEC(Saved) values;
  HashIndex index;
} Saver;

static Saved *find_saved(const Saver *saver, IrRef ref) {
  if (!saver->values.items) return NULL;
  uint32_t probe = 0;
  for (uint32_t found; (found = hash_index_next(&saver->index, ref, &probe));)
    if (saver->values.items[found - 1].before == ref) return &saver->values.items[found - 1];
  return NULL;
}

/* Saves a value of this activation before a call, or, if `restoring` is set, reloads it
 * afterwards. */
static IrRef save_ref(Evaluator *ev, Saver *saver, IrRef ref, IrRef depth, bool restoring) {
  IrFunction *ir = ev->ir;
  IrValue value = *ir_at(ir, ref);
  if (ref < saver->subroutine->first_ref || value.uniform || ir_ops[value.op].class == CLASS_LEAF)
    return ref;
  Saved *saved = find_saved(saver, ref);
  if (restoring) {
    if (!saved->after) saved->after = ir_load_local(ir, saved->local, depth);
    ir_at(ir, saved->after)->range = value.range;
    return saved->after;
  }
  if (saved) return ref;
  uint32_t local = ir_new_local(ir, value.type, MAX_RUN_TIME_DEPTH);
  VEC_PUSH(ev->arena, saver->values, (Saved){ref, 0, local});
  hash_index_add(ev->arena, &saver->index, ref, saver->values.count);
  ir_store_local(ir, local, depth, ref);
  return ref;
}

static Value save_value(Evaluator *ev, Saver *saver, Value value, IrRef depth, bool restoring) {
  if (value.kind == V_UNION) {
    Alternatives all = ev->unions.items[value.id], saved = {0};
    VEC_EACH (one, all)
      VEC_PUSH(ev->arena, saved,
               (Alternative){save_ref(ev, saver, one->guard, depth, restoring),
                             save_value(ev, saver, one->value, depth, restoring)});
    return value_union(ev, saved);
  }
  for (int part = 0; part < PART_COUNT; part++)
    value.parts[part] = save_ref(ev, saver, value.parts[part], depth, restoring);
  return value;
}

/* Whether all the activations share the cell, rather than each having its own. */
static bool is_shared(const Evaluator *ev, const Subroutine *subroutine, uint32_t id) {
  const Cell *cell = cell_at(ev, id);
  if (cell->owner) return !is_young(ev, &subroutine->entry.scope, cell->owner);
  return cell->key.kind != KEY_INTEGER || cell->key.bits < subroutine->base;
}

static Ids private_cells(Evaluator *ev, const Subroutine *subroutine) {
  Ids changed = {0}, cells = {0};
  state_differences(ev->arena, &subroutine->entry.scope.base, &ev->state, &changed);
  spend(ev, changed.count);
  VEC_EACH (cell, changed) {
    if (is_shared(ev, subroutine, *cell)) continue;
    if (object_at(ev, cell_at(ev, *cell)->owner)->memory.capacity)
      box_or_refuse(ev, cell_at(ev, *cell)->owner,
                    "a run-time recursion in which each call has a table that is written by data");
    VEC_PUSH(ev->arena, cells, *cell);
  }
  return cells;
}

static Ids living_tables(Evaluator *ev, const Subroutine *subroutine) {
  Ids living = align_objects(ev, &subroutine->entry.scope, NULL);
  VEC_EACH (id, living)
    if (object_at(ev, *id)->kind != V_TABLE || object_at(ev, *id)->memory.capacity)
      box_or_refuse(ev, *id,
                    "a run-time recursion that passes on its own closures or growing tables");
  return living;
}

static void place_arguments(Evaluator *ev, const Subroutine *subroutine, Values args) {
  stack_clear(ev, subroutine->base, ev->stack_top);
  for (int i = 0; i < subroutine->parameter_count; i++)
    cell_set(ev, stack_cell(ev, subroutine->base + (uint32_t)i), values_at(args, i));
}

/* Tables are passed by value, so unless this is a tail call, neither side may change them
 * afterwards. */
static void jump_to_entry(Evaluator *ev, Subroutine *subroutine, Values args, bool is_tail) {
  place_arguments(ev, subroutine, args);
  Ids passed = living_tables(ev, subroutine);
  VEC_EACH (id, passed) {
    object_at(ev, *id)->is_copy |= !is_tail;
    subroutine->takes_tables |= !is_tail;
  }
  header_meet(ev, &subroutine->entry);
  header_jump(ev, &subroutine->entry);
}

static Values take_results(Evaluator *ev, const Subroutine *subroutine) {
  Ids cells = {0}, objects = {0};
  const Header *headers[] = {&subroutine->entry, &subroutine->exit};
  for (size_t i = 0; i < COUNT_OF(headers); i++)
    VEC_EACH (entry, headers[i]->cells)
      if (is_shared(ev, subroutine, entry->cell)) VEC_PUSH(ev->arena, cells, entry->cell);
  VEC_EACH (entry, subroutine->exit.cells) {
    uint32_t owner = cell_at(ev, entry->cell)->owner;
    if (owner && !is_shared(ev, subroutine, entry->cell) &&
        entry->cell == object_at(ev, owner)->header)
      VEC_PUSH(ev->arena, objects, owner);
  }
  State returned = subroutine->exit.state;
  for (uint32_t i = 0; i <= (uint32_t)subroutine->most; i++) {
    uint32_t cell = stack_cell(ev, ev->stack_top + i);
    Value result = state_get(&subroutine->exit.state, stack_cell(ev, subroutine->base + i));
    state_set(ev->arena, &returned, cell, result);
    VEC_PUSH(ev->arena, cells, cell);
  }
  clone_objects(ev, &returned, objects, cells, subroutine->takes_tables);
  return values_unpark(ev, ev->stack_top, subroutine->least, subroutine->most);
}

static Values call_again(Evaluator *ev, Subroutine *subroutine, Values args, bool is_tail) {
  if (count_taken(closure_proto(ev, subroutine->closure), args) != subroutine->parameter_count)
    refuse(ev, "a run-time recursion whose number of arguments changes");
  if (ev->native_calls > subroutine->native_calls)
    refuse(ev,
           "a run-time recursion through a metamethod that a standard function or <close> calls");
  if (is_tail) {
    jump_to_entry(ev, subroutine, args, true);
    return NO_VALUES;
  }
  Saver saver = {.subroutine = subroutine};
  Ids cells = private_cells(ev, subroutine);
  uint32_t continuation = ir_new_block(ev->ir);
  IrRef depth = push_return(ev, continuation, false);
  VEC_EACH (cell, cells) save_value(ev, &saver, state_get(&ev->state, *cell), depth, false);
  State caller = state_fork(&ev->state);
  jump_to_entry(ev, subroutine, args, false);
  if (subroutine->most < 0) return NO_VALUES;
  VEC_PUSH(ev->arena, ev->continuations, (Continuation){subroutine, continuation});
  caller.facts = subroutine->entry.scope.base.facts;
  path_resume(ev, (Path){caller, continuation, true});
  depth = load_depth(ev);
  VEC_EACH (cell, cells)
    state_set(ev->arena, &ev->state, *cell,
              save_value(ev, &saver, state_get(&ev->state, *cell), depth, true));
  return take_results(ev, subroutine);
}

static void jump_to_exit(Evaluator *ev, Subroutine *subroutine, Values results) {
  int fewest = results.actual ? results.least : results.count;
  subroutine->exit.grew |= fewest < subroutine->least || results.count > subroutine->most;
  if (fewest < subroutine->least) subroutine->least = fewest;
  if (results.count > subroutine->most) subroutine->most = results.count;
  values_park(ev, subroutine->base, results, subroutine->most);
  living_tables(ev, subroutine);
  header_meet(ev, &subroutine->exit);
  header_jump(ev, &subroutine->exit);
}

static void run_body(Evaluator *ev, Subroutine *subroutine) {
  header_widen(ev, &subroutine->entry);
  subroutine->first_ref = ev->ir->values.count;
  header_open(ev, &subroutine->exit, subroutine->exit.scope.base);
  header_open(ev, &subroutine->entry, state_fork(&ev->state));
  header_jump(ev, &subroutine->entry);
  header_enter(ev, &subroutine->entry);
  int count = subroutine->parameter_count;
  Value *args = ARENA_NEW(ev->arena, Value, count);
  for (int i = 0; i < count; i++)
    args[i] = cell_get(ev, stack_cell(ev, subroutine->base + (uint32_t)i));
  Values results = call_inline(ev, subroutine->closure, (Values){.items = args, .count = count},
                               MANY, subroutine, false);
  if (ev->alive) jump_to_exit(ev, subroutine, results);
}

/* Emits a jump to the continuation that is on top of the stack. The path that remains is the return
 * from the outermost call. */
static void dispatch_return(Evaluator *ev, const Subroutine *subroutine) {
  IrFunction *ir = ev->ir;
  header_enter(ev, &subroutine->exit);
  IrRef wanted = ir_load_local(ir, ev->return_local, move_depth(ev, load_depth(ev), -1));
  VEC_EACH (continuation, ev->continuations) {
    if (continuation->subroutine != subroutine) continue;
    uint32_t otherwise = ir_new_block(ir);
    ir_branch(ir,
              ir_binary(ir, IR_EQ, wanted, ir_const(ir, TYPE_I32, (Scalar){continuation->block})),
              continuation->block, otherwise);
    ir->current = otherwise;
  }
}

static Values run_subroutine(Evaluator *ev, uint32_t closure, Values args, bool is_outermost) {
  if (ev->depth_local == ev->return_local) {
    ev->depth_local = ir_new_local(ev->ir, TYPE_I64, 1);
    ev->return_local = ir_new_local(ev->ir, TYPE_I32, MAX_RUN_TIME_DEPTH);
  }
  push_return(ev, 0, is_outermost);
  Subroutine *subroutine = ARENA_NEW(ev->arena, Subroutine, 1);
  *subroutine = (Subroutine){.closure = closure,
                             .base = ev->stack_top,
                             .parameter_count = count_taken(closure_proto(ev, closure), args),
                             .native_calls = ev->native_calls,
                             .least = MAX_VALUE_LIST,
                             .most = -1};
  subroutine->entry.scope = subroutine->exit.scope = scope_here(ev);
  place_arguments(ev, subroutine, args);
  uint32_t continuations = ev->continuations.count;
  Path start = path_leave(ev);
  for (int passes = 0; passes == 0 || subroutine->entry.grew || subroutine->exit.grew; passes++) {
    if (passes == MOST_GROWING_PASSES && boxed_advise_accumulated(ev, &subroutine->entry) +
                                                 boxed_advise_accumulated(ev, &subroutine->exit) >
                                             0)
      start_again(ev);
    if (passes == MOST_PASSES)
      refuse(ev, "a run-time recursion whose closures, strings or results grow without limit");
    ev->continuations.count = continuations;
    path_branch_off(ev, &start);
    run_body(ev, subroutine);
  }
  if (subroutine->most < 0) refuse_for_good(ev, "a recursion without end, past any limit of depth");
  dispatch_return(ev, subroutine);
  Ids returned = living_tables(ev, subroutine);
  VEC_EACH (id, returned) object_at(ev, *id)->is_copy = false; /* no original is left */
  return values_unpark(ev, subroutine->base, subroutine->least, subroutine->most);
}

static bool has_branched_since(const Evaluator *ev, const Frame *frame) {
  return frame->returns.scope.base.facts != ev->state.facts;
}

static bool has_gone_too_deep(const Evaluator *ev, const Frame *outermost, int depth) {
  int factor = ev->strategy->is_aggressive ? AGGRESSIVE_FACTOR : 1;
  bool by_data = has_branched_since(ev, outermost);
  return ev->nesting > MAX_NESTING - NESTING_RESERVE ||
         (by_data && depth >= DEEPEST_INLINED * factor) ||
         ev->steps - outermost->first_step > (uint64_t)INLINED_STEPS * factor * factor;
}

static bool is_running(const Evaluator *ev, uint32_t closure) {
  for (const Frame *frame = ev->frame; frame; frame = frame->caller)
    if (frame->closure == closure) return true;
  return false;
}

Values call_closure(Evaluator *ev, uint32_t closure, Values args, int wanted, bool is_tail) {
  if (is_running(ev, closure)) count_trip(ev);
  if (!ev->alive) return values_adjust(ev, NO_VALUES, wanted);
  const Proto *proto = closure_proto(ev, closure);
  const Frame *outermost = NULL;
  bool in_subroutine = false, returns_at_once = is_tail;
  int depth = 0;
  for (const Frame *frame = ev->frame; frame; frame = frame->caller) {
    if (frame->closure == closure && frame->subroutine)
      return values_adjust(ev, call_again(ev, frame->subroutine, args, returns_at_once), wanted);
    if (frame->closure == closure) {
      outermost = frame;
      depth++;
    }
    in_subroutine |= frame->subroutine != NULL;
    returns_at_once &= frame->is_tail;
  }
  if (advice_for(ev, ADVICE_SUBROUTINE, proto->hash))
    return values_adjust(ev, run_subroutine(ev, closure, args, !in_subroutine), wanted);
  if (outermost && count_taken(proto, args) == proto->parameter_count + outermost->vararg_count &&
      has_gone_too_deep(ev, outermost, depth)) {
    ev->strategy->has_long_recursion |= !has_branched_since(ev, outermost);
    advise(ev, ADVICE_SUBROUTINE, proto->hash, true);
    start_again(ev);
  }
  return call_inline(ev, closure, args, wanted, NULL, is_tail);
}
