/* Pushes casts, moves and reshapes of an array. */
#include "binding/array/arrays.h"

#include "binding/array/array_value.h"
#include "binding/state.h"
#include "ops/index/copies.h"
#include "ops/transfer/transfer.h"

Array *array_push_cast(lua_State *L, const Array *array, DType dtype) {
  Array *cast = array_push_blank(L);
  ATTEMPT(L, array_cast(cast, array, dtype, &error));
  return cast;
}

Array *array_push_moved(lua_State *L, const Array *array, Device *device) {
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
