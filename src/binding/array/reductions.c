/* The methods that reduce and scan. */
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/array/custom_reductions.h"
#include "binding/array/element.h"
#include "binding/array/scripted.h"
#include "binding/state.h"
#include "ops/reduce/builtin.h"
#include "runtime/graph/storage.h"

static unsigned check_axes(lua_State *L, int index, int ndim) {
  Shape list = check_integers(L, index, "the axes");
  unsigned axes = 0;
  for (int i = 0; i < list.ndim; i++) {
    int axis = resolve_axis(L, list.extent[i], ndim);
    if (axes >> axis & 1)
      raise_error(L, "axis %d is repeated in %s", axis + 1, shape_text(&list).text);
    axes |= 1U << axis;
  }
  return axes;
}

static bool check_flag(lua_State *L, int options, const char *name) {
  if (lua_getfield(L, options, name) != LUA_TNIL && !lua_isboolean(L, -1))
    raise_expected(L, -1, name, "a boolean");
  bool flag = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return flag;
}

/* A custom reduction passes METHOD_COUNT. */
static void check_options(lua_State *L, int index, ReduceMethod method, ReduceRequest *request) {
  if (lua_isnil(L, index)) return;
  if (!lua_istable(L, index)) raise_expected(L, index, "the options", "a table");
  bool takes_ddof = method == METHOD_VAR || method == METHOD_STD;
  bool can_skip = method <= METHOD_STD && method != METHOD_PROD;
  check_option_names(L, index,
                     (const char *const[]){"keepdims", can_skip ? "skipnan" : NULL,
                                           takes_ddof ? "ddof" : NULL, NULL});
  request->keeps_axes = check_flag(L, index, "keepdims");
  request->skips_nan = check_flag(L, index, "skipnan");
  int type = lua_getfield(L, index, "ddof");
  request->ddof = lua_tonumber(L, -1);
  if (type != LUA_TNIL && (type != LUA_TNUMBER || !(request->ddof >= 0)))
    raise_expected(L, -1, "ddof", "a number that is not negative");
  lua_pop(L, 1);
}

static bool has_named_field(lua_State *L, int index) {
  if (!lua_istable(L, index) || lua_rawlen(L, index) > 0) return false;
  lua_pushnil(L);
  if (!lua_next(L, index)) return false;
  lua_pop(L, 2);
  return true;
}

/* The axes are at `index`, and then the options, which may also stand in their place. */
static ReduceRequest check_request(lua_State *L, int index, int ndim, ReduceMethod method) {
  lua_settop(L, index + 1);
  if (lua_isnil(L, index + 1) && has_named_field(L, index)) lua_insert(L, index);
  ReduceRequest request = {.axes =
                               lua_isnil(L, index) ? (1U << ndim) - 1 : check_axes(L, index, ndim)};
  check_options(L, index + 1, method, &request);
  request.gives_value = lua_isnil(L, index) && !request.keeps_axes;
  return request;
}

/* The result is on top of the stack. */
static int deliver(lua_State *L, Array *result, const ReduceRequest *request) {
  if (!request->gives_value) return 1;
  element_push_item(L, result);
  array_release(result);
  lua_pushnil(L);
  lua_setmetatable(L, -3); /* the array is blank again, so its finalizer would only cost time */
  return 1;
}

/* Calls a script's function with the array, the value on top of the stack, the axes, the result's
 * shape (nil for a Lua value), ddof and skipnan. */
static int reduce_by_script(lua_State *L, ArrayScript script, const char *name,
                            const ReduceRequest *request) {
  Shape shape = array_check(L, 1)->shape, axes = {0}, reduced = reduced_shape(&shape, request);
  for (int axis = 0; axis < shape.ndim; axis++)
    if (request->axes >> axis & 1) axes.extent[axes.ndim++] = axis + 1;
  scripted_push(L, script, name);
  lua_pushvalue(L, 1);
  lua_pushvalue(L, -3);
  push_shape(L, &axes);
  if (request->gives_value)
    lua_pushnil(L);
  else
    push_shape(L, &reduced);
  lua_pushnumber(L, request->ddof);
  lua_pushboolean(L, request->skips_nan);
  lua_call(L, 6, 1);
  return 1;
}

static int quantile(lua_State *L) {
  ReduceRequest request = check_request(L, 3, array_check(L, 1)->shape.ndim, METHOD_MEAN);
  lua_pushvalue(L, 2);
  return reduce_by_script(L, SCRIPT_ORDER, "quantile", &request);
}

static int median(lua_State *L) {
  ReduceRequest request = check_request(L, 2, array_check(L, 1)->shape.ndim, METHOD_MEAN);
  lua_pushnumber(L, 0.5);
  return reduce_by_script(L, SCRIPT_ORDER, "quantile", &request);
}

static int reduce_builtin(lua_State *L) {
  ReduceMethod method = (ReduceMethod)lua_tointeger(L, lua_upvalueindex(1));
  const Array *array = array_check(L, 1);
  ReduceRequest request = check_request(L, 2, array->shape.ndim, method);
  bool has_nan = dtypes[array->dtype].kind == KIND_COMPLEX
                     ? method != METHOD_MIN && method != METHOD_MAX
                     : dtype_is_inexact(array->dtype);
  if (request.skips_nan && has_nan) {
    lua_pushstring(L, reduce_method_name(method));
    return reduce_by_script(L, SCRIPT_UTILITIES, "reduce_skipping_nan", &request);
  }
  Array *result = array_push_blank(L);
  ATTEMPT(L, array_reduce_by(result, array, method, &request, &error));
  return deliver(L, result, &request);
}

static int sum_to(lua_State *L) {
  const Array *array = array_check(L, 1);
  Shape shape = check_shape(L, 2);
  Array *result = array_push_blank(L);
  ATTEMPT(L, array_sum_to(result, array, &shape, &error));
  return 1;
}

/* Without an axis, a scan runs over all the elements in row-major order. */
static const Array *check_scanned(lua_State *L, int index, int *axis) {
  const Array *array = array_check(L, 1);
  *axis = lua_isnoneornil(L, index) ? -1 : check_axis(L, index, array->shape.ndim);
  if (*axis >= 0) return array;
  *axis = 0;
  return array->shape.ndim == 1 ? array : array_push_flat(L, array);
}

static int accumulate(lua_State *L, ReduceMethod method) {
  int axis;
  const Array *array = check_scanned(L, 2, &axis);
  Array *result = array_push_blank(L);
  ATTEMPT(L, array_accumulate(result, array, method, axis, &error));
  return 1;
}

static int cumsum(lua_State *L) {
  return accumulate(L, METHOD_SUM);
}

static int cumprod(lua_State *L) {
  return accumulate(L, METHOD_PROD);
}

static int reduce_custom(lua_State *L) {
  const Array *array = array_check(L, 1);
  ReduceRequest request = check_request(L, 4, array->shape.ndim, METHOD_COUNT);
  Shape shape = reduced_shape(&array->shape, &request);
  return deliver(L,
                 array_push_custom_reduction(L, array, request.axes, &shape, request.gives_value),
                 &request);
}

static int scan_custom(lua_State *L) {
  lua_settop(L, 4);
  int axis;
  const Array *array = check_scanned(L, 4, &axis);
  array_push_custom_reduction(L, array, 1U << axis, NULL, false);
  return 1;
}

void reductions_open(lua_State *L, Tables tables) {
  static const luaL_Reg OTHERS[] = {
      {"sum_to", sum_to},   {"median", median},        {"quantile", quantile}, {"cumsum", cumsum},
      {"cumprod", cumprod}, {"reduce", reduce_custom}, {"scan", scan_custom},  {NULL, NULL}};
  add_functions(L, tables.methods, OTHERS);
  for (ReduceMethod method = 0; method < METHOD_COUNT; method++) {
    lua_pushinteger(L, method);
    lua_pushcclosure(L, reduce_builtin, 1);
    lua_setfield(L, tables.methods, reduce_method_name(method));
  }
}
