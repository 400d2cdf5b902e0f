/* Lets local arrays share memory when they are never in use at the same time. A GPU sets aside an
 * element's memory for every thread that it can run at once. */
#include "compiler/passes/passes.h"

typedef struct {
  uint32_t first, last; /* ranks of blocks */
} Stretch;

/* For each block, all that control can come back over from there. */
static Stretch *find_cycles(const IrFunction *ir, const Graph *graph) {
  uint32_t count = graph->order.count;
  Stretch *cycles = ARENA_NEW(ir->arena, Stretch, count + 1);
  for (uint32_t rank = 1; rank <= count;) {
    Stretch cycle = {rank, rank};
    for (; rank <= cycle.last; rank++)
      VEC_EACH (from, graph->nodes[graph->order.items[rank - 1]].predecessors)
        if (graph->nodes[*from].rank > cycle.last) cycle.last = graph->nodes[*from].rank;
    for (uint32_t i = cycle.first; i <= cycle.last; i++) cycles[i] = cycle;
  }
  return cycles;
}

static IrValue *local_access(const IrFunction *ir, IrRef ref) {
  IrValue *value = ir_at(ir, ref);
  return value->op == IR_LOCAL_LOAD || value->op == IR_LOCAL_STORE ? value : NULL;
}

/* A local that has been given memory, and is free again after uses[it].last. */
static uint32_t find_room(const IrFunction *ir, Numbers *rooms, Stretch *uses, uint32_t local) {
  IrLocal wanted = ir->locals.items[local];
  VEC_EACH (room, *rooms) {
    IrLocal offered = ir->locals.items[*room];
    if (offered.type != wanted.type || offered.length != wanted.length ||
        uses[*room].last >= uses[local].first)
      continue;
    uses[*room].last = uses[local].last;
    return *room;
  }
  VEC_PUSH(ir->arena, *rooms, local);
  return local;
}

void pass_share_locals(IrFunction *ir, uint32_t entry) {
  if (ir->locals.count == 0) return;
  Graph graph = graph_of(ir, entry);
  const Stretch *cycles = find_cycles(ir, &graph);
  Stretch *uses = ARENA_NEW(ir->arena, Stretch, ir->locals.count);
  IrRefs accesses = {0};
  VEC_EACH (id, graph.order) {
    VEC_EACH (ref, ir->blocks.items[*id].code) {
      const IrValue *access = local_access(ir, *ref);
      if (!access) continue;
      Stretch *use = &uses[access->imm.i], cycle = cycles[graph.nodes[*id].rank];
      *use = (Stretch){use->first ? use->first : cycle.first, cycle.last};
      VEC_PUSH(ir->arena, accesses, *ref);
    }
  }
  Numbers rooms = {0};
  uint32_t *homes = ARENA_NEW(ir->arena, uint32_t, ir->locals.count); /* 1 more than each room */
  VEC_EACH (ref, accesses) {
    int64_t *local = &ir_at(ir, *ref)->imm.i;
    if (!homes[*local]) homes[*local] = find_room(ir, &rooms, uses, (uint32_t)*local) + 1;
    *local = homes[*local] - 1;
  }
}
