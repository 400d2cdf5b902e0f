/* Lets local arrays share memory when their live ranges do not overlap. This matters because a GPU
 * reserves an element's local memory for every thread that it can run at once. */
#include "compiler/passes/passes.h"

typedef struct {
  uint32_t first, last; /* ranks of blocks */
} BlockRange;

/* For each block, finds the range of blocks that its enclosing loops cover. */
static BlockRange *find_loop_ranges(const IrFunction *ir, const Graph *graph) {
  uint32_t count = graph->order.count;
  BlockRange *loops = ARENA_NEW(ir->arena, BlockRange, count + 1);
  for (uint32_t rank = 1; rank <= count;) {
    BlockRange loop = {rank, rank};
    for (; rank <= loop.last; rank++)
      VEC_EACH (from, graph->nodes[graph->order.items[rank - 1]].predecessors)
        if (graph->nodes[*from].rank > loop.last) loop.last = graph->nodes[*from].rank;
    for (uint32_t i = loop.first; i <= loop.last; i++) loops[i] = loop;
  }
  return loops;
}

static IrValue *local_access(const IrFunction *ir, IrRef ref) {
  IrValue *value = ir_at(ir, ref);
  return value->op == IR_LOCAL_LOAD || value->op == IR_LOCAL_STORE ? value : NULL;
}

/* Returns a local in `allocated` that is dead before `local` is first used, and extends its live
 * range. If there is none, `local` gets memory of its own. */
static uint32_t allocate(const IrFunction *ir, Numbers *allocated, BlockRange *uses,
                         uint32_t local) {
  IrLocal wanted = ir->locals.items[local];
  VEC_EACH (other, *allocated) {
    IrLocal offered = ir->locals.items[*other];
    if (offered.type != wanted.type || offered.length != wanted.length ||
        uses[*other].last >= uses[local].first)
      continue;
    uses[*other].last = uses[local].last;
    return *other;
  }
  VEC_PUSH(ir->arena, *allocated, local);
  return local;
}

void pass_share_locals(IrFunction *ir, uint32_t entry) {
  if (ir->locals.count == 0) return;
  Graph graph = graph_of(ir, entry);
  const BlockRange *loops = find_loop_ranges(ir, &graph);
  BlockRange *uses = ARENA_NEW(ir->arena, BlockRange, ir->locals.count);
  IrRefs accesses = {0};
  VEC_EACH (id, graph.order) {
    VEC_EACH (ref, ir->blocks.items[*id].code) {
      const IrValue *access = local_access(ir, *ref);
      if (!access) continue;
      BlockRange *use = &uses[access->imm.i], loop = loops[graph.nodes[*id].rank];
      *use = (BlockRange){use->first ? use->first : loop.first, loop.last};
      VEC_PUSH(ir->arena, accesses, *ref);
    }
  }
  Numbers allocated = {0};
  /* 1 plus the local that each uses */
  uint32_t *homes = ARENA_NEW(ir->arena, uint32_t, ir->locals.count);
  VEC_EACH (ref, accesses) {
    int64_t *local = &ir_at(ir, *ref)->imm.i;
    if (!homes[*local]) homes[*local] = allocate(ir, &allocated, uses, (uint32_t)*local) + 1;
    *local = homes[*local] - 1;
  }
}
