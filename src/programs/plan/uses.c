/* Counts the uses of values, and rewires the reads of a statement. */
#include "programs/plan/plan.h"

#include <string.h>

static void rewire(Statement *statement, uint32_t read, Wire to) {
  VEC_EACH (operation, statement->operations)
    VEC_EACH (wire, operation->wires)
      if (wire->step == FROM_LEAF && wire->index == read) *wire = to;
  VEC_EACH (wire, statement->results)
    if (wire->step == FROM_LEAF && wire->index == read) *wire = to;
}

void replace_read(Statement *statement, uint32_t read, Wire by) {
  rewire(statement, read, by);
  statement->reads.items[read] = statement->reads.items[--statement->reads.count];
  rewire(statement, statement->reads.count, (Wire){FROM_LEAF, read});
}

bool same_use(const Use *a, const Use *b) {
  return a->dtype == b->dtype && a->address == b->address && a->offset == b->offset &&
         !memcmp(a->strides, b->strides, sizeof a->strides) &&
         !memcmp(a->shifts, b->shifts, sizeof a->shifts);
}

void share_reads(Statement *statement) {
  for (uint32_t later = statement->reads.count; later-- > 1;) {
    uint32_t first = 0;
    while (!same_use(&statement->reads.items[first], &statement->reads.items[later])) first++;
    if (first < later) replace_read(statement, later, (Wire){FROM_LEAF, first});
  }
}

uint32_t *count_uses(const ArrayGraph *graph, bool includes_reads) {
  uint32_t *uses = ARENA_NEW(graph->arena, uint32_t, graph->ir->values.count);
  VEC_EACH (block, graph->ir->blocks) {
    VEC_EACH (ref, block->code) {
      const IrValue *value = ir_at(graph->ir, *ref);
      for (int i = 0; i < ir_ops[value->op].arity; i++) uses[value->args[i]]++;
    }
    VEC_EACH (arg, block->exit.args) uses[*arg]++;
  }
  VEC_EACH (statement, graph->order) {
    VEC_EACH (read, (*statement)->reads) uses[read->address] += includes_reads;
    VEC_EACH (write, (*statement)->writes) uses[write->address]++;
    VEC_EACH (operation, (*statement)->operations)
      VEC_EACH (capture, operation->captures) uses[capture->address]++;
  }
  return uses;
}
