/* LuaJIT's C API gives only the address of a cdata's contents. cdata.lua finds their type. */
#include "binding/cdata.h"

#include "base/embed.h"
#include "binding/script.h"

#include <string.h>

EMBED_TEXT(cdata_script, "lua/gpufunc/internal/cdata.lua");

/* The script needs only LuaJIT's own library. The scripts' library is not ready while it loads. */
static void push_from_script(lua_State *L, const char *name) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, cdata_script) == LUA_TNIL) {
    if (luaL_loadbufferx(L, cdata_script, strlen(cdata_script), "=gpufunc.cdata", "t") != LUA_OK)
      lua_error(L);
    host_push_standard_library(L);
    lua_getfield(L, -1, LUA_FFILIBNAME);
    lua_insert(L, -2);
    lua_setfenv(L, -3);
    lua_call(L, 1, 1);
    lua_copy(L, -1, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, cdata_script);
  }
  lua_getfield(L, -1, name);
  lua_replace(L, -2);
}

/* Returns the stack index of the first result. */
static int call_script(lua_State *L, const char *name, int index, int results) {
  index = lua_absindex(L, index);
  push_from_script(L, name);
  lua_pushvalue(L, index);
  lua_call(L, 1, results);
  return lua_gettop(L) - results + 1;
}

DType cdata_test_integer(lua_State *L, int index, int64_t *bits) {
  *bits = 0;
  if (lua_type(L, index) != LUA_TCDATA) return DTYPE_NONE;
  int value = call_script(L, "integer", index, 2);
  DType dtype = lua_isnil(L, value) ? DTYPE_NONE : lua_toboolean(L, -1) ? DTYPE_U64 : DTYPE_I64;
  if (dtype != DTYPE_NONE) memcpy(bits, lua_topointer(L, value), sizeof *bits);
  lua_pop(L, 2);
  return dtype;
}

void cdata_push_integer(lua_State *L, DType dtype, int64_t bits) {
  push_from_script(L, dtype == DTYPE_U64 ? "uint64" : "int64");
  lua_call(L, 0, 1);
  memcpy((void *)lua_topointer(L, -1), &bits, sizeof bits);
}

/* The first extent follows from the size. An array of too many dimensions is taken as flat. */
static Shape shape_of(lua_State *L, int row_shape, int64_t count) {
  Shape shape = {(int)lua_rawlen(L, row_shape) + 1, {count}};
  if (shape.ndim > MAX_DIMENSIONS) return (Shape){1, {count}};
  for (int axis = 1; axis < shape.ndim; axis++) {
    lua_rawgeti(L, row_shape, axis);
    shape.extent[axis] = lua_tointeger(L, -1);
    if (shape.extent[axis] > 0) shape.extent[0] /= shape.extent[axis];
    lua_pop(L, 1);
  }
  return shape;
}

bool cdata_test_buffer(lua_State *L, int index, CBuffer *buffer) {
  enum { ADDRESS, SIZE, TYPE, DTYPE, IS_CONST, ROW_SHAPE, RESULTS };
  if (lua_type(L, index) != LUA_TCDATA) return false;
  int first = call_script(L, "buffer", index, RESULTS);
  bool is_buffer = !lua_isnil(L, first + ADDRESS);
  if (is_buffer) {
    const char *dtype = lua_tostring(L, first + DTYPE);
    *buffer = (CBuffer){.data = *(void *const *)lua_topointer(L, first + ADDRESS),
                        .type = lua_tostring(L, first + TYPE),
                        .dtype = dtype ? dtype_named(dtype) : DTYPE_NONE,
                        .size = lua_tointeger(L, first + SIZE),
                        .is_const = lua_toboolean(L, first + IS_CONST)};
    if (dtype && buffer->size >= 0)
      buffer->shape = shape_of(L, first + ROW_SHAPE, buffer->size / dtypes[buffer->dtype].size);
  }
  lua_pop(L, RESULTS);
  return is_buffer;
}
