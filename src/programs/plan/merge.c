/* Merges adjacent maps over the same space into one loop. The later one gets what the earlier one
 * writes without reading it back, and an array that nothing else reads is then not written. */
#include "programs/plan/plan.h"

#include <string.h>

enum { MAX_MERGED_READS = 24, MAX_MERGED_WRITES = 8, MAX_MERGED_COST = 400 };

static bool same_space(const Space *a, const Space *b) {
  return shape_equal(&a->bounds, &b->bounds) &&
         !memcmp(a->extents, b->extents, a->bounds.ndim * sizeof(IrRef));
}

static bool is_candidate(const Statement *statement) {
  return statement->kind == STATEMENT_MAP && statement->space.bounds.ndim > 0 &&
         !statement_writes_captures(statement);
}

static bool touch(const ArrayGraph *graph, const Space *space, const Use *a, const Use *b) {
  return may_alias(graph, a->address, b->address) &&
         may_overlap(graph, (Region){a, space}, (Region){b, space});
}

static bool captures_any(const ArrayGraph *graph, const Statement *statement, Uses writes) {
  VEC_EACH (operation, statement->operations)
    VEC_EACH (capture, operation->captures)
      VEC_EACH (write, writes)
        if (may_alias(graph, capture->address, write->address)) return true;
  return false;
}

static bool can_merge(const ArrayGraph *graph, const Statement *first, const Statement *second) {
  const Space *space = &second->space;
  if (!is_candidate(first) || !is_candidate(second) || !same_space(&first->space, space) ||
      first->reads.count + second->reads.count > MAX_MERGED_READS ||
      first->writes.count + second->writes.count > MAX_MERGED_WRITES ||
      statement_cost(first) + statement_cost(second) > MAX_MERGED_COST ||
      captures_any(graph, first, second->writes) || captures_any(graph, second, first->writes))
    return false;
  VEC_EACH (write, first->writes)
    VEC_EACH (read, second->reads)
      if (touch(graph, space, write, read) && !same_use(write, read)) return false;
  VEC_EACH (write, second->writes) {
    VEC_EACH (read, first->reads)
      if (touch(graph, space, read, write) &&
          !are_in_lockstep(graph, (Region){read, space}, (Region){write, space}))
        return false;
    VEC_EACH (earlier, first->writes)
      if (touch(graph, space, earlier, write)) return false;
  }
  return true;
}

static Wire renumbered(Wire wire, uint32_t reads, uint32_t operations) {
  return wire.step == FROM_LEAF ? (Wire){FROM_LEAF, wire.index + reads}
                                : (Wire){wire.step + (int32_t)operations, wire.index};
}

/* Leaves `first` with nothing to do. */
static void merge_into(Arena *arena, Statement *first, Statement *second) {
  uint32_t reads = second->reads.count, operations = second->operations.count,
           writes = second->writes.count;
  VEC_EACH (read, first->reads) VEC_PUSH(arena, second->reads, *read);
  VEC_EACH (operation, first->operations) {
    VEC_EACH (wire, operation->wires) *wire = renumbered(*wire, reads, operations);
    VEC_PUSH(arena, second->operations, *operation);
  }
  VEC_EACH (write, first->writes) VEC_PUSH(arena, second->writes, *write);
  VEC_EACH (result, first->results)
    VEC_PUSH(arena, second->results, renumbered(*result, reads, operations));
  while (reads-- > 0)
    for (uint32_t i = writes; i < second->writes.count; i++)
      if (same_use(&second->reads.items[reads], &second->writes.items[i])) {
        replace_read(second, reads, second->results.items[i]);
        break;
      }
  share_reads(second);
  second->defines &= first->defines;
  first->reads.count = first->writes.count = first->operations.count = 0;
  first->defines = true;
}

static void drop_unread_writes(const ArrayGraph *graph) {
  uint32_t *uses = count_uses(graph, true);
  VEC_EACH (each, graph->order) {
    Statement *statement = *each;
    for (uint32_t i = statement->writes.count; statement->kind == STATEMENT_MAP && i-- > 0;) {
      IrRef address = statement->writes.items[i].address;
      if (uses[address] > 1 || !graph_statement(graph, address)) continue;
      statement->writes.items[i] = statement->writes.items[--statement->writes.count];
      statement->results.items[i] = statement->results.items[--statement->results.count];
    }
    statement->defines |= statement->kind == STATEMENT_MAP && statement->writes.count == 0;
  }
}

/* Gives a statement with one axis the axes of another space of its size, if that is fixed. */
static void split_axis(const ArrayGraph *graph, Statement *statement, const Space *space) {
  const Shape *own = &statement->space.bounds;
  if (own->ndim != 1 || statement->space.extents[0] ||
      own->extent[0] != shape_size(&space->bounds) || !is_candidate(statement))
    return;
  for (int axis = 0; axis < space->bounds.ndim; axis++)
    if (space->extents[axis]) return;
  VEC_EACH (read, statement->reads)
    if (read->shifts[0]) return;
  VEC_COPY(graph->arena, statement->reads, statement->reads);
  VEC_COPY(graph->arena, statement->writes, statement->writes);
  Use *use;
  for (uint32_t i = 0; (use = use_at(statement, i)); i++) {
    for (int axis = space->bounds.ndim; axis-- > 0;)
      use->strides[axis] = use->strides[0] * space_bound(space, axis + 1, space->bounds.ndim);
  }
  statement->space = *space;
  statement->kept = space->bounds.ndim;
}

static void try_merging(const ArrayGraph *graph, Statement *first, Statement *second) {
  Statement split[] = {*first, *second};
  split_axis(graph, &split[0], &second->space);
  split_axis(graph, &split[1], &first->space);
  if (!can_merge(graph, &split[0], &split[1])) return;
  *first = split[0], *second = split[1];
  merge_into(graph->arena, first, second);
}

void merge_maps(ArrayGraph *graph) {
  Statement *first = NULL;
  VEC_EACH (each, graph->order) {
    Statement *second = *each;
    if (second->kind == STATEMENT_ALLOCATE) continue;
    if (first && graph->chains[first->block] == graph->chains[second->block])
      try_merging(graph, first, second);
    first = second;
  }
  drop_unread_writes(graph);
}
