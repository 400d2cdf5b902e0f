/* The Stager: evaluates a whole function or one of its loops, and hands the graph on. */
#include "programs/stage/stage.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/passes/graph.h"
#include "programs/plan/plan.h"
#include "programs/print/print.h"

#include <string.h>

static Values run_function(Evaluator *ev, Value function) {
  int count = ev->request->operand_count;
  if (count > MAX_VALUE_LIST) decline(ev, "more than the limit of %d arguments", MAX_VALUE_LIST);
  Value *args = ARENA_NEW(ev->arena, Value, count);
  for (int i = 0; i < count; i++) args[i] = capture_root(ev, i + 1);
  return call(ev, function, (Values){.items = args, .count = count}, MANY, false);
}

static void fail_all(Evaluator *ev, Join *join) {
  VEC_EACH (edge, join->edges) {
    path_resume(ev, edge->path);
    fail(ev, LOOP_HAS_ENDED);
  }
}

/* The first operand is how many trips to run, and the others are the registers. The run must fail
 * if it leaves the loop, since the interpreter can only carry on from the top of a trip. */
static Values run_one_loop(Evaluator *ev, Value function) {
  Stage *stage = ev->stage;
  Frame *frame = frame_open(ev, function.id, 0);
  int pc = frame->pc = ev->request->loop - 1, count = ev->request->operand_count - 1;
  const Instruction *first = &frame->proto->code[pc];
  ev->loop_proto = frame->proto;
  bool is_for = first->action == DO_NUMERIC_FOR && !first->loop_end;
  for (int at = pc; at < (is_for ? first->target : first->loop_end); at++)
    if (frame->proto->code[at].action == DO_VARARG) decline(ev, "a loop that uses '...'");
  stage->trip_limit = capture_root(ev, 1);
  Value *before = ARENA_NEW(ev->arena, Value, count);
  for (int i = 0; i < count; i++) {
    if (!register_set_has(&frame->proto->live[pc], i)) continue;
    Concrete held = ev->inspector->root(ev->inspector, i + 2);
    held.must_vary = true;
    register_set(ev, i, before[i] = capture(ev, held));
  }
  stage->commit = join_here(ev);
  run_loop(ev, pc, is_for);
  VEC_EACH (pending, frame->pending) fail_all(ev, &pending->join);
  fail_all(ev, &frame->returns);
  join_finish(ev, &stage->commit);
  return (Values){.items = before, .count = is_for ? first->a : count};
}

static void end_trip(Evaluator *ev, int pc, uint32_t earlier_refusals) {
  Stage *stage = ev->stage;
  if (!ev->alive && ev->refusals > earlier_refusals && loop_is_rolling(ev))
    arena_raise(ev->arena, "%s", stage->last_refusal);
  if (!ev->alive || ev->request->loop != pc + 1 || ev->frame->caller) return;
  IrFunction *ir = ev->ir;
  const Instruction *first = &ev->frame->proto->code[pc];
  IrRef trips = cell_get(ev, ev->trip_cell).parts[INTEGER_PART];
  trips = ir_binary(ir, IR_ADD, trips, ir_int(ir, 1));
  cell_set(ev, ev->trip_cell, value_integer(trips));
  statement_emit(ev, statement_new(ev, STATEMENT_TRIP, NULL), TYPE_VOID);
  Path goes_on = path_fork(ev, ir_binary(ir, IR_EQ, trips, stage->trip_limit.parts[INTEGER_PART]));
  forget_dead_registers(ev, first->loop_end ? pc : first->target);
  join_add(ev, &stage->commit, NO_VALUES);
  path_resume(ev, goes_on);
}

/* A kernel that can fail must copy what it writes and wait for the device. So a test of uniforms
 * that now avoids a certain failure is pinned, which leaves it to the host. */
static void pin_passing_checks(Evaluator *ev, uint32_t entry) {
  Graph graph = graph_of(ev->ir, entry);
  bool *must_fail = ARENA_NEW(ev->arena, bool, ev->ir->blocks.count);
  for (uint32_t i = graph.order.count; i-- > 0;) {
    uint32_t block = graph.order.items[i];
    IrExit *exit = &ev->ir->blocks.items[block].exit;
    if (exit->kind == EXIT_BRANCH && ir_at(ev->ir, exit->condition)->uniform) {
      bool holds = known_now(ev, exit->condition).now.i;
      uint32_t taken = exit->targets[!holds];
      if (must_fail[exit->targets[holds]] && !must_fail[taken]) {
        pin(ev, exit->condition);
        *exit = (IrExit){.kind = EXIT_JUMP, .targets = {taken}};
      }
    }
    bool fails = exit->kind != EXIT_RETURN;
    for (int next = 0; next < ir_target_count(exit); next++)
      fails &= must_fail[exit->targets[next]];
    must_fail[block] = fails;
  }
}

static Path run(Evaluator *ev, Interface *interface) {
  uint32_t entry = ev->ir->current;
  Stage *stage = ev->stage = ARENA_NEW(ev->arena, Stage, 1);
  *stage = (Stage){.executable = ev->request->stager_context,
                   .graph = {.arena = ev->arena, .ir = ev->ir, .host = host_language(ev)->version},
                   .interface = interface};
  *interface = (Interface){0};
  cell_set(ev, ev->draw_cell, value_of_int(ev, 0));
  cell_set(ev, ev->trip_cell, value_of_int(ev, 0));
  cell_set(ev, ev->generator_cell, NIL);
  boxed_begin_element(ev);
  Value function = capture_root(ev, 0);
  const Proto *proto = closure_proto(ev, function.id);
  stage->where =
      arena_format(ev->arena, "%s:%d", proto->chunk,
                   ev->request->loop ? proto->code[ev->request->loop - 1].line : proto->first_line);
  ev->relies_on_identity = true;
  Values registers = ev->request->loop ? run_one_loop(ev, function) : NO_VALUES;
  Values results = ev->request->loop ? NO_VALUES : run_function(ev, function);
  if (!ev->alive && stage->last_refusal) arena_raise(ev->arena, "%s", stage->last_refusal);
  if (ev->alive) return_effects(ev, results, registers);
  check_identities(ev);
  if (!ev->request->loop) pin_passing_checks(ev, entry);
  return path_leave(ev);
}

/* Whether this call takes the path, whatever its arrays hold. If so, that is assumed from now on.
 */
static bool is_surely_reached(Evaluator *ev) {
  for (const Fact *fact = ev->state.facts; fact; fact = fact->earlier)
    if (!ir_at(ev->ir, fact->condition)->uniform ||
        known_now(ev, fact->condition).now.i != fact->holds)
      return false;
  for (const Fact *fact = ev->state.facts; fact; fact = fact->earlier) pin(ev, fact->condition);
  return true;
}

static void refuse_path(Evaluator *ev, const char *what) {
  if (!ev->alive) return;
  if (!loop_is_rolling(ev) && is_surely_reached(ev)) refuse_for_good(ev, "%s", what);
  ev->refusals++;
  ev->stage->last_refusal = arena_format(ev->arena, "%scannot translate %s", position(ev, 1), what);
  fail(ev, "cannot translate %s", what);
}

static Value length(Evaluator *ev, Value value) {
  if (mask_number(ev, value)) return value_integer(masked_count(ev, value));
  View view = view_of(ev, value);
  if (view.space.bounds.ndim == 0) decline(ev, "the length of a 0-d array");
  return value_integer(view.space.extents[0]);
}

static Value operate_on(Evaluator *ev, Event event, Value a, Value b) {
  static const Operator OPERATORS[] = {
      [EVENT_ADD] = OPERATOR_ADD,          [EVENT_SUB] = OPERATOR_SUB,
      [EVENT_MUL] = OPERATOR_MUL,          [EVENT_MOD] = OPERATOR_MOD,
      [EVENT_POW] = OPERATOR_POW,          [EVENT_DIV] = OPERATOR_DIV,
      [EVENT_IDIV] = OPERATOR_IDIV,        [EVENT_BAND] = OPERATOR_BAND,
      [EVENT_BOR] = OPERATOR_BOR,          [EVENT_BXOR] = OPERATOR_BXOR,
      [EVENT_SHL] = OPERATOR_SHL,          [EVENT_SHR] = OPERATOR_SHR,
      [EVENT_UNM] = OPERATOR_UNM,          [EVENT_BNOT] = OPERATOR_BNOT,
      [EVENT_SUB_BY_ADDING] = OPERATOR_SUB};
  Operator op = OPERATORS[event];
  if (operator_arity(op) == 1) b = NIL;
  if (a.kind == V_UNION || b.kind == V_UNION) {
    Value *split = a.kind == V_UNION ? &a : &b;
    Cases cases = cases_of(ev, *split);
    while (cases_next(ev, &cases, split))
      join_add_one(ev, &cases.join, operate(ev, event, a, operator_arity(op) == 1 ? a : b));
    return join_finish_one(ev, &cases.join);
  }
  Value other = a.kind == V_VIEW ? b : a;
  if (cdata_dtype(ev, other) != DTYPE_NONE) decline(ev, "an operator on an array and a cdata");
  if (value_is(other, TABLES) && !is_complex(ev, other)) {
    Value handler = metamethod(ev, other, arena_format(ev->arena, "__%s", operator_name(op)));
    if (handler.kind == V_NIL) decline(ev, "an operator on an array and a table");
    return call_one(ev, handler, VALUES(ev, a, b));
  }
  return apply_operator(ev, op, values_adjust(ev, VALUES(ev, a, b), operator_arity(op)));
}

static Value get(Evaluator *ev, Value object, Value key) {
  if (key.kind == V_UNION) {
    Cases cases = cases_of(ev, key);
    while (cases_next(ev, &cases, &key)) join_add_one(ev, &cases.join, get(ev, object, key));
    return join_finish_one(ev, &cases.join);
  }
  return key.kind == V_STRING ? member_of(ev, object, key) : subscript_get(ev, object, key);
}

static void set(Evaluator *ev, Value array, Value key, Value value) {
  if (key.kind != V_UNION && value.kind != V_UNION) {
    subscript_set(ev, array, key, value);
    return;
  }
  Value *split = key.kind == V_UNION ? &key : &value;
  Cases cases = cases_of(ev, *split);
  while (cases_next(ev, &cases, split)) {
    set(ev, array, key, value);
    join_add(ev, &cases.join, NO_VALUES);
  }
  join_finish(ev, &cases.join);
}

static void finish(Evaluator *ev, const Interface *interface, Compact *code) {
  Stage *stage = ev->stage;
  ArrayGraph *graph = &stage->graph;
  Executable *executable = stage->executable;
  Program outer = {.ir = code->ir};
  VEC_COPY(ev->arena, outer.inputs, interface->input_dtypes);
  VEC_EACH (slot, code->arrays) VEC_PUSH(ev->arena, outer.arrays, ev->arrays.items[*slot].array);
  VEC_EACH (ref, code->params) VEC_PUSH(ev->arena, outer.params, ir_at(ev->ir, *ref)->type);
  Scalar *params = ARENA_NEW(ev->arena, Scalar, code->params.count);
  for (uint32_t i = 0; i < code->params.count; i++)
    params[i] = known_now(ev, code->params.items[i]).now;
  graph->params = params;
  graph->ir = &outer.ir;
  const char *objection = code->ir.locals.count > 0 ? "recursion, or tables made as data decides"
                                                    : graph_plan(graph, &outer, executable);
  if (objection) refuse_for_good(ev, "%s", objection);
  executable->where = arena_format(&executable->arena, "%s", stage->where);
  char *entry = arena_format(&executable->arena, "lua_%.64s", stage->where);
  for (char *at = entry; *at; at++)
    if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", *at)) *at = '_';
  executable->entry = entry;
  Text source = graph_source(graph, &outer, executable);
  executable->source = arena_copy(&executable->arena, source.chars, source.length);
}

const Stager array_stager = {.run = run,
                             .finish = finish,
                             .capture = capture_view,
                             .get = get,
                             .set = set,
                             .length = length,
                             .operate = operate_on,
                             .call = stage_call,
                             .close = view_free,
                             .end_trip = end_trip,
                             .refuse_if_reached = refuse_path,
                             .log_attach = log_attach,
                             .log_set = log_set,
                             .log_length = log_length};
