#include "codegen/loop_exits.h"

#include "codegen/facts.h"
#include "compiler/passes/graph.h"

/* In additions: less work than this after a loop is not worth waiting for. */
enum { COSTLY_SEQUEL = 24 };

/* The control flow may be irreducible, and then a loop may lack some blocks. That costs only speed,
 * since every thread reaches the same block by either route. */
typedef struct Loop Loop;
struct Loop {
  Loop *outer;
  uint32_t header, exit_count;
  uint64_t cost;
  bool gathers;
  Blocks destinations;
};

struct LoopExits {
  const IrFunction *ir;
  Loop **innermost;  /* by block */
  VEC(Loop *) loops; /* inner ones first */
};

static void claim_body(Arena *arena, LoopExits *exits, const Graph *graph, Loop *loop) {
  Blocks pending = {0};
  exits->innermost[loop->header] = loop;
  VEC_PUSH(arena, pending, loop->header);
  while (pending.count > 0) {
    const GraphNode *node = &graph->nodes[pending.items[--pending.count]];
    VEC_EACH (block, node->predecessors) {
      Loop *inner = exits->innermost[*block];
      while (inner && inner->outer) inner = inner->outer;
      if (*block < loop->header || inner == loop) continue;
      *(inner ? &inner->outer : &exits->innermost[*block]) = loop;
      VEC_PUSH(arena, pending, inner ? inner->header : *block);
    }
  }
}

static void find_loops(Arena *arena, LoopExits *exits) {
  IrFunction ir = *exits->ir;
  ir.arena = arena;
  Graph graph = graph_of(&ir, 0);
  for (uint32_t header = ir.blocks.count; header-- > 0;) {
    bool is_header = false;
    VEC_EACH (block, graph.nodes[header].predecessors) is_header |= *block >= header;
    if (!is_header) continue;
    Loop *loop = ARENA_NEW(arena, Loop, 1);
    loop->header = header;
    VEC_PUSH(arena, exits->loops, loop);
    claim_body(arena, exits, &graph, loop);
  }
}

/* A failure is rare, and takes the straight way. */
static bool is_left_for(const LoopExits *exits, const Loop *loop, uint32_t block) {
  for (const Loop *around = exits->innermost[block]; around; around = around->outer)
    if (around == loop) return false;
  return exits->ir->blocks.items[block].exit.kind != EXIT_FAIL;
}

static bool choose_loops(Arena *arena, LoopExits *exits) {
  const IrFunction *ir = exits->ir;
  uint64_t *cost_from = ARENA_NEW(arena, uint64_t, ir->blocks.count + 1);
  for (uint32_t number = ir->blocks.count; number-- > 0;) {
    const IrBlock *block = &ir->blocks.items[number];
    uint32_t cost = block_cost(ir, block);
    cost_from[number] = cost_from[number + 1] + cost;
    for (Loop *loop = exits->innermost[number]; loop; loop = loop->outer) {
      loop->cost += cost;
      for (int i = 0; i < ir_target_count(&block->exit); i++)
        loop->exit_count += is_left_for(exits, loop, block->exit.targets[i]);
    }
  }
  bool any = false;
  for (uint32_t i = 0; i < exits->loops.count; i++) {
    Loop *loop = exits->loops.items[i], *outermost = loop;
    while (outermost->outer) outermost = outermost->outer;
    any |= loop->gathers =
        loop->exit_count > 1 && cost_from[outermost->header] - loop->cost >= COSTLY_SEQUEL;
  }
  return any;
}

LoopExits *loop_exits_open(Text *out, const IrFunction *ir) {
  LoopExits *exits = ARENA_NEW(out->arena, LoopExits, 1);
  *exits = (LoopExits){.ir = ir, .innermost = ARENA_NEW(out->arena, Loop *, ir->blocks.count)};
  find_loops(out->arena, exits);
  if (!choose_loops(out->arena, exits)) return NULL;
  text_line(out, "u32 destination;");
  return exits;
}

static void add_destination(Arena *arena, Loop *loop, uint32_t block) {
  VEC_EACH (known, loop->destinations) {
    if (*known == block) return;
  }
  VEC_PUSH(arena, loop->destinations, block);
}

static const char *route(Arena *arena, const LoopExits *exits, Loop *loop, uint32_t to) {
  for (; loop && is_left_for(exits, loop, to); loop = loop->outer) {
    if (!loop->gathers) continue;
    add_destination(arena, loop, to);
    return arena_format(arena, "{ destination = %u; goto left%u; }", to, loop->header);
  }
  return arena_format(arena, "goto block%u;", to);
}

const char *loop_exits_goto(Text *out, LoopExits *exits, uint32_t from, uint32_t to) {
  return route(out->arena, exits, exits ? exits->innermost[from] : NULL, to);
}

void loop_exits_close(Text *out, LoopExits *exits) {
  for (uint32_t i = 0; exits && i < exits->loops.count; i++) {
    const Loop *loop = exits->loops.items[i];
    if (loop->destinations.count == 0) continue;
    text_print(out, "left%u:\n", loop->header);
    text_line(out, "GF_CONCEAL(destination);");
    for (uint32_t next = 0; next < loop->destinations.count; next++) {
      uint32_t block = loop->destinations.items[next];
      const char *statement = route(out->arena, exits, loop->outer, block);
      text_indent(out);
      if (next + 1 < loop->destinations.count) text_print(out, "if (destination == %u) ", block);
      text_print(out, "%s\n", statement);
    }
  }
}
