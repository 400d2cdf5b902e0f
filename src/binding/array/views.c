/* The methods that give another view of an array's elements. */
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/array/lost_writes.h"
#include "binding/array/subscripts.h"

#include <inttypes.h>

static int reshape(lua_State *L) {
  const Array *array = array_check(L, 1);
  if (lua_gettop(L) > 2) raise_error(L, "reshape takes one shape, such as {2, 3}");
  Shape asked = check_integers(L, 2, "a shape"), shape = asked;
  int64_t size = shape_size(&array->shape), *unknown = NULL;
  for (int axis = 0; axis < shape.ndim; axis++) {
    if (shape.extent[axis] != -1) continue;
    if (unknown) raise_error(L, "shape %s has more than one -1", shape_text(&asked).text);
    unknown = &shape.extent[axis];
    *unknown = 1;
  }
  check_shape_fits(L, &shape);
  int64_t known = shape_size(&shape);
  if (unknown && known > 0) *unknown = size / known;
  if (shape_size(&shape) != size || (unknown && known == 0))
    raise_error(L, "cannot reshape %s to %s", shape_text(&array->shape).text,
                shape_text(&asked).text);
  Array *result = array_push_reshaped(L, array, &shape);
  if (result->storage != array->storage) note_copy_of_caller(L, result);
  return 1;
}

static int transpose(lua_State *L) {
  const Array *array = array_check(L, 1);
  int ndim = array->shape.ndim, axes[MAX_DIMENSIONS];
  if (lua_gettop(L) > 2) raise_error(L, "transpose takes one list of axes, such as {2, 1}");
  for (int axis = 0; axis < ndim; axis++) axes[axis] = ndim - 1 - axis;
  if (!lua_isnoneornil(L, 2)) {
    Shape list = check_integers(L, 2, "the axes");
    unsigned seen = 0;
    for (int i = 0; i < list.ndim; i++) {
      axes[i] = resolve_axis(L, list.extent[i], ndim);
      seen |= 1U << axes[i];
    }
    if (list.ndim != ndim || __builtin_popcount(seen) != ndim)
      raise_error(L, "the axes %s are not a permutation of those of shape %s",
                  shape_text(&list).text, shape_text(&array->shape).text);
  }
  array_transpose(array_push_view(L, array), axes);
  return 1;
}

static int slice(lua_State *L) {
  const Array *array = array_check(L, 1);
  int axis = check_axis(L, 2, array->shape.ndim);
  AxisRange range = check_range(L, 3, &array->shape, axis);
  array_slice(array_push_view(L, array), axis, range.first, range.count, range.step);
  return 1;
}

static int diagonal(lua_State *L) {
  const Array *array = array_check(L, 1);
  int64_t offset = lua_isnoneornil(L, 2) ? 0 : check_integer(L, 2, "the offset");
  if (array->shape.ndim < 2)
    raise_error(L, "a diagonal needs at least 2 axes, got shape %s",
                shape_text(&array->shape).text);
  array_diagonal(array_push_view(L, array), offset);
  return 1;
}

static int select_index(lua_State *L) {
  const Array *array = array_check(L, 1);
  int axis = check_axis(L, 2, array->shape.ndim);
  int64_t index = check_position(L, 3, &array->shape, axis);
  array_select(array_push_view(L, array), axis, index);
  return 1;
}

static int unbind(lua_State *L) {
  const Array *array = array_check(L, 1);
  int axis = check_axis_or_first(L, 2, array->shape.ndim);
  int64_t count = array->shape.extent[axis];
  if (count > INT32_MAX / 2 || !lua_checkstack(L, (int)count + LUA_MINSTACK))
    raise_error(L, "axis %d of shape %s is too long to unbind", axis + 1,
                shape_text(&array->shape).text);
  for (int64_t i = 0; i < count; i++) array_select(array_push_view(L, array), axis, i);
  return (int)count;
}

static int unsqueeze(lua_State *L) {
  const Array *array = array_check(L, 1);
  int axis = check_axis(L, 2, array->shape.ndim + 1);
  if (array->shape.ndim == MAX_DIMENSIONS)
    raise_error(L, "arrays have at most %d dimensions", MAX_DIMENSIONS);
  array_unsqueeze(array_push_view(L, array), axis);
  return 1;
}

static int squeeze(lua_State *L) {
  const Array *array = array_check(L, 1);
  int only = lua_isnoneornil(L, 2) ? -1 : check_axis(L, 2, array->shape.ndim);
  if (only >= 0 && array->shape.extent[only] != 1)
    raise_error(L, "cannot squeeze axis %d of shape %s: its extent is not 1", only + 1,
                shape_text(&array->shape).text);
  Array *view = array_push_view(L, array);
  for (int axis = array->shape.ndim - 1; axis >= 0; axis--)
    if (array->shape.extent[axis] == 1 && (only < 0 || only == axis)) array_select(view, axis, 0);
  return 1;
}

static int broadcast_to(lua_State *L) {
  const Array *array = array_check(L, 1);
  Shape shape = check_shape(L, 2);
  if (!shape_broadcasts_to(&array->shape, &shape))
    raise_error(L, "shape %s does not broadcast to %s", shape_text(&array->shape).text,
                shape_text(&shape).text);
  array_broadcast(array_push_view(L, array), &shape);
  return 1;
}

void views_open(lua_State *L, Tables tables) {
  static const luaL_Reg METHODS[] = {{"reshape", reshape},   {"transpose", transpose},
                                     {"slice", slice},       {"select", select_index},
                                     {"unbind", unbind},     {"unsqueeze", unsqueeze},
                                     {"squeeze", squeeze},   {"broadcast_to", broadcast_to},
                                     {"diagonal", diagonal}, {NULL, NULL}};
  add_functions(L, tables.methods, METHODS);
}
