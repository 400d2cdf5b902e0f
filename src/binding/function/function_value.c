/* Makes runtime functions and kernels, and checks their options. */
#include "binding/function/function_value.h"

#include "base/embed.h"
#include "binding/arguments.h"
#include "binding/script.h"

#include <string.h>

EMBED_TEXT(source_script, "lua/gpufunc/internal/source.lua");

enum { INNER = 1, NAME };

static const char MARK = 0;

const RuntimeFunction *function_test(lua_State *L, int index) {
  const RuntimeFunction *function = lua_touserdata(L, index);
  return function && lua_rawlen(L, index) == sizeof *function && function->mark == &MARK ? function
                                                                                         : NULL;
}

const RuntimeFunction *function_check_self(lua_State *L, const char *expected) {
  const RuntimeFunction *function = function_test(L, 1);
  if (!function) raise_expected(L, 1, "the value before the colon", expected);
  return function;
}

int function_describe(lua_State *L) {
  const RuntimeFunction *function = function_check_self(L, "a runtime function");
  luaL_getmetafield(L, 1, "__name");
  if (function->name)
    lua_pushfstring(L, "%s: %s", lua_tostring(L, -1), function->name);
  else
    lua_pushfstring(L, "%s: %p", lua_tostring(L, -1), (const void *)function);
  return 1;
}

const RuntimeFunction *function_check_differentiable(lua_State *L) {
  const RuntimeFunction *function = function_check_self(L, "a runtime function");
  if (function->dtype != DTYPE_NONE && !dtype_is_inexact(function->dtype))
    raise_error(L, "a function whose results are cast to %s has no derivative",
                dtypes[function->dtype].name);
  return function;
}

void function_push_inner(lua_State *L, int index) {
  lua_getiuservalue(L, index, INNER);
}

static bool is_callable(lua_State *L, int index) {
  if (lua_isfunction(L, index)) return true;
  if (!lua_istable(L, index) || luaL_getmetafield(L, index, "__call") == LUA_TNIL) return false;
  lua_pop(L, 1);
  return true;
}

static int standard_library(lua_State *L) {
  host_push_standard_library(L);
  return 1;
}

/* Replaces the arguments on top by the result of one of the script's functions. */
static void call_source_script(lua_State *L, const char *name, int count) {
  static const luaL_Reg HELPERS[] = {{"standard_library", standard_library}, {NULL, NULL}};
  script_push_with(L, "source", source_script, HELPERS);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
  lua_insert(L, -count - 1);
  lua_call(L, count, 2);
  if (lua_isnil(L, -2)) raise_error(L, "%s", lua_tostring(L, -1));
  lua_pop(L, 1);
}

Request function_push_callee(lua_State *L, int index, Purpose purpose) {
  Request request = {.purpose = purpose, .dtype = DTYPE_NONE};
  const RuntimeFunction *function = function_test(L, index);
  if (function) {
    request.dtype = function->dtype;
    request.precision = function->precision;
    request.math = function->math;
    request.max_trips = function->max_trips;
    request.max_memory = function->max_memory;
    request.name = function->name;
    if (purpose == PURPOSE_KERNEL) request.block = function->block;
    function_push_inner(L, index);
    return request;
  }
  bool is_source = lua_type(L, index) == LUA_TSTRING;
  if (!is_source && !is_callable(L, index))
    raise_expected(L, index, "the function", "a function, a runtime function or a string");
  lua_pushvalue(L, index);
  if (is_source) call_source_script(L, "cached", 1);
  return request;
}

static void wrap(lua_State *L, const char *type, const RuntimeFunction *model) {
  RuntimeFunction *function = lua_newuserdatauv(L, sizeof *function, NAME);
  *function = *model;
  function->name = lua_pushstring(L, function->name);
  lua_setiuservalue(L, -2, NAME);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, INNER);
  luaL_setmetatable(L, type);
}

void function_wrap(lua_State *L, const RuntimeFunction *options) {
  wrap(L, FUNCTION_TYPE, options);
}

static MathMode check_math(lua_State *L, int index) {
  static const char *const MODES[] = {
      [MATH_DEFAULT] = "default", [MATH_EXACT] = "exact", [MATH_FAST] = "fast"};
  for (size_t mode = 0; mode < COUNT_OF(MODES); mode++)
    if (lua_type(L, index) == LUA_TSTRING && !strcmp(lua_tostring(L, index), MODES[mode]))
      return (MathMode)mode;
  raise_expected(L, index, "the option 'math'", "\"default\", \"exact\" or \"fast\"");
}

static IrType check_precision(lua_State *L, int index) {
  DType dtype =
      lua_type(L, index) == LUA_TSTRING ? dtype_named(lua_tostring(L, index)) : DTYPE_NONE;
  if (dtype != DTYPE_F32 && dtype != DTYPE_F64)
    raise_expected(L, index, "the option 'precision'", "\"f32\" or \"f64\"");
  return ir_type_of(dtype);
}

static int64_t check_limit(lua_State *L, const char *what) {
  int64_t limit = check_integer(L, -1, what);
  if (limit < 1) raise_expected(L, -1, what, "at least 1");
  return limit;
}

static BlockShape check_block(lua_State *L) {
  if (!lua_istable(L, -1) && !lua_isinteger(L, -1))
    raise_expected(L, -1, "the option 'block'", "a count or a list of counts");
  Shape shape = check_shape(L, lua_gettop(L));
  if (shape.ndim == 0 || shape_size(&shape) == 0 || shape_size(&shape) > INT32_MAX)
    raise_error(L, "a block has 1 to %d calls, got the shape %s", MAX_BLOCK_SIZE,
                shape_text(&shape).text);
  BlockShape block = {.ndim = shape.ndim};
  for (int axis = 0; axis < shape.ndim; axis++) block.extent[axis] = (int32_t)shape.extent[axis];
  return block;
}

/* Leaves the options `env` and `name` on top of the stack. */
static void read_options(lua_State *L, int index, RuntimeFunction *function, bool is_kernel) {
  const char *const names[] = {"name", "env",       "dtype",      "precision",
                               "math", "max_trips", "max_memory", is_kernel ? "block" : NULL,
                               NULL};
  if (lua_isnil(L, index)) {
    lua_newtable(L);
    lua_replace(L, index);
  }
  if (!lua_istable(L, index)) raise_expected(L, index, "the options", "a table");
  check_option_names(L, index, names);
  if (lua_getfield(L, index, "block") != LUA_TNIL) function->block = check_block(L);
  if (lua_getfield(L, index, "dtype") != LUA_TNIL) function->dtype = check_dtype(L, -1);
  if (lua_getfield(L, index, "precision") != LUA_TNIL) function->precision = check_precision(L, -1);
  if (lua_getfield(L, index, "math") != LUA_TNIL) function->math = check_math(L, -1);
  if (lua_getfield(L, index, "max_trips") != LUA_TNIL)
    function->max_trips = check_limit(L, "the option 'max_trips'");
  if (lua_getfield(L, index, "max_memory") != LUA_TNIL)
    function->max_memory = check_limit(L, "the option 'max_memory'");
  if (lua_getfield(L, index, "env") != LUA_TNIL && !lua_istable(L, -1))
    raise_expected(L, -1, "the option 'env'", "a table");
  if (lua_getfield(L, index, "name") != LUA_TNIL)
    function->name = check_string(L, -1, "the option 'name'");
}

void function_push_new(lua_State *L, const char *type) {
  bool is_source = lua_type(L, 1) == LUA_TSTRING,
       has_body = is_source && lua_type(L, 2) == LUA_TSTRING;
  const RuntimeFunction *model = function_test(L, 1);
  RuntimeFunction options = model ? *model : (RuntimeFunction){.mark = &MARK, .dtype = DTYPE_NONE};
  lua_settop(L, has_body ? 3 : 2);
  read_options(L, lua_gettop(L), &options, !strcmp(type, KERNEL_TYPE));
  int name = lua_gettop(L);
  if (is_source) {
    lua_pushvalue(L, name - 1);
    lua_pushvalue(L, name);
    lua_pushvalue(L, 1);
    if (has_body) lua_pushvalue(L, 2);
    call_source_script(L, "load", has_body ? 4 : 3);
  } else {
    if (!lua_isnil(L, name - 1))
      raise_error(L, "the option 'env' is only for a function given as a string");
    function_push_callee(L, 1, PURPOSE_MAP);
  }
  wrap(L, type, &options);
}
