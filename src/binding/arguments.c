/* Checks integers, lists, shapes, axes, dtypes, devices and tables of options. */
#include "binding/arguments.h"

#include "binding/cdata.h"
#include "binding/gradients/tracked.h"
#include "binding/state.h"

#include <inttypes.h>
#include <string.h>

enum { SHORT_LIST = 8 };

/* A count or an index has no derivative, so a tracked number will do. */
static int64_t whole_number(lua_State *L, int index, int *is_integer) {
  if (lua_type(L, index) == LUA_TNUMBER) return lua_tointegerx(L, index, is_integer);
  int64_t value;
  DType dtype = cdata_test_integer(L, index, &value);
  if (dtype != DTYPE_NONE) return *is_integer = dtype == DTYPE_I64 || value >= 0, value;
  value = tracked_push_plain(L, index) ? lua_tointegerx(L, -1, is_integer) : 0;
  lua_pop(L, 1);
  return value;
}

int64_t check_integer(lua_State *L, int index, const char *what) {
  int is_integer = 0;
  int64_t value = whole_number(L, index, &is_integer);
  if (!is_integer) raise_expected(L, index, what, "an integer");
  return value;
}

const char *check_string(lua_State *L, int index, const char *what) {
  size_t length = 0;
  const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : NULL;
  if (!text) raise_expected(L, index, what, "a string");
  if (strlen(text) != length) raise_error(L, "%s holds a zero byte", what);
  return text;
}

/* Whether `next` leads from `key`, or from the start if that is 0, to the integer after it. */
static bool is_followed_in_order(lua_State *L, int table, int64_t key) {
  int top = lua_gettop(L);
  bool is_present = key == 0 || lua_rawgeti(L, table, key) != LUA_TNIL;
  if (key == 0)
    lua_pushnil(L);
  else
    lua_pushinteger(L, key);
  bool in_order =
      is_present && lua_next(L, table) && lua_isinteger(L, -2) && lua_tointeger(L, -2) == key + 1;
  lua_settop(L, top);
  return in_order;
}

/* Whether the whole list is in the table's array part. `next` visits that part first, so then only
 * the keys after `length` need checking, which is much cheaper than a full traversal. If the list
 * continues in the hash part, `next` leaves the integer order at a power of two. */
static bool is_in_array_part(lua_State *L, int table, int64_t length) {
  bool is_whole = length > SHORT_LIST && lua_rawgeti(L, table, 0) == LUA_TNIL &&
                  lua_rawgeti(L, table, length) != LUA_TNIL;
  for (int64_t key = 0; is_whole && key < length; key = key ? 2 * key : 1)
    is_whole = is_followed_in_order(L, table, key);
  return is_whole;
}

/* A table with __len decides for itself which of its keys are entries. */
static bool find_stray_index(lua_State *L, int table, int64_t length, int64_t *stray) {
  int top = lua_gettop(L);
  bool found = false;
  if (luaL_getmetafield(L, table, "__len") == LUA_TNIL) {
    if (is_in_array_part(L, table, length))
      lua_pushinteger(L, length);
    else
      lua_pushnil(L);
    for (; !found && lua_next(L, table); lua_pop(L, 1)) {
      if (!lua_isinteger(L, -2)) continue;
      *stray = lua_tointeger(L, -2);
      found = *stray < 1 || *stray > length;
    }
  }
  lua_settop(L, top);
  return found;
}

bool has_stray_index(lua_State *L, int index, int64_t length) {
  int64_t stray;
  return find_stray_index(L, lua_absindex(L, index), length, &stray);
}

void check_is_list(lua_State *L, int index, const char *what) {
  if (!lua_istable(L, index)) raise_expected(L, index, what, "a list");
  index = lua_absindex(L, index);
  int64_t length = luaL_len(L, index), stray;
  if (find_stray_index(L, index, length, &stray)) {
    if (stray < 1)
      raise_error(L, "%s must be a list, which starts at 1, but has %" PRId64 " as a key", what,
                  stray);
    raise_error(
        L, "%s must be a list, but has a gap: entry %" PRId64 " is nil, and %" PRId64 " is a key",
        what, length + 1, stray);
  }
  if (length > 0) return;
  lua_pushnil(L);
  if (lua_next(L, index))
    raise_error(L, "%s must be a list, but has %.100s as a key", what, describe_value(L, -2));
}

Shape check_integers(lua_State *L, int index, const char *what) {
  if (is_number(L, index) || tracked_test(L, index))
    return (Shape){1, {check_integer(L, index, what)}};
  if (!lua_istable(L, index)) raise_expected(L, index, what, "an integer or a list of integers");
  check_is_list(L, index, what);
  int64_t count = luaL_len(L, index);
  if (count < 0 || count > MAX_DIMENSIONS)
    raise_error(L, "%s has %" PRId64 " entries, but arrays have at most %d dimensions", what, count,
                MAX_DIMENSIONS);
  Shape list = {.ndim = (int)count};
  for (int i = 0; i < list.ndim; i++) {
    int is_integer = 0;
    lua_geti(L, index, i + 1);
    list.extent[i] = whole_number(L, -1, &is_integer);
    if (!is_integer)
      raise_error(L, "%s must hold integers, got %.100s", what, describe_value(L, -1));
    lua_pop(L, 1);
  }
  return list;
}

void push_shape(lua_State *L, const Shape *shape) {
  lua_createtable(L, shape->ndim, 0);
  for (int axis = 0; axis < shape->ndim; axis++) {
    lua_pushinteger(L, shape->extent[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
}

void check_shape_fits(lua_State *L, const Shape *shape) {
  for (int axis = 0; axis < shape->ndim; axis++)
    if (shape->extent[axis] < 0)
      raise_error(L, "shape %s has a negative extent", shape_text(shape).text);
  if (!shape_fits(shape))
    raise_error(L, "shape %s is too large: its size overflows", shape_text(shape).text);
}

Shape check_shape(lua_State *L, int index) {
  Shape shape = check_integers(L, index, "a shape");
  check_shape_fits(L, &shape);
  return shape;
}

int resolve_axis(lua_State *L, int64_t axis, int ndim) {
  if (axis == 0 || axis > ndim || axis < -ndim)
    raise_error(L, "axis %" PRId64 " is out of range for %d dimension%s", axis, ndim,
                ndim == 1 ? "" : "s");
  return (int)(axis > 0 ? axis - 1 : axis + ndim);
}

int check_axis(lua_State *L, int index, int ndim) {
  return resolve_axis(L, check_integer(L, index, "an axis"), ndim);
}

int check_axis_or_first(lua_State *L, int index, int ndim) {
  return lua_isnoneornil(L, index) ? resolve_axis(L, 1, ndim) : check_axis(L, index, ndim);
}

DType check_dtype(lua_State *L, int index) {
  const char *name = check_string(L, index, "a dtype");
  DType dtype = dtype_named(name);
  if (dtype == DTYPE_NONE)
    raise_error(L,
                "unknown dtype \"%.100s\": the dtypes are bool, i8, i16, i32, i64, u8, u16, u32, "
                "u64, f16, bf16, f32, f64, c64 and c128",
                name);
  return dtype;
}

Device *check_device(lua_State *L, int index) {
  const char *name = check_string(L, index, "a device");
  Context *context;
  ATTEMPT(L, context = runtime_open(state_runtime(L), name, &error));
  return context->device;
}

Device *default_device(lua_State *L) {
  Context *context;
  ATTEMPT(L, context = runtime_default_context(state_runtime(L), &error));
  return context->device;
}

void check_option_names(lua_State *L, int index, const char *const *names) {
  index = lua_absindex(L, index);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "";
    const char *const *name = names;
    while (*name && strcmp(*name, key) != 0) name++;
    if (*name) continue;
    const char *given = luaL_tolstring(L, -2, NULL);
    lua_pushstring(L, names[0]);
    for (name = names + 1; *name; name++) {
      lua_pushfstring(L, ", %s", *name);
      lua_concat(L, 2);
    }
    raise_error(L, "unknown option \"%.100s\": the options are %s", given, lua_tostring(L, -1));
  }
}

ArrayOptions check_array_options(lua_State *L, int index) {
  ArrayOptions options = {DTYPE_NONE, NULL};
  if (lua_type(L, index) == LUA_TSTRING) {
    options.dtype = check_dtype(L, index);
  } else if (lua_istable(L, index)) {
    index = lua_absindex(L, index);
    check_option_names(L, index, (const char *const[]){"dtype", "device", NULL});
    if (lua_getfield(L, index, "dtype") != LUA_TNIL) options.dtype = check_dtype(L, -1);
    if (lua_getfield(L, index, "device") != LUA_TNIL) options.device = check_device(L, -1);
    lua_pop(L, 2);
  } else if (!lua_isnoneornil(L, index)) {
    raise_expected(L, index, "the options",
                   lua_type(L, index) == LUA_TNUMBER
                       ? "a dtype or a table (a shape is one list: {2, 3})"
                       : "a dtype or a table");
  }
  if (!options.device) options.device = default_device(L);
  return options;
}
