/* Implements the functions that copy arrays, and eval. */
#include "ops/index/copies.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/state.h"
#include "ops/map/map.h"

static int copy(lua_State *L) {
  const Array *array = array_check(L, 1);
  array_push_moved(L, array, array->device);
  return 1;
}

static int as_type(lua_State *L) {
  const Array *array = array_check(L, 1);
  array_push_cast(L, array, check_dtype(L, 2));
  return 1;
}

static int move_to(lua_State *L) {
  const Array *array = array_check(L, 1);
  array_push_moved(L, array, check_device(L, 2));
  return 1;
}

static int evaluate(lua_State *L) {
  const Array *array = array_check(L, 1);
  state_relieve_pressure(L, array_runtime(array));
  ATTEMPT(L, array_check_live(array, &error) && buffer_evaluate(array_buffer(array), &error));
  lua_settop(L, 1);
  return 1;
}

static int roll(lua_State *L) {
  const Array *array = array_check(L, 1);
  Shape shape = array->shape;
  int64_t shift = check_integer(L, 2, "a shift");
  int axis = lua_isnoneornil(L, 3) ? -1 : check_axis(L, 3, shape.ndim);
  if (axis < 0) array = array_push_flat(L, array);
  Array *result = array_push_blank(L);
  ATTEMPT(L, array_roll(result, array, axis < 0 ? 0 : axis, shift, &error));
  if (axis < 0) array_reshape(result, &shape);
  return 1;
}

/* Pushes a list of new views of the arrays in argument 1, which no finalizer can free or change. */
static int64_t push_parts(lua_State *L) {
  check_is_list(L, 1, "the arrays to join");
  int64_t count = luaL_len(L, 1);
  if (count <= 0) raise_error(L, "there are no arrays to join");
  lua_newtable(L);
  for (int64_t i = 1; i <= count; i++) {
    lua_geti(L, 1, i);
    if (!array_is(L, -1)) raise_expected(L, -1, "every entry of the list", "an array");
    array_push_view(L, array_check(L, -1));
    lua_rawseti(L, -3, i);
    lua_pop(L, 1);
  }
  return count;
}

static Array *part_at(lua_State *L, int parts, int64_t i) {
  lua_rawgeti(L, parts, i);
  Array *part = array_check(L, -1);
  lua_pop(L, 1);
  return part;
}

static void check_joinable(lua_State *L, const Array *first, const Array *part, int free_axis) {
  Shape expected = first->shape;
  if (free_axis >= 0 && free_axis < part->shape.ndim)
    expected.extent[free_axis] = part->shape.extent[free_axis];
  if (shape_equal(&expected, &part->shape)) return;
  if (free_axis < 0)
    raise_error(L, "cannot stack shapes %s and %s", shape_text(&first->shape).text,
                shape_text(&part->shape).text);
  raise_error(L, "cannot concat shapes %s and %s along axis %d", shape_text(&first->shape).text,
              shape_text(&part->shape).text, free_axis + 1);
}

static int join(lua_State *L, int parts, int64_t count, int axis) {
  const Array *first = part_at(L, parts, 1);
  Shape shape = first->shape;
  DType dtype = first->dtype;
  for (int64_t i = 2; i <= count; i++) {
    const Array *part = part_at(L, parts, i);
    check_joinable(L, first, part, axis);
    dtype = dtype_promote(dtype, part->dtype);
    shape.extent[axis] += part->shape.extent[axis];
    check_shape_fits(L, &shape);
  }
  const Array *result = array_push_empty(L, first->device, dtype, &shape);
  for (int64_t i = 1, start = 0; i <= count; i++) {
    Array *part = part_at(L, parts, i);
    ATTEMPT(L, array_place(result, part, axis, start, &error));
    start += part->shape.extent[axis];
    array_release(part);
  }
  return 1;
}

static int concat(lua_State *L) {
  lua_settop(L, 2);
  int64_t count = push_parts(L);
  return join(L, 3, count, check_axis_or_first(L, 2, part_at(L, 3, 1)->shape.ndim));
}

static int stack(lua_State *L) {
  lua_settop(L, 2);
  int64_t count = push_parts(L);
  const Array *first = part_at(L, 3, 1);
  if (first->shape.ndim == MAX_DIMENSIONS)
    raise_error(L, "arrays have at most %d dimensions", MAX_DIMENSIONS);
  int axis = check_axis_or_first(L, 2, first->shape.ndim + 1);
  for (int64_t i = count; i >= 1; i--) {
    check_joinable(L, first, part_at(L, 3, i), -1);
    array_unsqueeze(part_at(L, 3, i), axis);
  }
  return join(L, 3, count, axis);
}

void copies_open(lua_State *L, Tables tables) {
  static const luaL_Reg METHODS[] = {{"copy", copy},     {"astype", as_type}, {"to", move_to},
                                     {"eval", evaluate}, {"roll", roll},      {NULL, NULL}};
  add_functions(L, tables.methods, METHODS);
  add_functions(L, tables.module,
                (const luaL_Reg[]){{"concat", concat}, {"stack", stack}, {NULL, NULL}});
}
