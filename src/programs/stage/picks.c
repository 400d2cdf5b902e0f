/* take, and the scatters that add. A scatter is a sum over every pair of a bin and an index, so its
 * bits repeat; with many bins, the plan finds that the host's launches are faster. */
#include "programs/stage/stage.h"

#include "ops/index/gather.h"

static View integers(Evaluator *ev, Value value) {
  View view = view_of(ev, value);
  if (!dtype_is_integer(view.dtype)) decline(ev, "indices that are not integers");
  return view;
}

View view_take(Evaluator *ev, View view, View indices, int axis) {
  int added = indices.space.bounds.ndim, ndim = view.space.bounds.ndim;
  if (!dtype_is_integer(indices.dtype) || ndim - 1 + added > MAX_DIMENSIONS)
    decline(ev, "these indices");
  int64_t parts = dtypes[view.dtype].kind == KIND_COMPLEX ? 2 : 1;
  IrRef params[MAX_DIMENSIONS + 1] = {view.space.extents[axis],
                                      ir_int(ev->ir, view.strides[axis] * parts)};
  GatherKey key = {.values = view.dtype, .indices = indices.dtype, .table = DTYPE_NONE};
  Space space = {.bounds.ndim = ndim - 1 + added};
  for (int to = 0, param = 2; to < space.bounds.ndim; to++) {
    bool is_index = to >= axis && to < axis + added;
    int from = is_index ? to - axis : to < axis ? to : to - added + 1;
    space.bounds.extent[to] = (is_index ? indices : view).space.bounds.extent[from];
    space.extents[to] = (is_index ? indices : view).space.extents[from];
    if (is_index) continue;
    if (to >= axis) indices = view_unsqueeze(ev, indices, indices.space.bounds.ndim);
    key.axes |= (uint8_t)(1U << to);
    params[param++] = ir_int(ev->ir, view.strides[from] * parts);
  }
  Error error;
  Program *program = take_program(ev->stage->executable->runtime, key, &error);
  if (!program) arena_rethrow(ev->arena, &error);
  View result;
  apply(ev, (Application){program, &indices, params, (View[]){view, view}, .space = &space}, &result);
  result.is_picked = true;
  return result;
}

static Values do_take(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  bool is_flat = values_at(args, 2).kind == V_NIL;
  int axis = is_flat ? 0 : axis_of(ev, args.items[2], view.space.bounds.ndim);
  return view_result(
      ev, view_take(ev, is_flat ? view_flat(ev, view) : view, integers(ev, values_at(args, 1)), axis));
}

static Value call_method(Evaluator *ev, const char *name, Values args) {
  Values results;
  stage_call(ev, value_named(V_METHOD, value_of_text(ev, name).id), args, &results);
  return values_at(results, 0);
}

/* Returns whether each index names each bin, with the bins along the first axis. */
static View hits_of(Evaluator *ev, View indices, int64_t bins) {
  Value list = view_value(ev, indices), count = value_of_int(ev, bins);
  Value outside = apply_operator(
      ev, OPERATOR_ADD,
      VALUES(ev, apply_operator(ev, OPERATOR_LT, VALUES(ev, list, value_of_int(ev, 1))),
             apply_operator(ev, OPERATOR_GT, VALUES(ev, list, count))));
  require(ev, ir_unary(ev->ir, IR_NOT, call_method(ev, "any", values_one(ev, outside)).parts[0]),
          "an index is out of range");
  Value options = table_new(ev);
  table_set(ev, options, value_of_text(ev, "device"),
            value_of_text(ev, ev->stage->graph.device->about.name));
  View names = view_of(ev, call_method(ev, "arange", VALUES(ev, value_of_int(ev, 1), count, options)));
  Value column = view_value(ev, view_unsqueeze(ev, names, 1));
  return view_of(ev, apply_operator(ev, OPERATOR_EQ, VALUES(ev, column, list)));
}

/* The values' first axis goes with the indices. */
static View sum_hits(Evaluator *ev, View hits, View values) {
  while (hits.space.bounds.ndim <= values.space.bounds.ndim)
    hits = view_unsqueeze(ev, hits, hits.space.bounds.ndim);
  Value picked = apply_operator(
      ev, OPERATOR_WHERE,
      VALUES(ev, view_value(ev, hits), view_value(ev, values), value_of_bool(ev, false)));
  return view_sum(ev, view_of(ev, picked), 1U << 1);
}

static Values do_bincount(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View bins = integers(ev, values_at(args, 0));
  View hits = hits_of(ev, view_flat(ev, bins), constant_of(ev, values_at(args, 1)));
  if (values_at(args, 2).kind == V_NIL) return view_result(ev, view_sum(ev, hits, 1U << 1));
  View weights = view_broadcast(ev, view_of(ev, args.items[2]), &bins.space);
  return view_result(ev, sum_hits(ev, hits, view_flat(ev, weights)));
}

static Values do_add_at(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View target = writable(ev, view_of(ev, values_at(args, 0))), indices = integers(ev, values_at(args, 1));
  Value values = values_at(args, 2);
  int ndim = target.space.bounds.ndim;
  bool is_first = values_at(args, 3).kind == V_NIL ? ndim == 1 : axis_of(ev, args.items[3], ndim) == 0;
  if (!is_first || indices.space.bounds.ndim != 1 || target.dtype == DTYPE_BOOL ||
      dtype_is_half(target.dtype))
    decline(ev, "this add_at");
  Space space = target.space;
  space.bounds.extent[0] = indices.space.bounds.extent[0];
  space.extents[0] = indices.space.extents[0];
  View cast = view_allocate(ev, target.dtype, &space);
  if (values.kind == V_VIEW && view_of(ev, values).dtype == target.dtype)
    cast = view_broadcast(ev, view_of(ev, values), &space);
  else
    view_assign(ev, cast, values);
  View hits = hits_of(ev, indices, constant_of(ev, value_integer(target.space.extents[0])));
  View sums = view_cast(ev, sum_hits(ev, hits, cast), target.dtype);
  view_assign(ev, target, apply_operator(ev, OPERATOR_ADD, VALUES(ev, args.items[0], view_value(ev, sums))));
  return values_one(ev, args.items[0]);
}

const Builtin staged_picks[] = {
    {"take", do_take, AS_METHOD},
    {"bincount", do_bincount, AS_METHOD},
    {"add_at", do_add_at, AS_METHOD},
    {NULL, NULL, 0},
};
