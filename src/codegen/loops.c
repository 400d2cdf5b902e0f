/* Finds natural loops. An edge to the same or a lower block number is a back edge. */
#include "codegen/loops.h"

#include "compiler/passes/graph.h"

/* Assigns blocks to `loop` by walking backwards from its back edges. Loops with later headers have
 * been found already, and those that the walk meets become its inner loops. */
static void find_body(Arena *arena, Loops *loops, const Graph *graph, Loop *loop) {
  Blocks pending = {0};
  loops->innermost[loop->header] = loop;
  VEC_PUSH(arena, pending, loop->header);
  while (pending.count > 0) {
    uint32_t reached = pending.items[--pending.count];
    VEC_EACH (block, graph->nodes[reached].predecessors) {
      Loop *inner = loops->innermost[*block];
      while (inner && inner->outer) inner = inner->outer;
      if (*block < loop->header && reached != loop->header) loops->is_reducible = false;
      if (*block < loop->header || inner == loop) continue;
      *(inner ? &inner->outer : &loops->innermost[*block]) = loop;
      VEC_PUSH(arena, pending, inner ? inner->header : *block);
    }
  }
}

Loops loops_find(Arena *arena, const IrFunction *ir) {
  Loops loops = {.innermost = ARENA_NEW(arena, Loop *, ir->blocks.count), .is_reducible = true};
  IrFunction in_arena = *ir;
  in_arena.arena = arena;
  Graph graph = graph_of(&in_arena, 0);
  for (uint32_t header = ir->blocks.count; header-- > 0;) {
    bool is_header = false;
    VEC_EACH (block, graph.nodes[header].predecessors) is_header |= *block >= header;
    if (!is_header) continue;
    Loop *loop = ARENA_NEW(arena, Loop, 1);
    loop->header = header;
    VEC_PUSH(arena, loops.all, loop);
    find_body(arena, &loops, &graph, loop);
  }
  return loops;
}
