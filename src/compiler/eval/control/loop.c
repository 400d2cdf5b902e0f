/* Loops. A loop is first unrolled, for as long as its exit is known at compile time and its code
 * stays small. If that fails, the evaluator backtracks and rolls it, that is, emits a real loop:
 * the body is evaluated again until the loop-carried Forms in its Header reach a fixed point. The
 * code from an abandoned try is left unreachable. */
#include "compiler/eval/control/frame.h"

#include "compiler/eval/paths/path.h"
#include "compiler/eval/stager.h"
#include "compiler/eval/tables/table.h"

enum {
  SCALAR_TRIPS = 32,
  SCALAR_WORK = 1024,
  EXITING_TRIPS = 4,    /* if a data-dependent exit may also end the loop */
  LIST_WORK = 6000,     /* higher, since unrolling keeps a list in registers */
  COUNTED_WORK = 15000, /* for a loop that could not be rolled; past this, try boxing */
  AGGRESSIVE_WORK = 60000,
  STAGED_TRIPS = 8, /* in a whole program, of a loop over arrays that is not over a list */
  STAGED_STATEMENTS = 64,
  MOST_STAGED_STATEMENTS = 512,
  STATIC_TRIPS = 65536,
  STATIC_STEPS = 1000000,
  MOST_PASSES = 80,
  PASSES_BEFORE_BOXING = 5,
  MOST_GROWING_PASSES = 12,
};

struct Loop {
  Loop *outer;
  Frame *frame;
  const Instruction *opener; /* the instruction that starts a for loop, or NULL */
  int pc, end;
  uint64_t site;
  Counter counter;
  IrRef counter_phi;
  bool is_rolling, is_growing;
  bool has_constant_exit, has_constant_test; /* in this trip */
};

typedef struct {
  Path path;
  PendingList pending;
  uint32_t returns, pins, continuations;
} Snapshot;

static PendingList copy_pending(Evaluator *ev, PendingList list) {
  VEC_COPY(ev->arena, list, list);
  return list;
}

static Snapshot take_snapshot(Evaluator *ev) {
  return (Snapshot){path_leave(ev), copy_pending(ev, ev->frame->pending),
                    ev->frame->returns.edges.count, ev->pins.count, ev->continuations.count};
}

static void restore(Evaluator *ev, Snapshot *snapshot) {
  ev->frame->pending = copy_pending(ev, snapshot->pending);
  ev->frame->returns.edges.count = snapshot->returns;
  ev->pins.count = snapshot->pins;
  ev->continuations.count = snapshot->continuations;
  path_branch_off(ev, &snapshot->path);
}

static bool is_numeric(const Loop *loop) {
  return loop->opener && loop->opener->action == DO_NUMERIC_FOR;
}

/* Leaves the loop unless the condition holds. */
static void exit_unless(Evaluator *ev, Loop *loop, IrRef condition) {
  Path stays = path_fork(ev, ir_unary(ev->ir, IR_NOT, condition));
  loop->has_constant_exit |= !ev->alive || !stays.alive;
  go_to(ev, loop->frame->proto->code[loop->end].next);
  path_resume(ev, stays);
}

static void begin(Evaluator *ev, Loop *loop) {
  loop->frame->pc = loop->pc;
  if (!is_numeric(loop)) return;
  IrRef starts;
  loop->counter = counter_prepare(ev, loop->opener->a, &starts);
  exit_unless(ev, loop, starts);
}

static void fetch_variables(Evaluator *ev, Loop *loop) {
  int a = loop->opener->a, count = loop->opener->wanted;
  if (is_numeric(loop)) {
    register_set(ev, a + 3, register_get(ev, a));
    return;
  }
  Values next = call(ev, register_get(ev, a),
                     VALUES(ev, register_get(ev, a + 1), register_get(ev, a + 2)), count, false);
  exit_unless(ev, loop, value_has_kind(ev, values_at(next, 0), ~KIND(V_NIL)));
  Value control = value_only(ev, values_at(next, 0), ~KIND(V_NIL));
  register_set(ev, a + 2, control);
  for (int i = 0; i < count; i++) register_set(ev, a + 4 + i, i ? values_at(next, i) : control);
}

/* Evaluates one trip. Afterwards the path is at the top again, or dead if no path takes the back
 * edge. */
static void run_trip(Evaluator *ev, Loop *loop) {
  const Instruction *first = &loop->frame->proto->code[loop->pc];
  uint32_t refusals = ev->refusals;
  loop->has_constant_exit = loop->has_constant_test = false;
  loop->frame->pc = loop->pc;
  if (loop->opener) {
    fetch_variables(ev, loop);
    go_to(ev, loop->pc + 1);
  } else {
    run_from(ev, loop->pc);
  }
  run_region(ev, loop->pc + 1, loop->end);
  resume_pending(ev, loop->opener ? loop->end : loop->pc);
  loop->frame->pc = loop->pc;
  count_trip(ev);
  if (ev->stager) ev->stager->end_trip(ev, loop->pc, refusals);
  if (ev->alive && is_numeric(loop)) exit_unless(ev, loop, counter_advance(ev, first->a));
}

void loop_note_test(Evaluator *ev, const Instruction *test, bool is_constant) {
  Loop *loop = ev->loop;
  if (!loop || loop->frame != ev->frame || loop->opener || !is_constant) return;
  loop->has_constant_test = true;
  loop->has_constant_exit |=
      test->target < loop->pc || test->target >= loop->end || test->next >= loop->end;
}

typedef struct {
  uint64_t work, exits, list_accesses, steps, statements, shared_bytes;
} Cost;

static Cost cost_so_far(const Evaluator *ev) {
  const IrFunction *ir = ev->ir;
  Cost now = {ir->values.count - ir->shared_count,
              ev->frame->returns.edges.count,
              ev->list_accesses,
              ev->steps,
              ev->statements,
              ev->shared_bytes};
  VEC_EACH (pending, ev->frame->pending) now.exits += pending->join.edges.count;
  return now;
}

static bool may_go_on(const Evaluator *ev, const Loop *loop, UnrollPolicy policy, Cost start,
                      uint64_t trips) {
  Cost now = cost_so_far(ev);
  IrRef further = loop->counter.further_trips;
  uint64_t total =
      further && ir_is_const(ev->ir, further) ? (uint64_t)ir_at(ev->ir, further)->imm.i + 1 : trips;
  if (total == 0 || total > STATIC_TRIPS) return false;
  uint64_t work = (now.work - start.work) * total / trips;
  bool exits = now.exits > start.exits, uses_lists = now.list_accesses > start.list_accesses;
  if ((now.steps - start.steps) * total / trips > STATIC_STEPS) return false;
  /* A rolled loop reuses its shared arrays, unless it keeps them in a list. */
  uint64_t shared_bytes = (now.shared_bytes - start.shared_bytes) * total / trips;
  if (shared_bytes > (uses_lists ? MAX_BLOCK_BYTES / 2 : 0) && policy == UNROLL_IF_SMALL)
    return false;
  if (work == 0 && !exits) return true;
  bool is_aggressive = policy != UNROLL_IF_SMALL || (ev->strategy->is_aggressive && uses_lists);
  if (!loop->has_constant_exit && !(is_aggressive && loop->has_constant_test)) return false;
  uint64_t statements = (now.statements - start.statements) * total / trips;
  if (statements > 0 && (is_aggressive || (loop->opener && !is_numeric(loop))))
    return statements <= MOST_STAGED_STATEMENTS;
  if (statements > 0) return statements <= STAGED_STATEMENTS && total <= STAGED_TRIPS;
  if (is_aggressive) return work <= (ev->strategy->is_aggressive ? AGGRESSIVE_WORK : COUNTED_WORK);
  if (uses_lists) return work <= (exits ? SCALAR_WORK : LIST_WORK);
  return work <= SCALAR_WORK && total <= (exits ? EXITING_TRIPS : SCALAR_TRIPS);
}

/* Pins the captured bounds of a numeric for, if it has few trips or must be unrolled. */
static void pin_bounds(Evaluator *ev, Loop *loop, UnrollPolicy policy) {
  int a = loop->opener->a;
  Value bounds[] = {register_get(ev, a), register_get(ev, a + 1), register_get(ev, a + 2)};
  double now[3];
  for (int i = 0; i < 3; i++) {
    if (!value_is(bounds[i], NUMBERS) || !values_are_uniform(ev, &bounds[i], 1)) return;
    now[i] = known_now(ev, number_as_float(ev, bounds[i])).now.f;
  }
  if (policy == UNROLL_IF_SMALL && !ev->strategy->is_aggressive &&
      !((now[1] - now[0]) / now[2] < SCALAR_TRIPS))
    return;
  for (int i = 0; i < 3; i++)
    register_set(ev, a + i, pin_number(ev, bounds[i], policy ? pin : pin_by_choice));
}

static bool unroll(Evaluator *ev, Loop *loop, UnrollPolicy policy) {
  loop->frame->pc = loop->pc;
  if (is_numeric(loop)) pin_bounds(ev, loop, policy);
  begin(ev, loop);
  Cost start = cost_so_far(ev);
  for (uint64_t trips = 1; ev->alive; trips++) {
    run_trip(ev, loop);
    if (policy == UNROLL_TO_LIMIT && trips == MAX_GROWING_TRIPS)
      fall_short_unless(
          ev, ir_bool(ev->ir, false),
          "a loop that keeps the tables or strings it makes went past the limit of %d trips",
          MAX_GROWING_TRIPS);
    if (policy != UNROLL_TO_LIMIT && ev->alive && !may_go_on(ev, loop, policy, start, trips))
      return false;
  }
  return true;
}

/* Whether a loop-carried cell may hold either of two tables, as when `z` starts as an alias of `c`
 * and is then replaced. Peeling one trip separates them. It also settles an array's type. */
static bool has_aliased_tables(const Evaluator *ev, const Header *header) {
  VEC_EACH (entry, header->cells) {
    int tables = 0;
    VEC_EACH (known, entry->form) {
      if (known->sample.kind == V_VIEW && entry->form.count > 1) return true;
      tables += value_is(known->sample, TABLES);
    }
    if (tables > 1 && cell_at(ev, entry->cell)->key.kind != KEY_HIDDEN) return true;
  }
  return false;
}

static void run_pass(Evaluator *ev, Loop *loop, Header *header) {
  header_widen(ev, header);
  header_open(ev, header, state_fork(&ev->state));
  header_jump(ev, header);
  header_enter(ev, header);
  Value counter = is_numeric(loop) ? register_get(ev, loop->opener->a) : NIL;
  loop->counter_phi = counter.kind == V_INTEGER ? counter.parts[INTEGER_PART] : 0;
  if (loop->counter_phi) ir_at(ev->ir, loop->counter_phi)->range = loop->counter.range;
  run_trip(ev, loop);
  if (!ev->alive) return;
  forget_dead_registers(ev, loop->opener ? loop->end : loop->pc);
  header_meet(ev, header);
  header_jump(ev, header);
}

/* Boxes the tables that the loop accumulates, but only once unrolling has been tried, since tables
 * cost nothing if their number is known at compile time. */
static void box_accumulated(Evaluator *ev, const Loop *loop, const Header *header) {
  if (advice_for(ev, ADVICE_UNROLL, loop->site) == UNROLL_IF_SMALL) return;
  if (boxed_advise_accumulated(ev, header)) start_again(ev);
}

/* Returns false, with the path back at the top, if one trip should be peeled off first. */
static bool roll(Evaluator *ev, Loop *loop, bool may_peel) {
  if (!ev->alive) return true;
  forget_dead_registers(ev, loop->opener ? loop->end : loop->pc);
  Header header = {.scope = loop->frame->returns.scope};
  align_objects(ev, &header.scope, NULL);
  if (is_numeric(loop))
    header_vary(ev, &header, stack_cell(ev, loop->frame->base + (uint32_t)loop->opener->a));
  Snapshot top = take_snapshot(ev);
  loop->is_rolling = true;
  for (int passes = 0, growing = 0;; passes++) {
    restore(ev, &top);
    if (may_peel && has_aliased_tables(ev, &header)) {
      loop->is_rolling = false;
      return false;
    }
    run_pass(ev, loop, &header);
    if (!header.grew) return true;
    growing += header.gained_identity;
    loop->is_growing = growing > MOST_GROWING_PASSES || passes > MOST_PASSES;
    if (growing > PASSES_BEFORE_BOXING) box_accumulated(ev, loop, &header);
    if (loop->is_growing)
      refuse(ev, "a loop whose tables, closures or strings pile up past the limit of %d trips",
             MAX_GROWING_TRIPS);
  }
}

static void unroll_or_roll(Evaluator *ev, Loop *loop) {
  bool is_resumed = ev->request->loop == loop->pc + 1 && !loop->frame->caller;
  if (!is_resumed && !advice_for(ev, ADVICE_ROLL, loop->site)) {
    Snapshot before = take_snapshot(ev);
    restore(ev, &before);
    if (unroll(ev, loop, advice_for(ev, ADVICE_UNROLL, loop->site))) return;
    advise(ev, ADVICE_ROLL, loop->site, true);
    restore(ev, &before);
  }
  begin(ev, loop);
  if (roll(ev, loop, true)) return;
  run_trip(ev, loop);
  roll(ev, loop, false);
}

void run_loop(Evaluator *ev, int pc, bool is_for) {
  const Instruction *first = &ev->frame->proto->code[pc];
  ev->frame->pc = pc;
  Loop loop = {.outer = ev->loop,
               .frame = ev->frame,
               .opener = is_for ? first : NULL,
               .pc = pc,
               .end = is_for ? first->target : first->loop_end,
               .site = current_site(ev)};
  if (is_for && !is_numeric(&loop) &&
      !is_false(ev, value_truth(ev, register_get(ev, first->a + 3))))
    refuse(ev, "a loop with a value to close");
  nesting_enter(ev);
  ev->loop = &loop;
  /* A goto has entered the loop in the middle. Peeling one trip brings every path to the top. */
  if (!is_for && lowest_pending(ev, pc + 1, loop.end) < loop.end) run_trip(ev, &loop);
  if (ev->alive) unroll_or_roll(ev, &loop);
  ev->loop = loop.outer;
  nesting_leave(ev);
}

void loop_advise_unrolling(Evaluator *ev) {
  for (const Loop *loop = ev->loop; loop; loop = loop->outer) {
    UnrollPolicy tried = advice_for(ev, ADVICE_UNROLL, loop->site);
    if (!loop->is_rolling || tried >= (loop->is_growing ? UNROLL_TO_LIMIT : UNROLL_IF_COUNTED))
      continue;
    advise(ev, ADVICE_UNROLL, loop->site, tried + 1);
    ev->strategy->advised = true;
    return;
  }
}

bool loop_is_rolling(const Evaluator *ev) {
  for (const Loop *loop = ev->loop; loop; loop = loop->outer)
    if (loop->is_rolling) return true;
  return false;
}

const Counter *loop_counter(const Evaluator *ev, IrRef phi) {
  for (const Loop *loop = ev->loop; loop; loop = loop->outer)
    if (loop->is_rolling && loop->counter_phi == phi) return &loop->counter;
  return NULL;
}

int64_t loop_longest_count(Evaluator *ev, int64_t limit) {
  int64_t longest = 0;
  for (const Loop *loop = ev->loop; loop; loop = loop->outer) {
    IrRef highest = loop->counter.highest;
    if (!loop->is_rolling || !highest || !ir_at(ev->ir, highest)->uniform) continue;
    int64_t now = known_now(ev, highest).now.i, room = TABLE_GROWTH;
    while (room < now && room < limit) room *= 2;
    if (now > limit) continue;
    VEC_PUSH(ev->arena, ev->pins, (Assumption){highest, {INT64_MIN, room}, 0});
    if (now > longest) longest = now;
  }
  return longest;
}
