/* Runs embedded scripts, with a private copy of the standard library as their globals. */
#include "binding/script.h"

#include "binding/names.h"

#include <string.h>

static const char MODULE_KEY = 0, LIBRARY_KEY = 0;

void script_open(lua_State *L, int module) {
  lua_pushvalue(L, module);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &MODULE_KEY);
}

void script_push_library(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &LIBRARY_KEY) == LUA_TTABLE) return;
  lua_pop(L, 1);
  host_push_new_library(L);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &LIBRARY_KEY);
}

void script_push_with(lua_State *L, const char *name, const char *text, const luaL_Reg *helpers) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, text) != LUA_TNIL) return;
  const char *chunk_name = lua_pushfstring(L, "=gpufunc.%s", name);
  if (luaL_loadbufferx(L, text, strlen(text), chunk_name, "t") != LUA_OK) lua_error(L);
  script_push_library(L);
  lua_setupvalue(L, -2, 1);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &MODULE_KEY);
  lua_newtable(L);
  if (helpers) luaL_setfuncs(L, helpers, 0);
  names_add(L, lua_gettop(L), "helper.");
  lua_call(L, 2, 1);
  lua_replace(L, -3);
  lua_pop(L, 1);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, text);
}
