#include "binding/array/subscripts.h"

#include "binding/array/array_value.h"

#include <inttypes.h>

enum { ARRAY = 1, SUBSCRIPT };

/* `before` and `after` say whether the position may lie just outside the axis, at that end. */
static int64_t check_bound(lua_State *L, int index, const char *what, const Shape *shape, int axis,
                           bool before, bool after) {
  int64_t given = check_integer(L, index, what), extent = shape->extent[axis];
  if (given > extent + after || given < -extent - before || (given == 0 && !before))
    raise_error(L, "%s %" PRId64 " is out of range for axis %d of shape %s", what, given, axis + 1,
                shape_text(shape).text);
  return given < 0 ? given + extent : given - 1;
}

int64_t check_position(lua_State *L, int index, const Shape *shape, int axis) {
  return check_bound(L, index, "index", shape, axis, false, false);
}

AxisRange check_range(lua_State *L, int index, const Shape *shape, int axis) {
  static const char BOUND[] = "the slice bound";
  int64_t extent = shape->extent[axis];
  int64_t step = lua_isnoneornil(L, index + 2) ? 1 : check_integer(L, index + 2, "a slice's step");
  if (step == 0) raise_error(L, "a slice's step is zero");
  int64_t first = step > 0 ? 0 : extent - 1, last = step > 0 ? extent - 1 : 0;
  if (!lua_isnoneornil(L, index)) first = check_bound(L, index, BOUND, shape, axis, false, true);
  if (!lua_isnoneornil(L, index + 1))
    last = check_bound(L, index + 1, BOUND, shape, axis, step > 0, false);
  if (first == extent || (step > 0 ? last < first : first < last)) return (AxisRange){0, 0, step};
  return (AxisRange){first, (last - first) / step + 1, step};
}

/* Counts the keys of a table, and raises unless they are all integers from 1 to `most`. */
static int check_keys(lua_State *L, int index, lua_Integer most, const char *complaint) {
  int count = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1), count++)
    if (!lua_isinteger(L, -2) || lua_tointeger(L, -2) < 1 || lua_tointeger(L, -2) > most)
      raise_error(L, "%s", complaint);
  return count;
}

static AxisRange check_range_entry(lua_State *L, const Shape *shape, int axis) {
  int entry = lua_gettop(L);
  check_keys(L, entry, 3,
             "a range is {first, last, step}: to pick a list of positions, use gpu.array(list)");
  for (int i = 1; i <= 3; i++) lua_rawgeti(L, entry, i);
  return check_range(L, entry + 1, shape, axis);
}

static int check_entry_count(lua_State *L, const Shape *shape) {
  lua_Integer count = (lua_Integer)lua_rawlen(L, SUBSCRIPT);
  static const char GAPS[] = "a subscript must be a list without gaps: write {} for a whole axis";
  if (check_keys(L, SUBSCRIPT, count, GAPS) != count) raise_error(L, GAPS);
  if (count > shape->ndim)
    raise_error(L, "a subscript of %lld entries is too long for shape %s", (long long)count,
                shape_text(shape).text);
  return (int)count;
}

/* Moves the index array on top of the stack to the two lists, which the first one makes. */
static void add_index_array(lua_State *L, Subscript *subscript, int view, int axis) {
  if (subscript->rest == 0) {
    lua_newtable(L);
    lua_newtable(L);
    lua_rotate(L, view + 1, 2);
    subscript->rest = 2;
  }
  lua_Integer place = (lua_Integer)lua_rawlen(L, view + 1) + 1;
  lua_rawseti(L, view + 1, place);
  lua_pushinteger(L, axis + 1);
  lua_rawseti(L, view + 2, place);
}

static void apply_entries(lua_State *L, Subscript *subscript, const Shape *shape) {
  int view = lua_gettop(L), count = check_entry_count(L, shape);
  for (int axis = 0, kept = 0; axis < count; axis++) {
    int type = lua_rawgeti(L, SUBSCRIPT, axis + 1);
    if (is_number(L, -1)) {
      array_select(subscript->view, kept, check_position(L, -1, shape, axis));
    } else if (type == LUA_TTABLE) {
      AxisRange range = check_range_entry(L, shape, axis);
      array_slice(subscript->view, kept++, range.first, range.count, range.step);
    } else if (array_test(L, -1)) {
      add_index_array(L, subscript, view, kept++);
    } else {
      raise_expected(L, -1, "an entry of a subscript", "an integer, a range or an array");
    }
    lua_settop(L, view + subscript->rest);
  }
}

Subscript subscript_push(lua_State *L) {
  Subscript subscript = {array_push_view(L, array_check(L, ARRAY)), 0};
  Shape shape = subscript.view->shape;
  if (lua_istable(L, SUBSCRIPT)) {
    apply_entries(L, &subscript, &shape);
    return subscript;
  }
  const Array *array = array_test(L, SUBSCRIPT);
  if (!array) raise_expected(L, SUBSCRIPT, "an index", "an integer, a table or an array");
  if (array->dtype != DTYPE_BOOL && shape.ndim == 0) raise_error(L, "a 0-d array has no index");
  lua_pushvalue(L, SUBSCRIPT);
  if (array->dtype == DTYPE_BOOL)
    subscript.rest = 1;
  else
    add_index_array(L, &subscript, lua_gettop(L) - 1, 0);
  return subscript;
}
