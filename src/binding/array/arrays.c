/* Pushes casts, moves and reshapes of an array. */
#include "binding/array/arrays.h"

#include "binding/array/array_value.h"
#include "binding/function/run.h"
#include "binding/gradients/recording.h"
#include "binding/state.h"
#include "ops/map/operators.h"
#include "ops/transfer/transfer.h"

Array *array_push_cast(lua_State *L, const Array *array, DType dtype) {
  OperatorCall cast;
  ATTEMPT(L,
          operator_call_cast(&cast, state_runtime(L), &(Argument){.array = array}, dtype, &error));
  run_deferred(L, &cast.call);
  return array_check(L, -1);
}

Array *array_push_moved(lua_State *L, const Array *array, Device *device) {
  if (recording_follows(L, array)) {
    array_push_view(L, array);
    lua_pushstring(L, device->about.name);
    recording_tell(L, "move", 2, 1);
    return array_check(L, -1);
  }
  Array *moved = array_push_blank(L);
  ATTEMPT(L, array_copy_to(moved, array, state_context(L, device), &error));
  return moved;
}

Array *array_push_reshaped(lua_State *L, const Array *array, const Shape *shape) {
  Array *view = array_push_view(L, array);
  if (array_reshape(view, shape)) return view;
  Array *copy = array_push_cast(L, view, view->dtype);
  array_reshape(copy, shape);
  array_release(view);
  lua_remove(L, -2);
  return copy;
}

Array *array_push_flat(lua_State *L, const Array *array) {
  return array_push_reshaped(L, array, &(Shape){1, {shape_size(&array->shape)}});
}
