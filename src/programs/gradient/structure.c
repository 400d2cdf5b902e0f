/* Finds the counted loops, the branches and the checkpoints in a graph of blocks. */
#include "programs/gradient/structure.h"

#define UNCOUNTED "a gradient through a loop that is not a plain numeric for"

enum { NO_BLOCK = UINT32_MAX };

typedef struct {
  Evaluator *ev;
  IrFunction *ir;
  Graph graph;
  uint32_t exit;
  bool *returns; /* by block: the exit can be reached from it */
} Parser;

/* Where a sequence ends: at a jump to `join`, or at the test that ends a trip of `loop`. */
typedef struct {
  uint32_t join;
  IrRefs *ends;
  Construct *loop;
  uint32_t header;
} Goal;

static void find_returning(Parser *p) {
  Blocks work = {0};
  p->returns = ARENA_NEW(p->ev->arena, bool, p->ir->blocks.count);
  VEC_PUSH(p->ev->arena, work, p->exit);
  while (work.count > 0) {
    uint32_t block = work.items[--work.count];
    if (p->returns[block]) continue;
    p->returns[block] = true;
    VEC_EACH (from, p->graph.nodes[block].predecessors) VEC_PUSH(p->ev->arena, work, *from);
  }
}

static bool is_header(const Parser *p, uint32_t block) {
  VEC_EACH (from, p->graph.nodes[block].predecessors)
    if (p->graph.nodes[*from].rank >= p->graph.nodes[block].rank) return true;
  return false;
}

/* Whether a block only leads back to the header of a loop that starts after that rank. */
static bool only_repeats(const Parser *p, uint32_t block, uint32_t rank) {
  const IrExit *exit = &p->ir->blocks.items[block].exit;
  if (exit->kind != EXIT_JUMP) return false;
  uint32_t next = p->graph.nodes[exit->targets[0]].rank;
  return next > p->graph.nodes[block].rank ? only_repeats(p, exit->targets[0], rank) : next > rank;
}

/* The first block that all paths from a branch pass. */
static uint32_t find_join(const Parser *p, uint32_t branch) {
  const GraphNode *nodes = p->graph.nodes;
  bool *is_reached = ARENA_NEW(p->ev->arena, bool, p->graph.order.count + 1); /* by rank */
  is_reached[nodes[branch].rank] = true;
  for (uint32_t rank = nodes[branch].rank, open = 1; rank <= p->graph.order.count; rank++) {
    uint32_t block = p->graph.order.items[rank - 1];
    const IrExit *exit = &p->ir->blocks.items[block].exit;
    if (!is_reached[rank]) continue;
    if (--open == 0 && block != branch) return block;
    for (int i = 0; i < ir_target_count(exit); i++) {
      uint32_t next = nodes[exit->targets[i]].rank;
      if (next <= nodes[branch].rank) decline(p->ev, UNCOUNTED);
      if (next <= rank || is_reached[next] || !p->returns[exit->targets[i]] ||
          only_repeats(p, exit->targets[i], nodes[branch].rank))
        continue;
      is_reached[next] = true;
      open++;
    }
  }
  decline(p->ev, UNCOUNTED);
}

/* Returns the block that jumps back to the header, if only empty blocks lead there. */
static uint32_t find_latch(const Parser *p, uint32_t block, uint32_t header) {
  for (;;) {
    const IrBlock *at = &p->ir->blocks.items[block];
    if (at->exit.kind != EXIT_JUMP || at->params.count > 0) return NO_BLOCK;
    VEC_EACH (ref, at->code)
      if (!ir_is_pure(ir_at(p->ir, *ref)->op)) return NO_BLOCK;
    if (at->exit.targets[0] == header) return block;
    block = at->exit.targets[0];
    if (is_header(p, block)) return NO_BLOCK;
  }
}

IrRef induction_step(const IrFunction *ir, IrRef phi, IrRef next) {
  const IrValue *sum = ir_at(ir, next);
  if (sum->op != IR_ADD || sum->type != TYPE_I64) return 0;
  IrRef step = sum->args[0] == phi ? sum->args[1] : sum->args[1] == phi ? sum->args[0] : 0;
  return step && ir_at(ir, step)->uniform ? step : 0;
}

/* counter.c goes on while the counter is below its last value, or above it if it falls. */
static void read_test(const Parser *p, Construct *loop, IrRef goes_on, bool sense) {
  IrValue test = *ir_at(p->ir, goes_on);
  if (test.op == IR_NOT) return read_test(p, loop, test.args[0], !sense);
  if (test.op == IR_SELECT && ir_at(p->ir, test.args[0])->uniform)
    return read_test(p, loop, test.args[is_true(p->ev, pin(p->ev, test.args[0])) ? 1 : 2], sense);
  for (uint32_t i = 0; sense && test.op == IR_LT && i < loop->phis.count; i++) {
    IrRef phi = loop->phis.items[i], step = induction_step(p->ir, phi, loop->ends[0].items[i]);
    int side = known_now(p->ev, step).now.i < 0;
    IrRef last = test.args[!side];
    if (!step || test.args[side] != phi ||
        (last >= loop->phis.items[0] && !ir_at(p->ir, last)->uniform))
      continue;
    loop->counter = i, loop->step = step, loop->last = last, loop->rises = !side;
    return;
  }
  decline(p->ev, UNCOUNTED);
}

static void add_code(const Parser *p, Items *items, uint32_t block) {
  VEC_EACH (ref, p->ir->blocks.items[block].code)
    if (ir_at(p->ir, *ref)->op != IR_ARGUMENT) VEC_PUSH(p->ev->arena, *items, (Item){.ref = *ref});
}

static Construct *add_construct(const Parser *p, Items *items, Construct construct) {
  Construct *added = arena_copy(p->ev->arena, &construct, sizeof construct);
  VEC_PUSH(p->ev->arena, *items, (Item){ITEM_CONSTRUCT, .construct = added});
  return added;
}

static uint32_t parse(const Parser *p, Items *items, uint32_t block, Goal goal);

/* These three return the block with which the sequence goes on. */

static uint32_t parse_jump(const Parser *p, Items *items, IrExit jump) {
  uint32_t target = jump.targets[0];
  IrRefs phis = p->ir->blocks.items[target].params;
  if (is_header(p, target)) {
    if (p->graph.nodes[target].predecessors.count != 2) decline(p->ev, UNCOUNTED);
    Construct *loop =
        add_construct(p, items, (Construct){CONSTRUCT_LOOP, .phis = phis, .starts = jump.args});
    return parse(p, loop->bodies, target, (Goal){NO_BLOCK, loop->ends, loop, target});
  }
  for (uint32_t i = 0; i < phis.count; i++)
    VEC_PUSH(p->ev->arena, *items, (Item){ITEM_ALIAS, phis.items[i], .from = jump.args.items[i]});
  VEC_EACH (marked, p->ev->stage->checkpoints)
    if (marked->first == target) {
      Construct *checkpoint = add_construct(p, items, (Construct){.kind = CONSTRUCT_CHECKPOINT});
      return parse(p, checkpoint->bodies, target, (Goal){marked->after, .ends = checkpoint->ends});
    }
  return target;
}

static uint32_t parse_check(const Parser *p, Items *items, IrExit branch) {
  bool holds = p->returns[branch.targets[0]];
  const IrExit *failing = &p->ir->blocks.items[branch.targets[holds]].exit;
  for (uint32_t left = p->ir->blocks.count; failing->kind != EXIT_FAIL; left--) {
    if (left == 0 || !ir_target_count(failing)) decline(p->ev, UNCOUNTED);
    failing = &p->ir->blocks.items[failing->targets[0]].exit;
  }
  VEC_PUSH(p->ev->arena, *items,
           (Item){ITEM_CHECK, branch.condition, .holds = holds, .failure = failing->failure});
  return branch.targets[!holds];
}

static uint32_t parse_branch(const Parser *p, Items *items, uint32_t block) {
  IrExit branch = p->ir->blocks.items[block].exit;
  if (!p->returns[branch.targets[0]] || !p->returns[branch.targets[1]])
    return parse_check(p, items, branch);
  if (ir_at(p->ir, branch.condition)->uniform)
    return branch.targets[!is_true(p->ev, pin(p->ev, branch.condition))];
  uint32_t join = find_join(p, block);
  if (is_header(p, join)) decline(p->ev, UNCOUNTED);
  Construct *construct =
      add_construct(p, items,
                    (Construct){CONSTRUCT_BRANCH, .phis = p->ir->blocks.items[join].params,
                                .condition = branch.condition});
  for (int i = 0; i < 2; i++)
    parse(p, &construct->bodies[i], branch.targets[i], (Goal){join, .ends = &construct->ends[i]});
  return join;
}

/* If a branch ends the trip, finishes the loop and returns the block after it. */
static uint32_t parse_trip_end(const Parser *p, Items *items, IrExit branch, Goal goal) {
  for (int i = 0; goal.loop && i < 2; i++) {
    uint32_t latch = find_latch(p, branch.targets[i], goal.header);
    if (latch == NO_BLOCK || !p->returns[branch.targets[!i]] ||
        find_latch(p, branch.targets[!i], goal.header) != NO_BLOCK)
      continue;
    for (uint32_t block = branch.targets[i]; block != goal.header;
         block = p->ir->blocks.items[block].exit.targets[0])
      add_code(p, items, block);
    *goal.ends = p->ir->blocks.items[latch].exit.args;
    read_test(p, goal.loop, branch.condition, i == 0);
    return branch.targets[!i];
  }
  return NO_BLOCK;
}

static uint32_t parse(const Parser *p, Items *items, uint32_t block, Goal goal) {
  nesting_enter(p->ev);
  for (;;) {
    IrExit exit = p->ir->blocks.items[block].exit;
    spend(p->ev, 8);
    add_code(p, items, block);
    if (block == p->exit && (goal.loop || goal.join != NO_BLOCK)) decline(p->ev, UNCOUNTED);
    if (block == p->exit) break;
    if (exit.kind == EXIT_JUMP && exit.targets[0] == goal.join) {
      *goal.ends = exit.args;
      block = goal.join;
      break;
    }
    if (exit.kind == EXIT_JUMP &&
        p->graph.nodes[exit.targets[0]].rank <= p->graph.nodes[block].rank)
      decline(p->ev, UNCOUNTED);
    uint32_t after = exit.kind == EXIT_BRANCH ? parse_trip_end(p, items, exit, goal) : NO_BLOCK;
    if (after != NO_BLOCK) {
      block = after;
      break;
    }
    block = exit.kind == EXIT_JUMP ? parse_jump(p, items, exit) : parse_branch(p, items, block);
  }
  nesting_leave(p->ev);
  return block;
}

Structure structure_of(Evaluator *ev, uint32_t entry, Seeds seeds) {
  Parser p = {ev, ev->ir, graph_of(ev->ir, entry), .exit = ev->ir->current};
  Structure s = {ev, seeds.items[0].ref, .end = ev->ir->values.count};
  find_returning(&p);
  parse(&p, &s.items, entry, (Goal){NO_BLOCK, .ends = &(IrRefs){0}});
  find_roots(&s, seeds);
  return s;
}
