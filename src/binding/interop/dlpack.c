/* Implements x:todlpack and gpu.fromdlpack. Tensors are light userdata, which a script cannot
 * forge, or pointers of LuaJIT's FFI. */
#include "ops/transfer/dlpack.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/cdata.h"
#include "binding/state.h"

/* Replaces an FFI pointer by a light userdata, and returns whether the value is now one. */
static bool to_light_userdata(lua_State *L, int index) {
  CBuffer pointer;
  if (cdata_test_buffer(L, index, &pointer) && pointer.size < 0) {
    lua_pushlightuserdata(L, pointer.data);
    lua_replace(L, index);
  }
  return lua_islightuserdata(L, index);
}

static OtherStream check_stream(lua_State *L, int options) {
  if (lua_isnoneornil(L, options)) return (OtherStream){0};
  if (!lua_istable(L, options)) raise_expected(L, options, "the options", "a table");
  check_option_names(L, options, (const char *const[]){"stream", NULL});
  if (lua_getfield(L, options, "stream") == LUA_TNIL) return (OtherStream){0};
  if (!to_light_userdata(L, lua_gettop(L))) raise_expected(L, -1, "stream", "a light userdata");
  return (OtherStream){true, lua_touserdata(L, -1)};
}

static int to_dlpack(lua_State *L) {
  const Array *array = array_check(L, 1);
  OtherStream stream = check_stream(L, 2);
  DlpackTensor *tensor;
  ATTEMPT(L, tensor = dlpack_export(array, stream, &error));
  lua_pushlightuserdata(L, tensor);
  return 1;
}

static int import_claimed(lua_State *L) {
  OtherStream stream = check_stream(L, 2);
  Array *array = array_push_blank(L);
  ATTEMPT(L, dlpack_import(array, state_runtime(L), lua_touserdata(L, 1), stream, &error));
  return 1;
}

/* The tensor must be deleted on any error, and even creating a Lua owner for it can raise. So the
 * import runs in a protected call. */
static int from_dlpack(lua_State *L) {
  if (!to_light_userdata(L, 1))
    raise_expected(L, 1, "the tensor",
                   "a light userdata that points to a DLManagedTensorVersioned");
  DlpackTensor *tensor = lua_touserdata(L, 1);
  ATTEMPT(L, dlpack_claim(tensor, &error));
  lua_settop(L, 2);
  lua_pushcfunction(L, import_claimed);
  lua_insert(L, 1);
  int status = lua_pcall(L, 2, 1, 0);
  if (status == LUA_OK) return 1;
  dlpack_discard(tensor);
  if (status != LUA_ERRRUN || lua_type(L, -1) != LUA_TSTRING) return lua_error(L);
  return luaL_error(L, "%s", lua_tostring(L, -1));
}

void dlpack_open(lua_State *L, Tables tables) {
  add_functions(L, tables.module, (const luaL_Reg[]){{"fromdlpack", from_dlpack}, {NULL, NULL}});
  add_functions(L, tables.methods, (const luaL_Reg[]){{"todlpack", to_dlpack}, {NULL, NULL}});
}
