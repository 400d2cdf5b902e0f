/* Forks the current path, tracks the conditions that a path has branched on, and joins paths. */
#include "compiler/eval/paths/path.h"

#include "compiler/eval/tables/table.h"

enum { FACTS_SEARCHED = 48, LOGIC_DEPTH = 4 };

bool is_true(const Evaluator *ev, IrRef ref) {
  return ir_at(ev->ir, ref)->range.low == 1;
}

bool is_false(const Evaluator *ev, IrRef ref) {
  return ir_at(ev->ir, ref)->range.high == 0;
}

Flag flag_of(const Evaluator *ev, IrRef condition) {
  Flag flag = {condition, false};
  while (ir_at(ev->ir, flag.root)->op == IR_NOT)
    flag = (Flag){ir_at(ev->ir, flag.root)->args[0], !flag.is_negated};
  return ir_is_const(ev->ir, flag.root) ? (Flag){0, is_true(ev, condition)} : flag;
}

typedef enum { KNOWN_FALSE, KNOWN_TRUE, UNKNOWN } Verdict;

static Verdict judge(const Evaluator *ev, IrRef condition, int depth) {
  if (is_true(ev, condition) || is_false(ev, condition)) return is_true(ev, condition);
  const Fact *fact = ev->state.facts;
  for (int searched = 0; fact && searched < FACTS_SEARCHED; searched++, fact = fact->earlier)
    if (fact->condition == condition) return fact->holds;
  const IrValue *value = ir_at(ev->ir, condition);
  if (depth == 0 || (value->op != IR_NOT && value->op != IR_AND && value->op != IR_OR))
    return UNKNOWN;
  Verdict first = judge(ev, value->args[0], depth - 1);
  if (value->op == IR_NOT) return first == UNKNOWN ? UNKNOWN : (Verdict)(first == KNOWN_FALSE);
  Verdict second = judge(ev, value->args[1], depth - 1), decisive = value->op == IR_OR;
  if (first == decisive || second == decisive) return decisive;
  return first == second ? first : UNKNOWN;
}

IrRef decide(Evaluator *ev, IrRef condition) {
  Verdict verdict = judge(ev, condition, LOGIC_DEPTH);
  return verdict == UNKNOWN ? condition : ir_bool(ev->ir, verdict == KNOWN_TRUE);
}

static void learn(Evaluator *ev, IrRef condition, bool holds, int depth) {
  IrValue value = *ir_at(ev->ir, condition);
  if (value.op == IR_NOT) {
    learn(ev, value.args[0], !holds, depth);
    return;
  }
  Fact *fact = ARENA_NEW(ev->arena, Fact, 1);
  const Fact *earlier = ev->state.facts;
  *fact = (Fact){earlier, earlier ? earlier->depth + 1 : 1, condition, holds};
  ev->state.facts = fact;
  if (depth == 0 || (value.op != IR_AND && value.op != IR_OR)) return;
  bool settles_both = holds == (value.op == IR_AND);
  for (int i = 0; i < 2; i++)
    if (settles_both || judge(ev, value.args[1 - i], LOGIC_DEPTH) == (Verdict)!holds)
      learn(ev, value.args[i], holds, depth - 1);
}

Path path_leave(Evaluator *ev) {
  Path path = {ev->state, ev->ir->current, ev->alive};
  ev->alive = false;
  ev->state.owner = NULL;
  ev->ir->current = 0; /* block 0 is unreachable, so a dead path's code is dropped */
  return path;
}

void path_resume(Evaluator *ev, Path path) {
  ev->state = path.state;
  ev->ir->current = path.alive ? path.block : 0;
  ev->alive = path.alive;
}

void path_branch_off(Evaluator *ev, Path *path) {
  uint32_t block = ir_new_block(ev->ir);
  ev->ir->current = path->block;
  ir_jump(ev->ir, block, NULL, 0);
  path_resume(ev, (Path){state_fork(&path->state), block, true});
}

Path path_fork(Evaluator *ev, IrRef condition) {
  condition = pin_if_aggressive(ev, decide(ev, condition));
  if (!ev->alive || is_true(ev, condition)) return (Path){.alive = false};
  if (is_false(ev, condition)) return path_leave(ev);
  uint32_t if_true = ir_new_block(ev->ir), if_false = ir_new_block(ev->ir);
  ir_branch(ev->ir, condition, if_true, if_false);
  State before = state_fork(&ev->state);
  learn(ev, condition, false, LOGIC_DEPTH);
  Path otherwise = {ev->state, if_false, true};
  path_resume(ev, (Path){before, if_true, true});
  learn(ev, condition, true, LOGIC_DEPTH);
  return otherwise;
}

Scope scope_here(Evaluator *ev) {
  return (Scope){ev->objects.count, state_fork(&ev->state)};
}

Join join_here(Evaluator *ev) {
  return (Join){.scope = scope_here(ev)};
}

void join_add(Evaluator *ev, Join *join, Values results) {
  if (ev->alive) VEC_PUSH(ev->arena, join->edges, (Edge){path_leave(ev), results});
}

void join_add_one(Evaluator *ev, Join *join, Value result) {
  join_add(ev, join, values_one(ev, result));
}

void values_park(Evaluator *ev, uint32_t position, Values values, int room) {
  IrRef count = values.actual ? values.actual : ir_int(ev->ir, values.count);
  cell_set(ev, stack_cell(ev, position), value_integer(count));
  for (int i = 0; i < room; i++)
    cell_set(ev, stack_cell(ev, position + 1 + (uint32_t)i), values_at(values, i));
}

Values values_unpark(Evaluator *ev, uint32_t position, int least, int room) {
  Value *items = ARENA_NEW(ev->arena, Value, room + 1);
  for (int i = 0; i <= room; i++) items[i] = cell_get(ev, stack_cell(ev, position + (uint32_t)i));
  stack_clear(ev, position, position + (uint32_t)room + 1);
  return (Values){items + 1, room, least, least < room ? items[0].parts[INTEGER_PART] : 0};
}

/* Merges from the last edge back, so that a chain of elseifs becomes nested diamonds. */
Values join_finish(Evaluator *ev, Join *join) {
  if (join->edges.count < 2) {
    if (join->edges.count == 0) return NO_VALUES;
    path_resume(ev, join->edges.items[0].path);
    return join->edges.items[0].results;
  }
  int least = MAX_VALUE_LIST, most = 0;
  VEC_EACH (edge, join->edges) {
    int fewest = edge->results.actual ? edge->results.least : edge->results.count;
    if (fewest < least) least = fewest;
    if (edge->results.count > most) most = edge->results.count;
  }
  for (uint32_t i = join->edges.count; i-- > 0;) {
    Path later = path_leave(ev);
    path_resume(ev, join->edges.items[i].path);
    if (most > 0) values_park(ev, ev->stack_top, join->edges.items[i].results, most);
    merge_paths(ev, &join->scope, later);
  }
  return most > 0 ? values_unpark(ev, ev->stack_top, least, most) : NO_VALUES;
}

Value join_finish_one(Evaluator *ev, Join *join) {
  return values_at(join_finish(ev, join), 0);
}

static Cases cases_from(Evaluator *ev, Alternatives list) {
  Cases cases = {.list = list};
  if (list.count > 1) cases.join = join_here(ev);
  cases.rest = path_leave(ev);
  return cases;
}

Cases cases_of(Evaluator *ev, Value value) {
  if (value.kind == V_UNION) return cases_from(ev, ev->unions.items[value.id]);
  Alternatives list = {0};
  VEC_PUSH(ev->arena, list, (Alternative){0, value});
  return cases_from(ev, list);
}

static void add_case(Evaluator *ev, Alternatives *list, IrRef guard, IrRef test, Value value) {
  VEC_PUSH(ev->arena, *list, (Alternative){ir_binary(ev->ir, IR_AND, guard, test), value});
}

Cases cases_of_constants(Evaluator *ev, Value value) {
  IrFunction *ir = ev->ir;
  Alternatives list = {0};
  for (uint32_t i = 0; i < value_alternative_count(ev, value); i++) {
    Alternative one = value_alternative(ev, value, i);
    const IrRef *parts = one.value.parts;
    if (one.value.kind == V_GATHERED) avoid_columns(ev);
    if (one.value.kind == V_BOOL && !ir_is_const(ir, parts[0])) {
      add_case(ev, &list, one.guard, parts[0], value_of_bool(ev, true));
      add_case(ev, &list, one.guard, ir_unary(ir, IR_NOT, parts[0]), value_of_bool(ev, false));
    } else if (one.value.kind == V_PICK) {
      VEC_EACH (table, ev->sets.items[one.value.id])
        add_case(ev, &list, one.guard,
                 ir_binary(ir, IR_EQ, parts[INTEGER_PART], ir_int(ir, *table)),
                 value_named(V_TABLE, *table));
    } else {
      VEC_PUSH(ev->arena, list, one);
    }
  }
  return cases_from(ev, list);
}

Cases cases_by_kind(Evaluator *ev, Value value, Kinds kinds) {
  Alternatives list = {0};
  Kinds possible = value_kinds(ev, value);
  if (possible & kinds)
    VEC_PUSH(ev->arena, list,
             (Alternative){value_has_kind(ev, value, kinds), value_only(ev, value, kinds)});
  if (possible & ~kinds) VEC_PUSH(ev->arena, list, (Alternative){0, value_only(ev, value, ~kinds)});
  return cases_from(ev, list);
}

Cases cases_of_integer(Evaluator *ev, IrRef integer, int64_t low, int64_t high) {
  Alternatives list = {0};
  for (int64_t number = low; number <= high; number++)
    VEC_PUSH(ev->arena, list,
             (Alternative){ir_binary(ev->ir, IR_EQ, integer, ir_int(ev->ir, number)),
                           value_of_int(ev, number)});
  return cases_from(ev, list);
}

bool cases_next(Evaluator *ev, Cases *cases, Value *value) {
  while (cases->next < cases->list.count && cases->rest.alive) {
    Alternative one = cases->list.items[cases->next++];
    spend(ev, 1);
    path_resume(ev, cases->rest);
    if (cases->next < cases->list.count) cases->rest = path_fork(ev, one.guard);
    *value = one.value;
    if (ev->alive) return true;
  }
  return false;
}
