/* The built-in reductions, and matrix products, which are sums over a broadcast product. */
#include "programs/stage/stage.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/operators/operator.h"
#include "ops/product/product.h"
#include "ops/reduce/builtin.h"

/* A plan adds up to two axes. */
enum { MAX_REDUCED_RANK = MAX_DIMENSIONS - 2 };

static Statement *reduction_of(Evaluator *ev, View view, Reduction reduction, IrRef divisor) {
  if (dtypes[view.dtype].kind == KIND_COMPLEX || view.space.bounds.ndim > MAX_REDUCED_RANK)
    decline(ev, "a reduction of complex numbers, or of many axes");
  Statement *statement = statement_new(ev, STATEMENT_REDUCE, &view.space);
  statement->reduction = reduction;
  statement->numbers[0] = reduction.ending == ENDING_NONE ? 0 : divisor;
  VEC_PUSH(ev->arena, statement->reads, use_of(&view));
  if (reduction.kind >= REDUCE_ARGMIN)
    VEC_PUSH(ev->arena, statement->reads, index_use(ev, &view.space, reduction.axes));
  for (uint32_t i = 0; i < statement->reads.count; i++)
    VEC_PUSH(ev->arena, statement->results, (Wire){FROM_LEAF, i});
  return statement;
}

/* The result keeps the reduced axes. */
static View emit_to_array(Evaluator *ev, Statement *statement) {
  Space space = statement->space;
  for (int axis = 0; axis < space.bounds.ndim; axis++) {
    if (!(statement->reduction.axes >> axis & 1)) continue;
    space.bounds.extent[axis] = 1;
    space.extents[axis] = ir_int(ev->ir, 1);
  }
  View result = view_allocate(ev, statement->reduction.result, &space);
  VEC_PUSH(ev->arena, statement->writes, use_of(&result));
  statement->defines = true;
  if (shape_size(&space.bounds) > 0) statement_emit(ev, statement, TYPE_VOID);
  return result;
}

static View drop_axes(Evaluator *ev, View view, unsigned axes) {
  for (int axis = view.space.bounds.ndim - 1; axis >= 0; axis--)
    if (axes >> axis & 1) view = view_select(ev, view, axis, ir_int(ev->ir, 0));
  return view;
}

static Reduction method_on(ReduceMethod method, const View *view, unsigned axes) {
  Array layout = view_layout(view);
  return reduction_for(method, &layout, axes);
}

View view_reduce(Evaluator *ev, View view, ReduceMethod method, unsigned axes) {
  return emit_to_array(ev, reduction_of(ev, view, method_on(method, &view, axes), 0));
}

View view_sum(Evaluator *ev, View view, unsigned axes) {
  return drop_axes(ev, view_reduce(ev, view, METHOD_SUM, axes), axes);
}

static View deviations_of(Evaluator *ev, View view, unsigned axes, IrRef count) {
  Reduction mean = method_on(METHOD_MEAN, &view, axes);
  mean.result = mean.operand;
  View inputs[] = {view, emit_to_array(ev, reduction_of(ev, view, mean, count))}, result;
  Error error;
  Program *program =
      deviation_program(ev->stage->executable->runtime, view.dtype, mean.result, &error);
  if (!program) arena_rethrow(ev->arena, &error);
  apply(ev, (Application){program, .inputs = inputs}, &result);
  return result;
}

static unsigned axes_of(Evaluator *ev, Value value, int ndim) {
  if (value.kind == V_NIL) return (1U << ndim) - 1;
  Shape list = integers_of(ev, value);
  unsigned axes = 0;
  for (int i = 0; i < list.ndim; i++)
    axes |= 1U << axis_of(ev, value_of_int(ev, list.extent[i]), ndim);
  if (__builtin_popcount(axes) != list.ndim) decline(ev, "an axis that is repeated");
  return axes;
}

static bool has_options(Evaluator *ev, Value value) {
  return value.kind == V_TABLE && (table_field(ev, value, "keepdims").kind != V_NIL ||
                                   table_field(ev, value, "ddof").kind != V_NIL);
}

static IrRef degrees_of_freedom(Evaluator *ev, IrRef count, Value options) {
  Value ddof = options.kind == V_NIL ? NIL : table_field(ev, options, "ddof");
  if (ddof.kind == V_NIL) return count;
  if (!value_is(ddof, NUMBERS)) decline(ev, "a ddof that is not a number");
  require(ev, number_compare(ev, EVENT_LE, value_of_int(ev, 0), ddof), "ddof is negative");
  return ir_binary(ev->ir, IR_MAXIMUM, ir_binary(ev->ir, IR_SUB, count, number_as_float(ev, ddof)),
                   float_constant(ev, 0));
}

static Values number_from(Evaluator *ev, Statement *statement) {
  DType *result = &statement->reduction.result;
  if (dtype_is_half(*result)) *result = DTYPE_F32;
  return values_one(
      ev, element_value(ev, *result, statement_emit(ev, statement, ir_type_of(*result)), 0));
}

Value sum_to_number(Evaluator *ev, View view) {
  if (view.space.bounds.ndim == 0) return load_element(ev, view);
  Reduction sum = method_on(METHOD_SUM, &view, (1U << view.space.bounds.ndim) - 1);
  return number_from(ev, reduction_of(ev, view, sum, 0)).items[0];
}

/* The sum or the mean of a selection, over all of it or along its first axis. */
static Values reduce_selection(Evaluator *ev, ReduceMethod method, Values args) {
  int merged;
  View view = masked_or_zero(ev, args.items[0], &merged);
  int ndim = view.space.bounds.ndim;
  if ((method != METHOD_SUM && method != METHOD_MEAN) || args.count > 2 ||
      (args.count == 2 && axis_of(ev, args.items[1], ndim - merged + 1) != 0))
    decline(ev, "this reduction of a selection by a mask, which is launched from the host");
  unsigned first = (1U << merged) - 1, axes = args.count == 2 ? first : (1U << ndim) - 1;
  IrRef count = method == METHOD_SUM ? ir_int(ev->ir, 1) : masked_count(ev, args.items[0]);
  count = ir_binary(ev->ir, IR_MUL, count, space_size(ev, &view.space, axes & ~first));
  Statement *statement =
      reduction_of(ev, view, method_on(method, &view, axes), ir_convert(ev->ir, TYPE_F64, count));
  return args.count == 2 ? view_result(ev, drop_axes(ev, emit_to_array(ev, statement), axes))
                         : number_from(ev, statement);
}

static Values do_reduce(Evaluator *ev, const Builtin *self, Values args) {
  ReduceMethod method = DETAIL(self);
  if (mask_number(ev, values_at(args, 0))) return reduce_selection(ev, method, args);
  View view = view_of(ev, values_at(args, 0));
  Value listed = values_at(args, 1), options = values_at(args, 2);
  if (options.kind == V_NIL && has_options(ev, listed)) options = listed, listed = NIL;
  bool is_spread = method == METHOD_VAR || method == METHOD_STD;
  check_options(ev, options, (const char *const[]){"keepdims", is_spread ? "ddof" : NULL, NULL});
  bool keeps_axes = flag_option(ev, options, "keepdims");
  unsigned axes = axes_of(ev, listed, view.space.bounds.ndim);
  Reduction reduction = method_on(method, &view, axes);
  IrRef length = space_size(ev, &view.space, axes), divisor = ir_convert(ev->ir, TYPE_F64, length);
  if (reduction.kind >= REDUCE_MIN && method < METHOD_ANY)
    require(ev, ir_binary(ev->ir, IR_LT, ir_int(ev->ir, 0), length),
            "an empty line has no extreme");
  if (is_spread) {
    view = deviations_of(ev, view, axes, divisor);
    divisor = degrees_of_freedom(ev, divisor, options);
  }
  Statement *statement = reduction_of(ev, view, reduction, divisor);
  if (listed.kind != V_NIL || keeps_axes)
    return view_result(ev, drop_axes(ev, emit_to_array(ev, statement), keeps_axes ? 0 : axes));
  return number_from(ev, statement);
}

static Values do_matmul(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View a = view_of(ev, values_at(args, 0)), b = view_of(ev, values_at(args, 1));
  int a_rank = a.space.bounds.ndim, b_rank = b.space.bounds.ndim;
  check_options(ev, values_at(args, 2), (const char *const[]){NULL});
  if (args.count > 3 || a_rank == 0 || b_rank == 0) decline(ev, "this matmul");
  DType dtype = dtype_promote(a.dtype, b.dtype);
  View factors[] = {a.dtype == dtype ? a : view_cast(ev, a, dtype),
                    b.dtype == dtype ? b : view_cast(ev, b, dtype)};
  /* The space is the batch, the rows, the summed axis and the columns. */
  if (a_rank == 1) factors[0] = view_unsqueeze(ev, factors[0], 0);
  if (b_rank == 1) factors[1] = view_unsqueeze(ev, factors[1], 1);
  require(ev,
          ir_binary(ev->ir, IR_EQ, a.space.extents[a_rank - 1],
                    b.space.extents[b_rank == 1 ? 0 : b_rank - 2]),
          "the inner extents of a product differ");
  factors[0] = view_unsqueeze(ev, factors[0], factors[0].space.bounds.ndim);
  factors[1] = view_unsqueeze(ev, factors[1], factors[1].space.bounds.ndim - 2);
  Error error;
  Program *program = product_program(ev->stage->executable->runtime, dtype, &error);
  if (!program) arena_rethrow(ev->arena, &error);
  View products;
  apply(ev, (Application){program, .inputs = factors}, &products);
  unsigned summed = 1U << (products.space.bounds.ndim - 2);
  Reduction sum = {dtype == DTYPE_BOOL ? REDUCE_MAX : REDUCE_SUM, products.dtype, dtype,
                   .axes = summed};
  View result = emit_to_array(ev, reduction_of(ev, products, sum, 0));
  return view_result(
      ev, drop_axes(ev, result,
                    summed | (a_rank == 1 ? summed >> 1 : 0) | (b_rank == 1 ? summed << 1 : 0)));
}

const Builtin staged_reductions[] = {
    {"sum", do_reduce, AS_METHOD | METHOD_SUM},
    {"prod", do_reduce, AS_METHOD | METHOD_PROD},
    {"min", do_reduce, AS_METHOD | METHOD_MIN},
    {"max", do_reduce, AS_METHOD | METHOD_MAX},
    {"mean", do_reduce, AS_METHOD | METHOD_MEAN},
    {"var", do_reduce, AS_METHOD | METHOD_VAR},
    {"std", do_reduce, AS_METHOD | METHOD_STD},
    {"argmin", do_reduce, AS_METHOD | METHOD_ARGMIN},
    {"argmax", do_reduce, AS_METHOD | METHOD_ARGMAX},
    {"any", do_reduce, AS_METHOD | METHOD_ANY},
    {"all", do_reduce, AS_METHOD | METHOD_ALL},
    {"matmul", do_matmul, AS_BOTH},
    {NULL, NULL, 0},
};
