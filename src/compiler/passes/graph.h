/* A snapshot of a function's control-flow graph: block order, predecessors and dominators. */
#ifndef GPUFUNC_COMPILER_PASSES_GRAPH_H
#define GPUFUNC_COMPILER_PASSES_GRAPH_H

#include "compiler/ir/ir.h"

typedef VEC(uint32_t) Blocks;

typedef struct {
  Blocks predecessors;
  /* 1 plus its index in `order`; 0 if it is unreachable */
  uint32_t rank;
  uint32_t dominator, first_dominated, last_dominated;
} GraphNode;

typedef struct {
  Blocks order;     /* reverse postorder */
  GraphNode *nodes; /* by block */
} Graph;

Graph graph_of(const IrFunction *ir, uint32_t entry);
void graph_find_dominators(Arena *arena, Graph *graph);

/* Calls `rewrite` on each value, in order. Code that it emits is inserted just before that
 * value. */
void graph_rewrite(IrFunction *ir, const Graph *graph,
                   void (*rewrite)(IrFunction *ir, IrRef ref, void *context), void *context);

static inline bool graph_dominates(const Graph *graph, uint32_t above, uint32_t below) {
  return graph->nodes[above].first_dominated <= graph->nodes[below].first_dominated &&
         graph->nodes[below].first_dominated <= graph->nodes[above].last_dominated;
}

#endif
