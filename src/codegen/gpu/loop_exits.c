/* Chooses the loops whose exits are merged, and prints the merged exits. */
#include "codegen/gpu/loop_exits.h"

#include "codegen/cost.h"
#include "codegen/loops.h"

/* Reconverging does not pay if the code after the loop costs less than this. */
enum { MIN_COST_AFTER_LOOP = 24 };

typedef struct {
  uint32_t exit_count;
  uint64_t cost;
  bool is_merged;
  VEC(uint32_t) destinations;
} ExitPlan;

/* An irreducible loop may lack some of its blocks here. That affects only speed, since a jump
 * reaches the same target whether or not it is rerouted. */
struct LoopExits {
  const IrFunction *ir;
  Loops loops;
  ExitPlan *plans; /* by header */
};

/* Whether a jump to `block` exits the loop. A failure is rare, so its jump is not counted or
 * rerouted. */
static bool is_exit_to(const LoopExits *exits, const Loop *loop, uint32_t block) {
  return !loop_contains(&exits->loops, loop, block) &&
         exits->ir->blocks.items[block].exit.kind != EXIT_FAIL;
}

static bool choose_loops(Arena *arena, LoopExits *exits) {
  const IrFunction *ir = exits->ir;
  uint64_t *cost_from = ARENA_NEW(arena, uint64_t, ir->blocks.count + 1);
  for (uint32_t number = ir->blocks.count; number-- > 0;) {
    const IrBlock *block = &ir->blocks.items[number];
    uint32_t cost = block_cost(ir, block);
    cost_from[number] = cost_from[number + 1] + cost;
    for (const Loop *loop = exits->loops.innermost[number]; loop; loop = loop->outer) {
      ExitPlan *plan = &exits->plans[loop->header];
      plan->cost += cost;
      for (int i = 0; i < ir_target_count(&block->exit); i++)
        plan->exit_count += is_exit_to(exits, loop, block->exit.targets[i]);
    }
  }
  bool any = false;
  VEC_EACH (loop, exits->loops.all) {
    ExitPlan *plan = &exits->plans[(*loop)->header];
    const Loop *outermost = *loop;
    while (outermost->outer) outermost = outermost->outer;
    plan->is_merged =
        plan->exit_count > 1 && cost_from[outermost->header] - plan->cost >= MIN_COST_AFTER_LOOP;
    any |= plan->is_merged;
  }
  return any;
}

LoopExits *loop_exits_open(Text *out, const IrFunction *ir) {
  LoopExits *exits = ARENA_NEW(out->arena, LoopExits, 1);
  *exits = (LoopExits){ir, loops_find(out->arena, ir),
                       ARENA_NEW(out->arena, ExitPlan, ir->blocks.count)};
  if (!choose_loops(out->arena, exits)) return NULL;
  text_line(out, "u32 destination;");
  return exits;
}

static void add_destination(Arena *arena, ExitPlan *plan, uint32_t block) {
  VEC_EACH (known, plan->destinations) {
    if (*known == block) return;
  }
  VEC_PUSH(arena, plan->destinations, block);
}

/* Skips empty blocks, so that exits with the same eventual target share one destination. */
static uint32_t past_empty_blocks(const IrFunction *ir, uint32_t number) {
  for (;;) {
    const IrBlock *block = &ir->blocks.items[number];
    if (block->code.count > 0 || block->exit.kind != EXIT_JUMP || block->exit.args.count > 0 ||
        block->exit.targets[0] <= number)
      return number;
    number = block->exit.targets[0];
  }
}

static const char *route(Arena *arena, const LoopExits *exits, const Loop *loop, uint32_t to) {
  for (; loop && is_exit_to(exits, loop, to); loop = loop->outer) {
    if (!exits->plans[loop->header].is_merged) continue;
    to = past_empty_blocks(exits->ir, to);
    add_destination(arena, &exits->plans[loop->header], to);
    return arena_format(arena, "{ destination = %u; goto left%u; }", to, loop->header);
  }
  return arena_format(arena, "goto block%u;", to);
}

const char *loop_exits_goto(Text *out, LoopExits *exits, uint32_t from, uint32_t to) {
  return route(out->arena, exits, exits ? exits->loops.innermost[from] : NULL, to);
}

void loop_exits_close(Text *out, LoopExits *exits) {
  for (uint32_t i = 0; exits && i < exits->loops.all.count; i++) {
    const Loop *loop = exits->loops.all.items[i];
    const ExitPlan *plan = &exits->plans[loop->header];
    if (plan->destinations.count == 0) continue;
    text_print(out, "left%u:\n", loop->header);
    text_line(out, "GF_OPAQUE(destination);");
    for (uint32_t next = 0; next < plan->destinations.count; next++) {
      uint32_t block = plan->destinations.items[next];
      const char *statement = route(out->arena, exits, loop->outer, block);
      text_indent(out);
      if (next + 1 < plan->destinations.count) text_print(out, "if (destination == %u) ", block);
      text_print(out, "%s\n", statement);
    }
  }
}
