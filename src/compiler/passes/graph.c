/* Computes the reverse postorder of the blocks, and the dominator tree. */
#include "compiler/passes/graph.h"

/* The search uses an explicit stack, since generated code could overflow the C stack. */
static Blocks postorder(const IrFunction *ir, uint32_t entry) {
  uint8_t *visited = ARENA_NEW(ir->arena, uint8_t, ir->blocks.count); /* 1 + the targets tried */
  Blocks stack = {0}, order = {0};
  VEC_PUSH(ir->arena, stack, entry);
  visited[entry] = 1;
  while (stack.count > 0) {
    uint32_t block = stack.items[stack.count - 1];
    const IrExit *exit = &ir->blocks.items[block].exit;
    int left = ir_target_count(exit) - visited[block]++;
    if (left < 0) {
      VEC_PUSH(ir->arena, order, block);
      stack.count--;
    } else if (!visited[exit->targets[left]]) {
      visited[exit->targets[left]] = 1;
      VEC_PUSH(ir->arena, stack, exit->targets[left]);
    }
  }
  return order;
}

Graph graph_of(const IrFunction *ir, uint32_t entry) {
  Graph graph = {postorder(ir, entry), ARENA_NEW(ir->arena, GraphNode, ir->blocks.count)};
  uint32_t *order = graph.order.items, count = graph.order.count;
  for (uint32_t i = 0; i < count / 2; i++) {
    uint32_t swapped = order[i];
    order[i] = order[count - 1 - i];
    order[count - 1 - i] = swapped;
  }
  for (uint32_t i = 0; i < count; i++) {
    const IrExit *exit = &ir->blocks.items[order[i]].exit;
    graph.nodes[order[i]].rank = i + 1;
    for (int target = 0; target < ir_target_count(exit); target++)
      VEC_PUSH(ir->arena, graph.nodes[exit->targets[target]].predecessors, order[i]);
  }
  return graph;
}

static uint32_t common_dominator(const GraphNode *nodes, uint32_t a, uint32_t b) {
  while (a != b) {
    if (nodes[a].rank > nodes[b].rank)
      a = nodes[a].dominator;
    else
      b = nodes[b].dominator;
  }
  return a;
}

static void find_immediate_dominators(Arena *arena, Graph *graph) {
  GraphNode *nodes = graph->nodes;
  bool *is_known = ARENA_NEW(arena, bool, graph->order.count + 1); /* by rank */
  is_known[1] = true;
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t i = 1; i < graph->order.count; i++) {
      GraphNode *node = &nodes[graph->order.items[i]];
      uint32_t best = node->predecessors.items[0]; /* always earlier in the order */
      VEC_EACH (other, node->predecessors)
        if (is_known[nodes[*other].rank]) best = common_dominator(nodes, best, *other);
      changed |= !is_known[node->rank] || node->dominator != best;
      is_known[node->rank] = true;
      node->dominator = best;
    }
  }
}

/* Numbers the dominator tree in preorder, so that each block's subtree is an interval. */
void graph_find_dominators(Arena *arena, Graph *graph) {
  GraphNode *nodes = graph->nodes;
  find_immediate_dominators(arena, graph);
  uint32_t *below = ARENA_NEW(arena, uint32_t, graph->order.count + 1); /* by rank */
  for (uint32_t i = graph->order.count; i-- > 1;)
    below[nodes[nodes[graph->order.items[i]].dominator].rank] += below[i + 1] + 1;
  for (uint32_t i = 1; i < graph->order.count; i++) {
    GraphNode *node = &nodes[graph->order.items[i]], *parent = &nodes[node->dominator];
    node->first_dominated = node->last_dominated = parent->last_dominated + 1;
    parent->last_dominated += below[i + 1] + 1;
  }
}

void graph_rewrite(IrFunction *ir, const Graph *graph,
                   void (*rewrite)(IrFunction *ir, IrRef ref, void *context), void *context) {
  VEC_EACH (id, graph->order) {
    IrBlock *block = &ir->blocks.items[*id];
    IrRefs code = block->code;
    block->code = (IrRefs){0};
    ir->current = *id;
    VEC_EACH (ref, code) {
      rewrite(ir, *ref, context);
      VEC_PUSH(ir->arena, block->code, *ref);
    }
  }
}
