/* The views of an array, whose offsets and extents may be decided at run time. */
#include "programs/stage/stage.h"

#include "runtime/launch/sizing.h"

#include <stdlib.h>

enum { MAX_UNBOUND = 256 };

static View moved(Evaluator *ev, View view, int axis, IrRef index) {
  IrRef step = ir_int(ev->ir, view.strides[axis] * dtypes[view.dtype].size);
  view.address = ir_binary(ev->ir, IR_ADD, view.address, ir_binary(ev->ir, IR_MUL, index, step));
  return view;
}

static void copy_axis(View *to, int axis, const View *from, int source) {
  to->space.bounds.extent[axis] = from->space.bounds.extent[source];
  to->space.extents[axis] = from->space.extents[source];
  to->strides[axis] = from->strides[source];
}

View view_select(Evaluator *ev, View view, int axis, IrRef index) {
  view = moved(ev, view, axis, index);
  for (view.space.bounds.ndim--; axis < view.space.bounds.ndim; axis++)
    copy_axis(&view, axis, &view, axis + 1);
  return view;
}

View view_slice(Evaluator *ev, View view, int axis, IrRef first, IrRef count, int64_t step) {
  int64_t *bound = &view.space.bounds.extent[axis], most = ir_at(ev->ir, count)->range.high;
  view = moved(ev, view, axis, first);
  *bound = divide_up(*bound, llabs(step));
  if (most < *bound) *bound = most;
  view.space.extents[axis] = *bound ? count : ir_int(ev->ir, 0);
  view.strides[axis] *= *bound > 1 ? step : 0;
  return view;
}

View view_unsqueeze(Evaluator *ev, View view, int axis) {
  if (view.space.bounds.ndim == MAX_DIMENSIONS) decline(ev, "an array of too many dimensions");
  for (int later = view.space.bounds.ndim++; later > axis; later--)
    copy_axis(&view, later, &view, later - 1);
  view.space.bounds.extent[axis] = 1;
  view.space.extents[axis] = ir_int(ev->ir, 1);
  view.strides[axis] = 0;
  return view;
}

View view_transpose(View view, const int *axes) {
  View old = view;
  for (int axis = 0; axis < old.space.bounds.ndim; axis++) copy_axis(&view, axis, &old, axes[axis]);
  return view;
}

static void require_same_extent(Evaluator *ev, IrRef a, IrRef b) {
  require(ev, ir_binary(ev->ir, IR_EQ, a, b), "two shapes do not match");
}

/* Only an extent that is known to be 1 is stretched. */
View view_broadcast(Evaluator *ev, View view, const Space *space) {
  if (view.space.bounds.ndim > space->bounds.ndim) decline(ev, "shapes that do not broadcast");
  while (view.space.bounds.ndim < space->bounds.ndim) view = view_unsqueeze(ev, view, 0);
  for (int axis = 0; axis < space->bounds.ndim; axis++) {
    if (view.space.extents[axis] == ir_int(ev->ir, 1) || space->bounds.extent[axis] <= 1)
      view.strides[axis] = 0;
    if (view.space.extents[axis] != ir_int(ev->ir, 1))
      require_same_extent(ev, view.space.extents[axis], space->extents[axis]);
  }
  view.space = *space;
  return view;
}

/* view_broadcast checks the extents that this leaves out. */
void broadcast_spaces(Evaluator *ev, Space *space, const Space *other) {
  Space shorter = *other;
  if (other->bounds.ndim > space->bounds.ndim) shorter = *space, *space = *other;
  for (int from = 0; from < shorter.bounds.ndim; from++) {
    int axis = from + space->bounds.ndim - shorter.bounds.ndim;
    IrRef extent = shorter.extents[from], one = ir_int(ev->ir, 1);
    bool is_tighter = !space_is_fixed(ev->ir, space, axis) &&
                      shorter.bounds.extent[from] <= space->bounds.extent[axis];
    if (extent == one || (space->extents[axis] != one && !is_tighter)) continue;
    space->extents[axis] = extent;
    space->bounds.extent[axis] = shorter.bounds.extent[from];
  }
}

View view_reshape(Evaluator *ev, View view, const Shape *shape) {
  fixed_shape(ev, &view.space);
  Array layout = view_layout(&view);
  if (view.is_padded) decline(ev, "a reshape of part of an array whose shape varies");
  if (array_reshape(&layout, shape)) return view_with_layout(ev, view, &layout);
  view = view_cast(ev, view, view.dtype);
  view.is_picked = true;
  return view_reshape(ev, view, shape);
}

View view_flat(Evaluator *ev, View view) {
  if (view.space.bounds.ndim == 1) return view;
  return view_reshape(ev, view, &(Shape){1, {shape_size(&view.space.bounds)}});
}

/* A number that is not known to be negative is taken to be positive, which keeps addresses linear
 * in a loop's counter. */
static IrRef from_zero(Evaluator *ev, Value index, IrRef extent, IrRef lowest, IrRef highest) {
  IrFunction *ir = ev->ir;
  IrRef given = integer_of(ev, index);
  bool is_negative = is_true(ev, pin(ev, ir_binary(ir, IR_LT, given, ir_int(ir, 0))));
  IrRef place = ir_binary(ir, IR_ADD, given, is_negative ? extent : ir_int(ir, -1));
  require(ev,
          ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, lowest, place),
                    ir_binary(ir, IR_LE, place, highest)),
          "an index is out of range, or changes its sign");
  return place;
}

IrRef position_of(Evaluator *ev, Value index, IrRef extent) {
  return from_zero(ev, index, extent, ir_int(ev->ir, 0),
                   ir_binary(ev->ir, IR_SUB, extent, ir_int(ev->ir, 1)));
}

View view_range(Evaluator *ev, View view, int axis, Values range) {
  IrFunction *ir = ev->ir;
  int64_t step = values_at(range, 2).kind == V_NIL ? 1 : constant_of(ev, range.items[2]);
  if (step == 0 || step < -INT32_MAX || step > INT32_MAX) decline(ev, "a step of 0, or a huge one");
  IrRef extent = view.space.extents[axis], zero = ir_int(ir, 0);
  IrRef end = ir_binary(ir, IR_SUB, extent, ir_int(ir, 1));
  IrRef first = step > 0 ? zero : end, last = step > 0 ? end : zero;
  if (values_at(range, 0).kind != V_NIL)
    first = from_zero(ev, range.items[0], extent, zero, step > 0 ? extent : end);
  if (values_at(range, 1).kind != V_NIL)
    last = from_zero(ev, range.items[1], extent, ir_int(ir, step > 0 ? -1 : 0), end);
  IrRef low = step > 0 ? first : last, high = step > 0 ? last : first;
  Difference gap = ir_difference(ir, high, low);
  IrRef span = gap.modulus ? ir_binary(ir, IR_SUB, high, low) : ir_int(ir, gap.offset);
  if (llabs(step) > 1) span = ir_binary(ir, IR_IDIV, span, ir_int(ir, llabs(step)));
  IrRef count = ir_binary(ir, IR_MAXIMUM, ir_binary(ir, IR_ADD, span, ir_int(ir, 1)), zero);
  return view_slice(ev, view, axis, count == zero ? zero : first, count, step);
}

static Values do_reshape(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  Shape from = fixed_shape(ev, &view.space), shape = integers_of(ev, values_at(args, 1));
  int64_t *unknown = NULL;
  for (int axis = 0; axis < shape.ndim; axis++) {
    if (shape.extent[axis] == -1 && !unknown) *(unknown = &shape.extent[axis]) = 1;
    if (shape.extent[axis] < 1) decline(ev, "a reshape to an empty or impossible shape");
  }
  if (args.count > 2 || !shape_fits(&shape)) decline(ev, "a reshape to an impossible shape");
  if (unknown) *unknown = shape_size(&from) / shape_size(&shape);
  if (shape_size(&shape) != shape_size(&from)) decline(ev, "a reshape to another size");
  return view_result(ev, view_reshape(ev, view, &shape));
}

static Values do_transpose(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  int ndim = view.space.bounds.ndim, axes[MAX_DIMENSIONS];
  bool is_listed = values_at(args, 1).kind != V_NIL;
  Shape list = is_listed ? integers_of(ev, args.items[1]) : (Shape){.ndim = ndim};
  unsigned seen = 0;
  for (int i = 0; i < list.ndim; i++) {
    axes[i] = is_listed ? axis_of(ev, value_of_int(ev, list.extent[i]), ndim) : ndim - 1 - i;
    seen |= 1U << axes[i];
  }
  if (args.count > 2 || list.ndim != ndim || seen != (1U << ndim) - 1)
    decline(ev, "axes that are not a permutation");
  return view_result(ev, view_transpose(view, axes));
}

static Values do_slice(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  int axis = axis_of(ev, values_at(args, 1), view.space.bounds.ndim);
  return view_result(ev, view_range(ev, view, axis, values_from(args, 2)));
}

static Values do_select(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  int axis = axis_of(ev, values_at(args, 1), view.space.bounds.ndim);
  IrRef index = position_of(ev, values_at(args, 2), view.space.extents[axis]);
  return view_result(ev, view_select(ev, view, axis, index));
}

static Values do_unbind(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  int axis =
      axis_of(ev, or_default(ev, values_at(args, 1), value_of_int(ev, 1)), view.space.bounds.ndim);
  int64_t count = constant_of(ev, value_integer(view.space.extents[axis]));
  if (count > MAX_UNBOUND) decline(ev, "unbinding more than %d arrays", MAX_UNBOUND);
  Value *parts = ARENA_NEW(ev->arena, Value, count);
  for (int i = 0; i < count; i++)
    parts[i] = view_value(ev, view_select(ev, view, axis, ir_int(ev->ir, i)));
  return (Values){.items = parts, .count = (int)count};
}

static Values do_unsqueeze(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  int axis = axis_of(ev, values_at(args, 1), view.space.bounds.ndim + 1);
  return view_result(ev, view_unsqueeze(ev, view, axis));
}

static Values do_squeeze(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  IrRef zero = ir_int(ev->ir, 0);
  if (values_at(args, 1).kind != V_NIL) {
    int axis = axis_of(ev, args.items[1], view.space.bounds.ndim);
    require_same_extent(ev, view.space.extents[axis], ir_int(ev->ir, 1));
    return view_result(ev, view_select(ev, view, axis, zero));
  }
  Shape shape = fixed_shape(ev, &view.space);
  for (int axis = shape.ndim - 1; axis >= 0; axis--)
    if (shape.extent[axis] == 1) view = view_select(ev, view, axis, zero);
  return view_result(ev, view);
}

static Values do_broadcast_to(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  Shape shape = shape_of(ev, values_at(args, 1));
  Space space = fixed_space(ev, &shape);
  View view = view_broadcast(ev, view_of(ev, values_at(args, 0)), &space);
  view.readonly = true;
  return view_result(ev, view);
}

static Values do_diagonal(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  if (fixed_shape(ev, &view.space).ndim < 2) decline(ev, "a diagonal of fewer than 2 axes");
  Array layout = view_layout(&view);
  array_diagonal(&layout, constant_of(ev, or_default(ev, values_at(args, 1), value_of_int(ev, 0))));
  return view_result(ev, view_with_layout(ev, view, &layout));
}

static Values do_eval(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  view_of(ev, values_at(args, 0));
  return values_one(ev, args.items[0]);
}

static Values do_free(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  view_free(ev, values_at(args, 0));
  return NO_VALUES;
}

const Builtin staged_views[] = {
    {"reshape", do_reshape, AS_METHOD},   {"transpose", do_transpose, AS_METHOD},
    {"slice", do_slice, AS_METHOD},       {"select", do_select, AS_METHOD},
    {"unbind", do_unbind, AS_METHOD},     {"unsqueeze", do_unsqueeze, AS_METHOD},
    {"squeeze", do_squeeze, AS_METHOD},   {"broadcast_to", do_broadcast_to, AS_METHOD},
    {"diagonal", do_diagonal, AS_METHOD}, {"eval", do_eval, AS_METHOD},
    {"free", do_free, AS_METHOD},         {NULL, NULL, 0},
};
