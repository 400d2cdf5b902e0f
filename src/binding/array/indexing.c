/* Reads an array's properties, and reads and writes its elements. */
#include "base/embed.h"
#include "binding/array/adapt.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/array/complex.h"
#include "binding/array/element.h"
#include "binding/array/lost_writes.h"
#include "binding/array/scripted.h"
#include "binding/array/subscripts.h"
#include "binding/function/run.h"
#include "binding/gradients/recording.h"
#include "binding/script.h"
#include "binding/state.h"
#include "ops/transfer/transfer.h"

#include <inttypes.h>
#include <string.h>

EMBED_TEXT(format_script, "lua/gpufunc/internal/format.lua");

/* In this file, `part` is a copy of an Array struct that holds no reference to the storage. A
 * finalizer may free `source`, so check that it is live before using `part`. */
static bool download_part(const Array *source, const Array *part, void *bytes, Error *error) {
  return array_check_live(source, error) && array_download(part, bytes, error);
}

static int push_element(lua_State *L, const Array *array, const Array *part) {
  char element[MAX_ELEMENT_SIZE];
  if (recording_follows(L, array)) {
    Array *view = array_push_view(L, array);
    *view = *part;
    element_push_item(L, view);
    array_release(view);
    return 1;
  }
  ATTEMPT(L, download_part(array, part, element, &error));
  element_push(L, array->dtype, element);
  return 1;
}

/* `value` is where the source is on the stack. */
static void store(lua_State *L, Array *target, const Argument *source, int value) {
  OperatorCall cast;
  ATTEMPT(L, operator_call_assign(&cast, state_runtime(L), source, target->dtype, &error));
  if (source->varies) push_tracked_params(L, &cast, source, value);
  run_into(L, &cast.call, &target);
}

static void store_scalar(lua_State *L, Array *target, int value) {
  Argument scalar;
  if (!scalar_test_tracked(L, value, &scalar)) scalar = scalar_check_write(L, value, target->dtype);
  store(L, target, &scalar, value);
}

static void write_element(lua_State *L, const Array *array, const Array *part, int value) {
  char element[MAX_ELEMENT_SIZE];
  const Array *source = array_test(L, value);
  bool is_0d = source && source->shape.ndim == 0;
  /* The tape follows only launches. And as a Lua integer, a source would lose its dtype, which
   * decides the cast. */
  if (recording_is_on(L) ||
      (is_0d && dtype_is_integer(source->dtype) && source->dtype != array->dtype)) {
    Array *target = array_push_view(L, array);
    *target = *part;
    if (is_0d)
      store(L, target, &(Argument){.array = source}, value);
    else
      store_scalar(L, target, value);
    array_release(target);
    return;
  }
  if (is_0d) {
    element_push_item(L, source);
    value = -1;
  }
  Argument scalar = scalar_check_write(L, value, array->dtype);
  element_store(element, array->dtype, &scalar);
  state_relieve_pressure(L, state_runtime(L));
  ATTEMPT(L, array_check_live(array, &error) && array_upload(part, element, &error));
}

static int64_t check_index(lua_State *L, int index, const Array *array, int axis) {
  int64_t i = check_integer(L, index, "an index");
  if (i < 1 || i > array->shape.extent[axis])
    raise_error(L, "index %" PRId64 " is out of range for axis %d of shape %s", i, axis + 1,
                shape_text(&array->shape).text);
  return i - 1;
}

/* The indices start at argument 2. */
static Array check_element(lua_State *L, const Array *array, int count) {
  if (count != array->shape.ndim)
    raise_error(L, "an element of shape %s takes %d indices, got %d",
                shape_text(&array->shape).text, array->shape.ndim, count < 0 ? 0 : count);
  Array part = *array;
  for (int axis = 0; axis < count; axis++)
    array_select(&part, 0, check_index(L, axis + 2, array, axis));
  return part;
}

static int get(lua_State *L) {
  const Array *array = array_check(L, 1);
  Array part = check_element(L, array, lua_gettop(L) - 1);
  return push_element(L, array, &part);
}

static int set(lua_State *L) {
  const Array *array = array_check(L, 1);
  if (lua_gettop(L) < 2) raise_error(L, "set takes the indices and then a value");
  Array part = check_element(L, array, lua_gettop(L) - 2);
  write_element(L, array, &part, lua_gettop(L));
  return 0;
}

static int item(lua_State *L) {
  const Array *array = array_check(L, 1);
  if (shape_size(&array->shape) != 1)
    raise_error(L, "item needs an array of one element, got shape %s",
                shape_text(&array->shape).text);
  element_push_item(L, array);
  return 1;
}

static void assign_value(lua_State *L, Array *target, int value) {
  if (lua_istable(L, value) && recording_is_on(L)) {
    lua_pushvalue(L, value);
    array_push_view(L, target);
    recording_tell(L, "assigned", 2, 1);
    lua_replace(L, value);
  }
  Argument source = {.array = array_test(L, value)};
  double parts[2];
  if (!source.array && adapt_operand(L, value)) source.array = array_test(L, value);
  if (!source.array && lua_istable(L, value) && !complex_test(L, value, parts))
    source.array = array_push_assigned(L, value, target);
  if (source.array)
    store(L, target, &source, value);
  else
    store_scalar(L, target, value);
}

static int assign(lua_State *L) {
  assign_value(L, array_check(L, 1), 2);
  lua_settop(L, 1);
  return 1;
}

static int fill(lua_State *L) {
  store_scalar(L, array_check(L, 1), 2);
  lua_settop(L, 1);
  return 1;
}

static Array *check_has_axes(lua_State *L) {
  Array *array = array_check(L, 1);
  if (array->shape.ndim == 0)
    raise_error(L, "a 0-d array has no length and no index: use :item() or :fill()");
  return array;
}

static int index_by_number(lua_State *L) {
  const Array *array = check_has_axes(L);
  int64_t i = lua_tointegerx(L, 2, NULL);
  if (i < 1 || i > array->shape.extent[0]) return 0;
  if (array->shape.ndim > 1) {
    array_select(array_push_view(L, array), 0, i - 1);
    return 1;
  }
  Array part = *array;
  array_select(&part, 0, i - 1);
  return push_element(L, array, &part);
}

static int index_by_name(lua_State *L, const char *name) {
  const Array *array = array_check(L, 1);
  if (strcmp(name, "shape") == 0)
    push_shape(L, &array->shape);
  else if (strcmp(name, "ndim") == 0)
    lua_pushinteger(L, array->shape.ndim);
  else if (strcmp(name, "size") == 0)
    lua_pushinteger(L, shape_size(&array->shape));
  else if (strcmp(name, "dtype") == 0)
    lua_pushstring(L, dtypes[array->dtype].name);
  else if (strcmp(name, "device") == 0)
    lua_pushstring(L, array->device->about.name);
  else
    lua_pushnil(L);
  return 1;
}

/* Pushes the script's function for the rest of a subscript, and then the view and that rest. */
static void push_pick(lua_State *L, Subscript subscript, const char *by_mask,
                      const char *by_arrays) {
  int view = lua_gettop(L) - subscript.rest;
  scripted_push(L, SCRIPT_INDEXING, subscript.rest == 1 ? by_mask : by_arrays);
  for (int i = 0; i <= subscript.rest; i++) lua_pushvalue(L, view + i);
}

static int read_subscript(lua_State *L) {
  Subscript subscript = subscript_push(L);
  Array *view = subscript.view;
  if (subscript.rest == 0 && view->shape.ndim > 0) return 1;
  if (subscript.rest == 0) {
    element_push_item(L, view);
  } else {
    push_pick(L, subscript, "read_masked", "read");
    lua_call(L, subscript.rest + 1, 1);
    note_copy_of_caller(L, array_check(L, -1));
  }
  array_release(view);
  return 1;
}

static int write_subscript(lua_State *L) {
  enum { VALUE = 3 };
  lua_settop(L, VALUE);
  Subscript subscript = subscript_push(L);
  Array *view = subscript.view;
  copy_pending_values(L, view);
  if (subscript.rest > 0) {
    push_pick(L, subscript, "write_masked", "write");
    lua_pushvalue(L, VALUE);
    lua_call(L, subscript.rest + 2, 0);
  } else if (view->shape.ndim == 0) {
    write_element(L, view, view, VALUE);
  } else {
    assign_value(L, view, VALUE);
  }
  array_release(view);
  return 0;
}

/* This is __index. Its upvalue is the table of methods. */
static int index_array(lua_State *L) {
  if (lua_type(L, 2) != LUA_TSTRING)
    return is_number(L, 2) ? index_by_number(L) : read_subscript(L);
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(1)) == LUA_TNIL) return index_by_name(L, lua_tostring(L, 2));
  Array *picked = array_test_picked(L, 1);
  if (picked) check_write_is_kept(L, picked, lua_tostring(L, 2));
  return 1;
}

static int write_index(lua_State *L) {
  Array *array = array_check(L, 1);
  if (array->is_picked) check_write_is_kept(L, array, NULL);
  int type = lua_type(L, 2);
  if (type == LUA_TTABLE || type == LUA_TUSERDATA) return write_subscript(L);
  check_has_axes(L);
  int64_t i = check_index(L, 2, array, 0);
  lua_settop(L, 3);
  if (array->shape.ndim > 1) {
    Array *row = array_push_view(L, array);
    array_select(row, 0, i);
    copy_pending_values(L, row);
    assign_value(L, row, 3);
    array_release(row);
    return 0;
  }
  Array part = *array;
  array_select(&part, 0, i);
  write_element(L, array, &part, 3);
  return 0;
}

static int length(lua_State *L) {
  lua_pushinteger(L, check_has_axes(L)->shape.extent[0]);
  return 1;
}

static int to_string(lua_State *L) {
  if (array_is_freed(L, 1)) {
    lua_pushliteral(L, "array(freed)");
    return 1;
  }
  const Array *array = array_check(L, 1);
  ATTEMPT(L, array_settle(array, &error));
  script_push(L, "format", format_script);
  lua_pushvalue(L, 1);
  recording_call(L, false, 1, 1);
  return 1;
}

void indexing_open(lua_State *L, Tables tables) {
  static const luaL_Reg METHODS[] = {{"get", get},       {"set", set},   {"item", item},
                                     {"assign", assign}, {"fill", fill}, {NULL, NULL}};
  static const luaL_Reg METAMETHODS[] = {
      {"__newindex", write_index}, {"__len", length}, {"__tostring", to_string}, {NULL, NULL}};
  add_functions(L, tables.methods, METHODS);
  add_functions(L, tables.metatable, METAMETHODS);
  lua_pushvalue(L, tables.methods);
  lua_pushcclosure(L, index_array, 1);
  lua_setfield(L, tables.metatable, "__index");
}
