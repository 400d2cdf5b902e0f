/* The C side of gpu.adapt: it checks the options and converts single arrays. The traversal of the
 * tables is in lua/gpufunc/internal/adapt.lua. */
#include "base/embed.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/script.h"
#include "binding/state.h"
#include "ops/map/map.h"

#include <string.h>

EMBED_TEXT(adapt_script, "lua/gpufunc/internal/adapt.lua");

enum { ELEMENTS_PER_PADDING = 16 }; /* at least, or the gaps are not taken for padding */

static const Array *push_cast(lua_State *L, const Array *array, DType dtype) {
  array = array_push_cast(L, array, dtype);
  ATTEMPT(L, buffer_evaluate(array_buffer(array), &error));
  return array;
}

/* Casts before or after the move, so that the narrower dtype is transferred. */
static void push_converted(lua_State *L, const Array *array, DType dtype, Device *device) {
  if (dtypes[dtype].size < dtypes[array->dtype].size) array = push_cast(L, array, dtype);
  if (device != array->device) array = array_push_moved(L, array, device);
  if (dtype != array->dtype) push_cast(L, array, dtype);
}

/* Whether the rows are padded for alignment, as in a grid's field. The padding is then kept. */
static bool has_padded_rows(const Array *array) {
  const Buffer *buffer = array_buffer(array);
  int last = array->shape.ndim - 1;
  if (last < 1 || array->readonly || buffer->pinned || array->strides[last] != 1) return false;
  int64_t size = shape_size(&array->shape);
  return array->strides[last - 1] > array->shape.extent[last] &&
         buffer->count - size <= size / ELEMENTS_PER_PADDING;
}

static void convert_with_padding(lua_State *L, const Array *array, DType dtype, Device *device) {
  Array *whole = array_push_view(L, array), layout = *whole;
  whole->shape = (Shape){1, {array_buffer(whole)->count}};
  whole->strides[0] = 1;
  whole->offset = 0;
  push_converted(L, whole, dtype, device);
  Array *result = array_check(L, -1);
  result->shape = layout.shape;
  result->offset = layout.offset;
  memcpy(result->strides, layout.strides, sizeof layout.strides);
}

/* The upvalues are the target device, or NULL, and the dtype for floats, or DTYPE_NONE. */
static int convert(lua_State *L) {
  const Array *array = array_test(L, 1);
  if (!array) return 0;
  Device *device = lua_touserdata(L, lua_upvalueindex(1));
  DType floats = (DType)lua_tointeger(L, lua_upvalueindex(2)), dtype = array->dtype;
  if (!device) device = array->device;
  if (floats != DTYPE_NONE && dtypes[dtype].kind == KIND_FLOAT) dtype = floats;
  if (floats != DTYPE_NONE && dtypes[dtype].kind == KIND_COMPLEX)
    dtype = floats == DTYPE_F64 ? DTYPE_C128 : DTYPE_C64;
  if (dtype == array->dtype && device == array->device) return 1;
  (has_padded_rows(array) ? convert_with_padding : push_converted)(L, array, dtype, device);
  return 1;
}

static int metatable_of(lua_State *L) {
  return lua_getmetatable(L, 1);
}

static int adapt(lua_State *L) {
  lua_settop(L, 2);
  if (!lua_istable(L, 2))
    raise_expected(L, 2, "what to adapt to", "a table such as {device = \"cpu\", float = \"f32\"}");
  check_option_names(L, 2, (const char *const[]){"device", "float", "kernel", NULL});
  Device *device = lua_getfield(L, 2, "device") == LUA_TNIL ? NULL : check_device(L, -1);
  DType floats = lua_getfield(L, 2, "float") == LUA_TNIL ? DTYPE_NONE : check_dtype(L, -1);
  if (floats != DTYPE_NONE && dtypes[floats].kind != KIND_FLOAT)
    raise_expected(L, -1, "the option 'float'", "\"f16\", \"bf16\", \"f32\" or \"f64\"");
  script_push(L, "adapt", adapt_script);
  lua_pushvalue(L, 1);
  lua_pushvalue(L, 2);
  lua_pushlightuserdata(L, device);
  lua_pushinteger(L, floats);
  lua_pushcclosure(L, convert, 2);
  lua_pushcfunction(L, metatable_of);
  lua_createtable(L, 0, 8);
  lua_call(L, 5, 1);
  return 1;
}

void adapt_open(lua_State *L, Tables tables) {
  add_functions(L, tables.module, (const luaL_Reg[]){{"adapt", adapt}, {NULL, NULL}});
}
