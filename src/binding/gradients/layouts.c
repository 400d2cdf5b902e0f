#include "binding/gradients/layouts.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/state.h"

#include <string.h>

/* Gives the number by which the tape knows an array's storage. Argument 2 asks for one if it has
 * none. */
int layout_serial(lua_State *L) {
  const Array *array = array_is_freed(L, 1) ? NULL : array_test(L, 1);
  if (array && !array->storage->serial && lua_toboolean(L, 2))
    array->storage->serial = ++array_runtime(array)->visits;
  if (!array || !array->storage->serial) return 0;
  lua_pushinteger(L, (lua_Integer)array->storage->serial);
  return 1;
}

/* Gives the size of the storage, and then the strides and the offset, unless the array is all of it
 * in row-major order. */
int layout_describe(lua_State *L) {
  const Array *array = array_check(L, 1);
  int64_t count = array_buffer(array)->count;
  lua_pushinteger(L, count);
  if (array_is_contiguous(array) && shape_size(&array->shape) == count) return 1;
  Shape strides = {.ndim = array->shape.ndim};
  memcpy(strides.extent, array->strides, sizeof strides.extent);
  push_shape(L, &strides);
  lua_pushinteger(L, array->offset);
  return 3;
}

/* Takes an array, a shape, and perhaps strides and an offset. Gives that view of its storage. */
int layout_view(lua_State *L) {
  lua_settop(L, 4);
  Array *view = array_push_view(L, array_check(L, 1));
  if (lua_isnil(L, 2)) return 1;
  view->readonly = view->is_picked = false;
  view->shape = check_integers(L, 2, "a shape");
  view->offset = lua_tointeger(L, 4);
  shape_row_major_strides(&view->shape, view->strides);
  if (!lua_isnil(L, 3))
    memcpy(view->strides, check_integers(L, 3, "strides").extent, sizeof view->strides);
  return 1;
}

/* Gives a copy of an array, which costs nothing until it is written or computed. */
int layout_snapshot(lua_State *L) {
  const Array *array = array_check(L, 1);
  Array *copy = array_push_blank(L);
  ATTEMPT(L, array_check_live(array, &error));
  if (array_can_lend(array))
    ATTEMPT(L, array_borrow(copy, array, &error));
  else
    array_push_cast(L, array, array->dtype);
  return 1;
}

/* Gives a 1-d view of all the elements from an array's lowest to its highest, and how many of them
 * come before its first. */
int layout_span(lua_State *L) {
  Array *view = array_push_view(L, array_check(L, 1));
  Span span = array_span(view);
  lua_pushinteger(L, span.end > span.first ? view->offset - span.first : 0);
  view->shape = (Shape){1, {span.end - span.first}};
  view->strides[0] = 1;
  view->offset = span.first;
  return 2;
}

/* The reverse of layout_span, as far as a program that captures the array can tell. */
int layout_anchor(lua_State *L) {
  Array *view = array_push_view(L, array_check(L, 1));
  int64_t before = lua_tointeger(L, 2);
  view->shape = (Shape){2, {before + 1, view->shape.extent[0] - before}};
  view->strides[0] = -1, view->strides[1] = 1;
  view->offset += before;
  return 1;
}
