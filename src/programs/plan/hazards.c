/* An assignment reads its operands as they were before it. Where a statement would read what it
 * writes at another position, this copies either the operands or the result. */
#include "programs/plan/plan.h"

typedef struct {
  ArrayGraph *graph;
  IrRefs code; /* of the block that is being rebuilt */
} Rewriter;

static IrRef insert(Rewriter *r, Statement statement, IrType type) {
  ArrayGraph *graph = r->graph;
  VEC_PUSH(graph->arena, graph->statements, arena_copy(graph->arena, &statement, sizeof statement));
  VEC_PUSH(graph->arena, graph->ir->values,
           (IrValue){.op = IR_STATEMENT, .type = type, .imm.i = graph->statements.count - 1});
  VEC_PUSH(graph->arena, r->code, graph->ir->values.count - 1);
  return graph->ir->values.count - 1;
}

/* Allocates room for the distinct elements of a use. */
static Use allocate_like(Rewriter *r, const Use *model, const Space *space) {
  Use use = {.dtype = model->dtype};
  int64_t count = 1;
  for (int axis = space->bounds.ndim - 1; axis >= 0; axis--) {
    if (!model->strides[axis]) continue;
    use.strides[axis] = count;
    count *= space->bounds.extent[axis];
  }
  use.address =
      insert(r, (Statement){STATEMENT_ALLOCATE, .dtype = use.dtype, .count = count}, TYPE_I64);
  return use;
}

static void insert_copy(Rewriter *r, const Statement *owner, Use from, Use to, bool defines) {
  Arena *arena = r->graph->arena;
  Statement copy = {STATEMENT_MAP, owner->space, .defines = defines};
  for (int axis = 0; axis < copy.space.bounds.ndim; axis++)
    if (!to.strides[axis]) copy.space.bounds.extent[axis] = 1;
  VEC_PUSH(arena, copy.reads, from);
  VEC_PUSH(arena, copy.writes, to);
  VEC_PUSH(arena, copy.results, (Wire){FROM_LEAF, 0});
  for (int axis = 0; axis < copy.space.bounds.ndim; axis++)
    if (!to.strides[axis] && owner->space.bounds.extent[axis] > 1) copy.space.extents[axis] = 0;
  insert(r, copy, TYPE_VOID);
}

static bool clash(const ArrayGraph *graph, const Statement *statement, const Use *a, const Use *b) {
  Region of_a = {a, &statement->space}, of_b = {b, &statement->space};
  return may_alias(graph, a->address, b->address) && may_overlap(graph, of_a, of_b) &&
         !are_in_lockstep(graph, of_a, of_b);
}

static bool is_overwritten(const ArrayGraph *graph, const Statement *statement, const Use *read) {
  VEC_EACH (write, statement->writes)
    if (clash(graph, statement, read, write)) return true;
  return false;
}

static bool aliases_capture(const ArrayGraph *graph, const Statement *statement, Uses uses,
                            bool only_written) {
  VEC_EACH (operation, statement->operations)
    for (uint32_t i = 0; i < operation->captures.count; i++)
      VEC_EACH (use, uses)
        if ((!only_written || operation->program->arrays.items[i].written) &&
            may_alias(graph, operation->captures.items[i].address, use->address))
          return true;
  return false;
}

static bool is_ambiguous(const ArrayGraph *graph, const Statement *statement) {
  VEC_EACH (write, statement->writes)
    for (const Use *earlier = statement->writes.items; earlier < write; earlier++)
      if (may_alias(graph, earlier->address, write->address) &&
          may_overlap(graph, (Region){earlier, &statement->space},
                      (Region){write, &statement->space}))
        return true;
  return aliases_capture(graph, statement, statement->reads, true) ||
         aliases_capture(graph, statement, statement->writes, true);
}

static void rewrite(Rewriter *r, Statement *statement) {
  ArrayGraph *graph = r->graph;
  const Space *space = &statement->space;
  int64_t overwritten = 0, size = shape_size(&space->bounds);
  VEC_EACH (read, statement->reads)
    if (is_overwritten(graph, statement, read)) overwritten += use_size(read, space);
  Uses targets = {0};
  if (overwritten >= size || aliases_capture(graph, statement, statement->writes, false)) {
    VEC_COPY(graph->arena, targets, statement->writes);
    VEC_EACH (write, statement->writes) *write = allocate_like(r, write, space);
    statement->defines = true;
  }
  VEC_EACH (read, statement->reads) {
    if (statement->defines || !is_overwritten(graph, statement, read)) continue;
    Use copy = allocate_like(r, read, space);
    insert_copy(r, statement, *read, copy, true);
    *read = copy;
  }
  VEC_PUSH(graph->arena, r->code, statement->value);
  for (uint32_t i = 0; i < targets.count; i++)
    insert_copy(r, statement, statement->writes.items[i], targets.items[i], false);
}

bool remove_hazards(ArrayGraph *graph) {
  VEC_EACH (statement, graph->order)
    if (is_ambiguous(graph, *statement)) return false;
  VEC_EACH (block, graph->ir->blocks) {
    Rewriter r = {.graph = graph};
    VEC_EACH (ref, block->code) {
      Statement *statement = graph_statement(graph, *ref);
      if (statement && !statement->defines && statement->writes.count > 0 &&
          shape_size(&statement->space.bounds) > 1)
        rewrite(&r, statement);
      else
        VEC_PUSH(graph->arena, r.code, *ref);
    }
    block->code = r.code;
  }
  return true;
}
