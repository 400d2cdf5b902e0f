/* The functions that make arrays, and those that copy them. */
#include "programs/stage/stage.h"

#include "compiler/eval/operators/operator.h"
#include "ops/map/operators.h"

#include <math.h>

enum { MAX_LISTED_ELEMENTS = 32, MAX_JOINED = 64 };

static Values make_full(Evaluator *ev, Value shape, Value value, DType dtype) {
  Shape extents = shape_of(ev, shape);
  Space space = fixed_space(ev, &extents);
  return view_result(ev, view_full(ev, &space, value, dtype));
}

static Value float_of(Evaluator *ev, double number) {
  return value_float(float_constant(ev, number));
}

static Values do_constant(Evaluator *ev, const Builtin *self, Values args) {
  return make_full(ev, values_at(args, 0), float_of(ev, DETAIL(self)),
                   array_options(ev, values_at(args, 1), DTYPE_F64));
}

static Values do_full(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  return make_full(ev, values_at(args, 0), values_at(args, 1),
                   array_options(ev, values_at(args, 2), DTYPE_NONE));
}

static Values do_empty(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  Shape shape = shape_of(ev, values_at(args, 0));
  Space space = fixed_space(ev, &shape);
  return view_result(ev,
                     view_allocate(ev, array_options(ev, values_at(args, 1), DTYPE_F64), &space));
}

static Values do_like(Evaluator *ev, const Builtin *self, Values args) {
  View model = view_of(ev, values_at(args, 0));
  Value options = values_at(args, 1);
  DType dtype = options.kind == V_NIL      ? model.dtype
                : options.kind == V_STRING ? dtype_of(ev, options)
                                           : array_options(ev, options, model.dtype);
  return view_result(ev, view_full(ev, &model.space, float_of(ev, DETAIL(self)), dtype));
}

static Values make_range(Evaluator *ev, DType from, DType to, const IrRef *params, int64_t count) {
  OperatorCall call;
  Error error;
  if (!operator_call_range(&call, ev->stage->executable->runtime, &(Range){.dtype = from}, to,
                           &error))
    arena_rethrow(ev->arena, &error);
  Space space = fixed_space(ev, &(Shape){1, {count}});
  View result;
  apply(ev, (Application){call.call.program, .params = params, .space = &space}, &result);
  return view_result(ev, result);
}

static double fixed_float(Evaluator *ev, Value value) {
  IrRef number = value_is(value, NUMBERS) ? number_as_float(ev, pin_number(ev, value, pin)) : 0;
  if (!ir_is_const(ev->ir, number) || !isfinite(ir_at(ev->ir, number)->imm.f))
    decline(ev, "an arange whose length is decided at run time");
  return ir_at(ev->ir, number)->imm.f;
}

static Values range_of_floats(Evaluator *ev, const Value *ends, Value step, DType dtype) {
  Range range = {DTYPE_F64, .first.f = fixed_float(ev, ends[0]), .step.f = fixed_float(ev, step),
                 .last.f = fixed_float(ev, ends[1]), .last_position = -1};
  int64_t count = range.step.f != 0 ? range_count_floats(&range) : 0;
  if (count < 1 || count > INT32_MAX) decline(ev, "an arange that is empty or very long");
  IrRef params[] = {float_constant(ev, range.first.f), float_constant(ev, range.step.f),
                    float_constant(ev, range.last.f), ir_int(ev->ir, range.last_position)};
  return make_range(ev, DTYPE_F64, dtype, params, count);
}

static Values do_arange(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  IrFunction *ir = ev->ir;
  bool lacks_step = args.count == 3 && value_is(args.items[2], TABLES | STRINGS);
  Value step = or_default(ev, lacks_step ? NIL : values_at(args, 2), value_of_int(ev, 1));
  Value options = values_at(args, lacks_step ? 2 : 3);
  Value ends[] = {settle_whole(ev, values_at(args, 0), true),
                  settle_whole(ev, values_at(args, 1), true)};
  step = settle_whole(ev, step, true);
  if (ends[0].kind != V_INTEGER || ends[1].kind != V_INTEGER || step.kind != V_INTEGER)
    return range_of_floats(ev, ends, step, array_options(ev, options, DTYPE_F64));
  DType dtype = array_options(ev, options, DTYPE_I64);
  int64_t first = constant_of(ev, ends[0]), last = constant_of(ev, ends[1]);
  int64_t gap = constant_of(ev, step);
  if (first != (int32_t)first || last != (int32_t)last || gap != (int32_t)gap || gap == 0 ||
      (gap > 0 ? last < first : first < last))
    decline(ev, "an arange that is empty or very long");
  for (int i = 0; i < 2; i++) require_fits(ev, ends[i], dtype);
  IrRef params[] = {ir_int(ir, first), ir_int(ir, gap), ir_int(ir, 0), ir_int(ir, -1)};
  return make_range(ev, DTYPE_I64, dtype, params, (last - first) / gap + 1);
}

static Values do_linspace(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  IrFunction *ir = ev->ir;
  int64_t count = constant_of(ev, values_at(args, 2));
  DType dtype = array_options(ev, values_at(args, 3), DTYPE_F64);
  if (count < 2 || count > INT32_MAX || !value_is(args.items[0], NUMBERS) ||
      !value_is(args.items[1], NUMBERS) || !dtype_is_inexact(dtype) || dtype == DTYPE_F16)
    decline(ev, "this linspace");
  IrRef first = number_as_float(ev, args.items[0]), last = number_as_float(ev, args.items[1]);
  IrRef width = ir_binary(ir, IR_SUB, last, first);
  require(ev, ir_binary(ir, IR_EQ, ir_binary(ir, IR_SUB, width, width), float_constant(ev, 0)),
          "an end of a linspace is not finite");
  IrRef params[] = {first, ir_binary(ir, IR_DIV, width, float_constant(ev, (double)(count - 1))),
                    last, ir_int(ir, count - 1)};
  return make_range(ev, DTYPE_F64, dtype, params, count);
}

/* Adds the elements of nested lists in row-major order, and their extents to the shape. */
static void add_elements(Evaluator *ev, Value value, int depth, Shape *shape, ValueList *elements) {
  if (value_is(value, NUMBERS) && depth == shape->ndim && elements->count < MAX_LISTED_ELEMENTS) {
    VEC_PUSH(ev->arena, *elements, settle_number(ev, value));
    return;
  }
  ValueList list = list_of(ev, value, MAX_LISTED_ELEMENTS);
  if (elements->count == 0 && depth < MAX_DIMENSIONS) shape->extent[shape->ndim++] = list.count;
  if (list.count == 0 || depth >= shape->ndim || shape->extent[depth] != list.count)
    decline(ev, "lists that are empty or ragged");
  VEC_EACH (item, list) add_elements(ev, *item, depth + 1, shape, elements);
}

static Values do_array(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  Shape shape = {0};
  ValueList elements = {0};
  add_elements(ev, values_at(args, 0), 0, &shape, &elements);
  DType usual = host_language(ev)->has_only_doubles ? DTYPE_F64 : DTYPE_I64;
  VEC_EACH (element, elements)
    if (element->kind == V_FLOAT) usual = DTYPE_F64;
  Space space = fixed_space(ev, &shape);
  View result = view_allocate(ev, array_options(ev, values_at(args, 1), usual), &space);
  View flat = view_flat(ev, result);
  for (uint32_t i = 0; i < elements.count; i++)
    view_assign(ev, view_select(ev, flat, 0, ir_int(ev->ir, i)), elements.items[i]);
  return view_result(ev, result);
}

static Values do_copy(Evaluator *ev, const Builtin *self, Values args) {
  View view = view_of(ev, values_at(args, 0));
  if (DETAIL(self)) check_device_name(ev, values_at(args, 1));
  return view_result(ev, view_cast(ev, view, view.dtype));
}

static Values do_astype(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  return view_result(
      ev, view_cast(ev, view_of(ev, values_at(args, 0)), dtype_of(ev, values_at(args, 1))));
}

static Values do_roll(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View whole = view_of(ev, values_at(args, 0));
  Shape shape = fixed_shape(ev, &whole.space);
  bool is_flat = values_at(args, 2).kind == V_NIL;
  View view = is_flat ? view_flat(ev, whole) : whole;
  int axis = is_flat ? 0 : axis_of(ev, args.items[2], shape.ndim);
  int64_t shifts[MAX_DIMENSIONS] = {0}, extent = view.space.bounds.extent[axis];
  int64_t shift = constant_of(ev, values_at(args, 1));
  if (extent > 0) shifts[axis] = (extent - shift % extent) % extent;
  View result = view_rolled(ev, view, shifts);
  return view_result(ev, is_flat ? view_reshape(ev, result, &shape) : result);
}

static Values do_join(Evaluator *ev, const Builtin *self, Values args) {
  ValueList list = list_of(ev, values_at(args, 0), MAX_JOINED);
  if (list.count == 0) decline(ev, "joining no arrays");
  View *parts = ARENA_NEW(ev->arena, View, list.count);
  int axis = axis_of(ev, or_default(ev, values_at(args, 1), value_of_int(ev, 1)),
                     view_of(ev, list.items[0]).space.bounds.ndim + DETAIL(self));
  Shape shape = {0};
  DType dtype = DTYPE_BOOL;
  for (uint32_t i = 0; i < list.count; i++) {
    parts[i] = view_of(ev, list.items[i]);
    if (axis >= parts[i].space.bounds.ndim + DETAIL(self)) decline(ev, "shapes that do not join");
    if (DETAIL(self)) parts[i] = view_unsqueeze(ev, parts[i], axis);
    Shape joined = fixed_shape(ev, &parts[i].space);
    shape.extent[axis] = joined.extent[axis] += shape.extent[axis];
    if (i > 0 && !shape_equal(&shape, &joined)) decline(ev, "shapes that do not join");
    shape = joined;
    dtype = dtype_promote(dtype, parts[i].dtype);
  }
  Space space = fixed_space(ev, &shape);
  View result = view_allocate(ev, dtype, &space);
  for (int64_t i = 0, start = 0; i < list.count; start += parts[i++].space.bounds.extent[axis])
    view_assign(
        ev, view_slice(ev, result, axis, ir_int(ev->ir, start), parts[i].space.extents[axis], 1),
        view_value(ev, parts[i]));
  return view_result(ev, result);
}

const Builtin staged_makers[] = {
    {"zeros", do_constant, AS_FUNCTION},  {"ones", do_constant, AS_FUNCTION | 1},
    {"full", do_full, AS_FUNCTION},       {"empty", do_empty, AS_FUNCTION},
    {"zeros_like", do_like, AS_FUNCTION}, {"ones_like", do_like, AS_FUNCTION | 1},
    {"arange", do_arange, AS_FUNCTION},   {"linspace", do_linspace, AS_FUNCTION},
    {"array", do_array, AS_FUNCTION},     {"concat", do_join, AS_FUNCTION},
    {"stack", do_join, AS_FUNCTION | 1},  {"copy", do_copy, AS_METHOD},
    {"to", do_copy, AS_METHOD | 1},       {"astype", do_astype, AS_METHOD},
    {"roll", do_roll, AS_METHOD},         {NULL, NULL, 0},
};
