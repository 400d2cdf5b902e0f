/* The reverse of each kind of statement. */
#include "programs/gradient/gradient.h"

#include "compiler/eval/builtins/builtin.h"
#include "compiler/gradient/derived.h"
#include "ops/product/product.h"

#include <string.h>

/* A cheap map gets a pullback for each operand, since only a map with one result can be fused. */
enum { MOST_REPEATED_COST = 60, MOST_SUMMED_SHARES = 16 };

typedef struct {
  Gradient *g;
  const StatementRecord *record;
  const Operation *operation;
  const Space *space;
  View *cotangents; /* the address of one that is missing is 0 */
} Pull;

static const Derived *checked(const Gradient *g, const Derived *derived, const Error *error) {
  if (!derived && error->out_of_memory) arena_rethrow(g->ev->arena, error);
  if (!derived) decline(g->ev, "a gradient in which %s", error->message);
  return derived;
}

static IrRef number_of(const Gradient *g, View view) {
  return sum_to_number(g->ev, view).parts[FLOAT_PART];
}

static View anchored(const Gradient *g, View view, IrRef offset) {
  view.address = ir_binary(g->ir, IR_ADD, view.address, offset);
  return view;
}

/* ---- Maps ---- */

/* A run of a derived program, with all the operands that it may use. */
typedef struct {
  View *inputs, *arrays;
  int64_t (*shifts)[MAX_DIMENSIONS];
  IrRef *params;
} Operands;

static Operands pick_operands(const Gradient *g, const Derived *derived, Operands all) {
  Arena *arena = g->ev->arena;
  Operands picked = {ARENA_NEW(arena, View, derived->inputs.count),
                     ARENA_NEW(arena, View, derived->arrays.count),
                     arena_allocate(arena, derived->inputs.count * sizeof *all.shifts),
                     ARENA_NEW(arena, IrRef, derived->params.count + 1)};
  for (uint32_t i = 0; i < derived->inputs.count; i++) {
    picked.inputs[i] = all.inputs[derived->inputs.items[i]];
    memcpy(picked.shifts[i], all.shifts[derived->inputs.items[i]], sizeof *all.shifts);
  }
  for (uint32_t i = 0; i < derived->arrays.count; i++)
    picked.arrays[i] = all.arrays[derived->arrays.items[i]];
  for (uint32_t i = 0; i < derived->params.count; i++)
    picked.params[i] = all.params[derived->params.items[i]];
  return picked;
}

static View *run(const Pull *p, Program *program, Operands operands) {
  View *outputs = ARENA_NEW(p->g->ev->arena, View, program->outputs.count);
  apply(p->g->ev,
        (Application){program, operands.inputs, operands.params, operands.arrays, p->space,
                      .shifts = operands.shifts},
        outputs);
  return outputs;
}

static Operands all_operands(const Pull *p) {
  Arena *arena = p->g->ev->arena;
  const Program *program = p->operation->program;
  uint32_t inputs = program->inputs.count, count = inputs + program->outputs.count;
  Operands all = {ARENA_NEW(arena, View, count), ARENA_NEW(arena, View, 2 * program->arrays.count),
                  arena_allocate(arena, count * sizeof *all.shifts), p->operation->params.items};
  for (uint32_t i = 0; i < count; i++) {
    all.inputs[i] = i < inputs ? p->record->kept_reads[i]->view : p->cotangents[i - inputs];
    if (i < inputs)
      memcpy(all.shifts[i], p->record->statement->reads.items[i].shifts, sizeof *all.shifts);
  }
  for (uint32_t i = 0; i < program->arrays.count; i++)
    all.arrays[i] =
        anchored(p->g, p->record->kept_captures[i]->view, p->record->captures[i].offset);
  return all;
}

static View from_fixed_point(const Gradient *g, View words, const Origin *origin) {
  Evaluator *ev = g->ev;
  Value parts[EXACT_WORDS];
  for (int i = 0; i < EXACT_WORDS; i++)
    parts[i] = view_value(ev, view_select(ev, words, 1, ir_int(g->ir, i)));
  Request request = {PURPOSE_MAP, .dtype = origin->dtype, .precision = TYPE_F64,
                     .math = MATH_EXACT};
  Inner inner = translate_inner(ev, request, prelude(ev, "from_fixed_point"),
                                values_of(ev, EXACT_WORDS, parts), NULL);
  return whole_view(g, origin, view_of(ev, inner_results(ev, &inner, NULL).items[0]).address);
}

/* Runs a pullback that adds to arrays, as program_with_exact_sums says. */
static View *run_exactly(const Pull *p, const Derived *pullback, Operands all) {
  Gradient *g = p->g;
  Program *program = pullback->offspring.program;
  uint32_t arrays = p->operation->captures.count;
  View *words = ARENA_NEW(g->ev->arena, View, arrays), *outputs = NULL;
  VEC_EACH (number, pullback->arrays) {
    if (*number < arrays) continue;
    const Place *place = &p->record->captures[*number - arrays];
    const Origin *origin = place->variable->origin;
    Space space = fixed_space(g->ev, &(Shape){2, {shape_size(&origin->shape), EXACT_WORDS}});
    words[*number - arrays] = view_full(g->ev, &space, value_of_int(g->ev, 0), DTYPE_I64);
    IrRef scale =
        ir_int(g->ir, EXACT_WORDS * (int64_t)sizeof(int64_t) / dtypes[origin->dtype].size);
    all.arrays[*number] =
        anchored(g, words[*number - arrays], ir_binary(g->ir, IR_MUL, place->offset, scale));
  }
  Error error;
  const Derived *exact = checked(g, program_with_exact_sums(program, &error), &error);
  Operands operands = pick_operands(g, pullback, all);
  for (int pass = 0; pass < 2; pass++) {
    operands.params[program->params.count] = ir_bool(g->ir, pass);
    outputs = run(p, exact->offspring.program, pick_operands(g, exact, operands));
  }
  for (uint32_t i = 0; i < arrays; i++) {
    Variable *variable = p->record->captures[i].variable;
    if (words[i].address)
      adjoint_add(g, whole_place(g, variable), from_fixed_point(g, words[i], variable->origin));
  }
  return outputs;
}

static void add_share(const Pull *p, const Share *share, View gradient) {
  Gradient *g = p->g;
  if (share->kind == OF_INPUT) return adjoint_add(g, p->record->reads[share->operand], gradient);
  if (share->kind == OF_PARAM)
    return add_to_number(g, p->operation->params.items[share->operand],
                         term_of_weight(g->ir, number_of(g, gradient), g->is_nested));
  Place place = p->record->captures[share->operand];
  IrRef offset =
      share->offset_param
          ? ir_convert(g->ir, TYPE_I64, p->operation->params.items[share->offset_param - 1])
          : ir_int(g->ir, share->offset);
  offset = ir_binary(g->ir, IR_MUL, offset, ir_int(g->ir, dtypes[place.use.dtype].size));
  place.offset = ir_binary(g->ir, IR_ADD, place.offset, offset);
  adjoint_add(g, place, gradient);
}

static void pull_back_to(const Pull *p, const Wish *wishes) {
  Error error;
  const Derived *pullback =
      checked(p->g, program_pullback(p->operation->program, wishes, &error), &error);
  Program *program = pullback->offspring.program;
  uint32_t summed = 0;
  bool adds = false;
  VEC_EACH (share, pullback->shares) summed += share->kind == OF_ARRAY;
  VEC_EACH (array, program->arrays) adds |= array->written;
  if (summed > MOST_SUMMED_SHARES) decline(p->g->ev, "a gradient in so many captured elements");
  const View *output = adds ? run_exactly(p, pullback, all_operands(p))
                       : program->outputs.count
                           ? run(p, program, pick_operands(p->g, pullback, all_operands(p)))
                           : NULL;
  VEC_EACH (share, pullback->shares)
    add_share(p, share, share->same_as ? p->cotangents[share->same_as - 1] : *output++);
}

static bool is_broadcast(const Use *use, const Space *space) {
  return use_size(use, space) < shape_size(&space->bounds);
}

/* A product keeps its own program, which is what the plan recognises. */
static bool pull_back_product(const Pull *p) {
  Program *program = p->operation->program;
  Error error;
  if (program->inputs.count != 2 || program->outputs.items[0] != program->inputs.items[0] ||
      program !=
          product_program(p->g->ev->stage->executable->runtime, program->inputs.items[0], &error))
    return false;
  for (int i = 0; i < 2; i++) {
    View factors[] = {p->cotangents[0], p->record->kept_reads[!i]->view};
    if (p->record->reads[i].variable)
      adjoint_add(p->g, p->record->reads[i], *run(p, program, (Operands){.inputs = factors}));
  }
  return true;
}

static void reverse_map(const Pull *p) {
  const Program *program = p->operation->program;
  uint32_t inputs = program->inputs.count, params = inputs + program->params.count;
  uint32_t operands = params + program->arrays.count;
  Wish *wishes = ARENA_NEW(p->g->ev->arena, Wish, wish_count(program));
  if (pull_back_product(p)) return;
  for (uint32_t i = 0; i < program->outputs.count; i++)
    if (p->cotangents[i].address)
      wishes[operands + i] = (Wish){.has_cotangent = true, .is_nested = p->g->is_nested};
  bool is_cheap = !p->operation->facts.loops && p->operation->facts.cost <= MOST_REPEATED_COST;
  for (uint32_t i = 0; i < operands; i++) {
    bool is_wanted = i < inputs   ? p->record->reads[i].variable != NULL
                     : i < params ? is_active(p->g, p->operation->params.items[i - inputs])
                                  : p->record->captures[i - params].variable != NULL;
    if (!is_wanted) continue;
    wishes[i] =
        (Wish){true, .is_summed = i >= inputs || is_broadcast(&p->record->reads[i].use, p->space)};
    if (!is_cheap) continue;
    pull_back_to(p, wishes);
    wishes[i] = (Wish){0};
  }
  if (!is_cheap) pull_back_to(p, wishes);
}

/* ---- Reductions ---- */

static Value operate_on(const Gradient *g, Operator op, Value a, Value b) {
  return apply_operator(g->ev, op, VALUES(g->ev, a, b));
}

/* The first of the tied elements gets it all. */
static Value to_extreme(const Gradient *g, const Statement *statement, View x, Value cotangent) {
  Evaluator *ev = g->ev;
  unsigned axes = statement->reduction.axes;
  Shape lines = fixed_shape(ev, &x.space);
  for (int axis = 0; axis < lines.ndim; axis++)
    if (!(axes >> axis & 1)) lines.extent[axis] = 1;
  Value count = value_of_int(ev, shape_size(&lines));
  Values made = call_staged_function(ev, "arange", VALUES(ev, value_of_int(ev, 1), count));
  Value positions = view_value(ev, view_reshape(ev, view_of(ev, made.items[0]), &lines));
  ReduceMethod method = statement->reduction.kind == REDUCE_MIN ? METHOD_ARGMIN : METHOD_ARGMAX;
  Value is_first =
      operate_on(g, OPERATOR_EQ, positions, view_value(ev, view_reduce(ev, x, method, axes)));
  return apply_operator(ev, OPERATOR_WHERE, VALUES(ev, is_first, cotangent, value_of_int(ev, 0)));
}

/* The operand of a sum of squares is the deviations, and a root's derivative is 0 at 0. */
static Value to_squares(const Gradient *g, const Statement *statement, View x, Value cotangent) {
  Evaluator *ev = g->ev;
  Value deviations = view_value(ev, x), zero = value_of_int(ev, 0), two = value_of_int(ev, 2);
  if (statement->reduction.ending == ENDING_DIVIDE_AND_ROOT) {
    View squares = view_of(ev, operate_on(g, OPERATOR_MUL, deviations, deviations));
    Value sum = view_value(ev, view_reduce(ev, squares, METHOD_SUM, statement->reduction.axes));
    Value is_zero = operate_on(g, OPERATOR_EQ, sum, zero);
    Value variance = operate_on(g, OPERATOR_DIV, sum, value_float(statement->numbers[0]));
    variance = apply_operator(ev, OPERATOR_WHERE, VALUES(ev, is_zero, two, variance));
    cotangent = operate_on(g, OPERATOR_DIV, cotangent,
                           call_staged_function(ev, "sqrt", values_one(ev, variance)).items[0]);
  } else {
    cotangent = operate_on(g, OPERATOR_MUL, cotangent, two);
  }
  return operate_on(g, OPERATOR_MUL, deviations, cotangent);
}

/* The cotangent has the reduced axes, with the extent 1. */
static void reverse_reduction(Gradient *g, const StatementRecord *record, View cotangent) {
  Evaluator *ev = g->ev;
  const Statement *statement = record->statement;
  ReduceKind kind = statement->reduction.kind;
  View x = record->kept_reads[0]->view;
  if (kind == REDUCE_PRODUCT || is_active(g, statement->numbers[0]))
    decline(ev, "the gradient of this reduction, which the tape takes");
  if (dtype_is_half(cotangent.dtype)) cotangent = view_cast(ev, cotangent, DTYPE_F32);
  Value gradient = view_value(ev, cotangent);
  if (statement->numbers[0])
    gradient = operate_on(g, OPERATOR_DIV, gradient, value_float(statement->numbers[0]));
  if (kind == REDUCE_SQUARES) gradient = to_squares(g, statement, x, gradient);
  if (kind == REDUCE_MIN || kind == REDUCE_MAX) gradient = to_extreme(g, statement, x, gradient);
  adjoint_add(g, record->reads[0], view_broadcast(ev, view_of(ev, gradient), &statement->space));
}

static Space written_space(const Gradient *g, const Statement *statement) {
  Space space = statement->space;
  for (int axis = 0; statement->kind == STATEMENT_REDUCE && axis < space.bounds.ndim; axis++) {
    if (!(statement->reduction.axes >> axis & 1)) continue;
    space.bounds.extent[axis] = 1;
    space.extents[axis] = ir_int(g->ir, 1);
  }
  return space;
}

void reverse_statement(Gradient *g, const StatementRecord *record, IrRef value) {
  const Statement *statement = record->statement;
  Space space = written_space(g, statement);
  View *cotangents = ARENA_NEW(g->ev->arena, View, statement->writes.count + 1);
  bool is_reached = false;
  for (uint32_t i = statement->writes.count; i-- > 0;) {
    if (!has_adjoint(record->writes[i].variable)) continue;
    cotangents[i] = adjoint_take(g, record->writes[i], &space);
    is_reached = true;
  }
  Term term = gives_number(statement) ? take_from_number(g, value) : (Term){0};
  if (term.value) {
    DType dtype = ir_at(g->ir, value)->type == TYPE_F32 ? DTYPE_F32 : DTYPE_F64;
    *cotangents = view_of_number(g, term_number(g->ir, term, ir_at(g->ir, value)->type), dtype);
  }
  if ((!is_reached && !term.value) || !record->kept_reads) return;
  if (statement->kind == STATEMENT_LOAD)
    adjoint_add(g, record->reads[0], *cotangents);
  else if (statement->kind == STATEMENT_REDUCE)
    reverse_reduction(g, record, *cotangents);
  else
    reverse_map(&(Pull){g, record, statement->operations.items, &statement->space, cotangents});
}
