/* Adds statements to the graph. */
#include "programs/stage/stage.h"

#include "compiler/eval/arrays/array.h"
#include "runtime/context.h"

#include <string.h>

enum { MAX_STATEMENTS = 20000 }; /* including those that backtracking abandons */

Statement *statement_new(Evaluator *ev, StatementKind kind, const Space *space) {
  Statement *statement = ARENA_NEW(ev->arena, Statement, 1);
  statement->kind = kind;
  if (space) statement->space = *space;
  if (shape_size(&statement->space.bounds) > INT32_MAX / 2)
    refuse_for_good(ev, "arrays this large, which gain nothing");
  return statement;
}

IrRef statement_emit(Evaluator *ev, Statement *statement, IrType type) {
  ArrayGraph *graph = &ev->stage->graph;
  if (graph->statements.count == MAX_STATEMENTS)
    refuse_for_good(ev, "more than the limit of %d operations on arrays", MAX_STATEMENTS);
  RefList refs = statement_refs(ev->arena, statement);
  VEC_EACH (ref, refs) ir_emit(ev->ir, (IrValue){.op = IR_ARGUMENT, .args = {**ref}});
  VEC_PUSH(ev->arena, graph->statements, statement);
  ev->statements += statement->kind != STATEMENT_ALLOCATE;
  return ir_emit(ev->ir,
                 (IrValue){.op = IR_STATEMENT, .type = type, .imm.i = graph->statements.count - 1});
}

Use use_of(const View *view) {
  Use use = {.dtype = view->dtype, .address = view->address};
  for (int axis = 0; axis < view->space.bounds.ndim; axis++)
    use.strides[axis] = view->space.bounds.extent[axis] > 1 ? view->strides[axis] : 0;
  return use;
}

Use index_use(Evaluator *ev, const Space *space, unsigned axes) {
  Use use = {.dtype = DTYPE_NONE};
  int64_t stride = 1;
  for (int axis = space->bounds.ndim - 1; axis >= 0; axis--) {
    if (!(axes >> axis & 1)) continue;
    if (axes & ((1U << axis) - 1) && !space_is_fixed(ev->ir, space, axis))
      decline(ev, "positions in a shape that is decided at run time");
    use.strides[axis] = space->bounds.extent[axis] > 1 ? stride : 0;
    stride *= space->bounds.extent[axis];
  }
  return use;
}

/* The strides come from the bounds, so that they are constants. */
View view_allocate(Evaluator *ev, DType dtype, const Space *space) {
  View view = {dtype, .space = *space};
  shape_row_major_strides(&space->bounds, view.strides);
  for (int axis = 1; axis < space->bounds.ndim; axis++)
    view.is_padded |= !space_is_fixed(ev->ir, space, axis);
  Statement *statement = statement_new(ev, STATEMENT_ALLOCATE, NULL);
  statement->dtype = dtype;
  statement->shape = space->bounds;
  statement->count = shape_size(&space->bounds) > 0 ? shape_size(&space->bounds) : 1;
  if (statement->count > INT32_MAX / 2)
    refuse_for_good(ev, "arrays this large, which gain nothing");
  view.address = statement_emit(ev, statement, TYPE_I64);
  return view;
}

static void add_read(Evaluator *ev, Statement *statement, Operation *operation, Use use) {
  VEC_PUSH(ev->arena, operation->wires, (Wire){FROM_LEAF, statement->reads.count});
  VEC_PUSH(ev->arena, statement->reads, use);
}

static void outdate_masks(Evaluator *ev, DType dtype) {
  if (dtype == DTYPE_BOOL) ev->stage->first_unwritten_mask = ev->stage->masks.count;
}

/* A loop inside an element does not poll, so the whole statement must be known to be short. */
static uint32_t cost_with_loops(Evaluator *ev, const Application *application, const Space *space) {
  static const double MAX_ELEMENT_WORK = 1e6, MAX_WORK = 2e9;
  const Program *program = application->program;
  Scalar *values = ARENA_NEW(ev->arena, Scalar, program->params.count);
  for (uint32_t i = 0; i < program->params.count; i++) {
    const IrValue *param = ir_at(ev->ir, application->params[i]);
    values[i] = param->op == IR_CONST ? param->imm : (Scalar){.i = INT32_MAX};
  }
  Work bound = trips_find(ev->arena, &program->ir).work;
  double work = work_for(&bound, values);
  if (!(work < MAX_ELEMENT_WORK && work * (double)shape_size(&space->bounds) < MAX_WORK))
    refuse_for_good(ev, "a mapped function whose loops may be long");
  return (uint32_t)work;
}

static Operation operation_of(Evaluator *ev, Statement *statement, const Application *application) {
  Program *program = application->program;
  const Space *space = &statement->space;
  Operation operation = {.program = program,
                         .facts = runtime_facts(ev->stage->executable->runtime, program)};
  if (operation.facts.loops) operation.facts.cost = cost_with_loops(ev, application, space);
  for (uint32_t i = 0; i < program->inputs.count; i++) {
    View input = view_broadcast(ev, application->inputs[i], space);
    Use use = use_of(&input);
    if (application->shifts) memcpy(use.shifts, application->shifts[i], sizeof use.shifts);
    add_read(ev, statement, &operation, use);
  }
  for (int bit = 0; bit <= FLAT_INDEX_BIT; bit++)
    if (operation.facts.indices >> bit & 1)
      add_read(ev, statement, &operation,
               index_use(ev, space, bit == FLAT_INDEX_BIT ? ~0U : 1U << bit));
  for (uint32_t i = 0; i < program->params.count; i++)
    VEC_PUSH(ev->arena, operation.params, application->params[i]);
  for (uint32_t i = 0; i < program->arrays.count; i++) {
    const View *capture = &application->captures[i];
    if (program->arrays.items[i].written && capture->readonly)
      decline(ev, "a write to a read-only array");
    if (program->arrays.items[i].written) outdate_masks(ev, capture->dtype);
    VEC_PUSH(ev->arena, operation.captures,
             (Use){.dtype = capture->dtype, .address = capture->address});
  }
  return operation;
}

void apply(Evaluator *ev, Application application, View *results) {
  const Program *program = application.program;
  Space space = application.space ? *application.space : (Space){0};
  for (uint32_t i = 0; !application.space && i < program->inputs.count; i++)
    broadcast_spaces(ev, &space, &application.inputs[i].space);
  Statement *statement = statement_new(ev, STATEMENT_MAP, &space);
  VEC_PUSH(ev->arena, statement->operations, operation_of(ev, statement, &application));
  statement->defines = !application.targets;
  for (uint32_t i = 0; i < program->outputs.count; i++) {
    View target = application.targets ? application.targets[i]
                                      : view_allocate(ev, program->outputs.items[i], &space);
    if (application.targets) outdate_masks(ev, target.dtype);
    if (target.readonly) decline(ev, "a write to a read-only array");
    VEC_PUSH(ev->arena, statement->writes, use_of(&target));
    VEC_PUSH(ev->arena, statement->results, (Wire){0, i});
    if (results) results[i] = target;
  }
  if (shape_size(&space.bounds) > 0) statement_emit(ev, statement, TYPE_VOID);
}

void load_parts(Evaluator *ev, View element, IrRef parts[2]) {
  DType part = dtype_component(element.dtype);
  for (int i = 0; i < (part == element.dtype ? 1 : 2); i++) {
    Statement *statement = statement_new(ev, STATEMENT_LOAD, NULL);
    IrRef offset = ir_int(ev->ir, (int64_t)i * dtypes[part].size);
    VEC_PUSH(ev->arena, statement->reads,
             (Use){.dtype = part, .address = ir_binary(ev->ir, IR_ADD, element.address, offset)});
    VEC_PUSH(ev->arena, statement->results, (Wire){FROM_LEAF, 0});
    statement->dtype = part;
    parts[i] = statement_emit(ev, statement, ir_type_of(part));
  }
}

Value load_element(Evaluator *ev, View element) {
  IrRef parts[2] = {0};
  load_parts(ev, element, parts);
  return element_value(ev, element.dtype, parts[0], parts[1]);
}
