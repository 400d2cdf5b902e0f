/* The shape of a function's control flow, as of when it was made. */
#ifndef GPUFUNC_COMPILER_PASSES_GRAPH_H
#define GPUFUNC_COMPILER_PASSES_GRAPH_H

#include "compiler/ir/ir.h"

typedef VEC(uint32_t) Blocks;

typedef struct {
  Blocks predecessors;
  uint32_t rank; /* 1 more than its place in the order; 0 if it cannot be reached */
  uint32_t dominator, first_dominated, last_dominated;
} GraphNode;

typedef struct {
  Blocks order;     /* reverse postorder */
  GraphNode *nodes; /* by block */
} Graph;

Graph graph_of(const IrFunction *ir, uint32_t entry);
void graph_find_dominators(Arena *arena, Graph *graph);

/* Visits the code of each block in order. What `rewrite` emits goes just before its value. */
void graph_rewrite(IrFunction *ir, const Graph *graph,
                   void (*rewrite)(IrFunction *ir, IrRef ref, void *context), void *context);

static inline bool graph_dominates(const Graph *graph, uint32_t above, uint32_t below) {
  return graph->nodes[above].first_dominated <= graph->nodes[below].first_dominated &&
         graph->nodes[below].first_dominated <= graph->nodes[above].last_dominated;
}

#endif
