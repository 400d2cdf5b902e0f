/* Picks elements by their indices. */
#include "programs/stage/stage.h"

#include "ops/index/gather.h"

View view_of_indices(Evaluator *ev, Value value) {
  View view = view_of(ev, value);
  bool are_floats = host_language(ev)->has_only_doubles && dtypes[view.dtype].kind == KIND_FLOAT;
  if (!are_floats && !dtype_is_integer(view.dtype)) decline(ev, "these indices");
  return are_floats ? view_whole(ev, view) : view;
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
  apply(ev, (Application){program, &indices, params, (View[]){view, view}, .space = &space},
        &result);
  result.is_picked = true;
  return result;
}

static Values do_take(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  bool is_flat = values_at(args, 2).kind == V_NIL;
  int axis = is_flat ? 0 : axis_of(ev, args.items[2], view.space.bounds.ndim);
  return view_result(ev, view_take(ev, is_flat ? view_flat(ev, view) : view,
                                   view_of_indices(ev, values_at(args, 1)), axis));
}

const Builtin staged_picks[] = {
    {"take", do_take, AS_METHOD},
    {NULL, NULL, 0},
};
