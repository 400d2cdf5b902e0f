/* Runs embedded scripts, with a private copy of the standard library as their globals. */
#include "binding/script.h"

#include "base/error.h"
#include "binding/names.h"

#include <string.h>

static const char MODULE_KEY = 0, LIBRARY_KEY = 0;

void script_open(lua_State *L, int module) {
  lua_pushvalue(L, module);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &MODULE_KEY);
}

/* Opens the standard libraries in a temporary state, because luaopen_base writes to the globals,
 * and the host may have removed or patched its own tables. */
static int open_pristine(lua_State *L) {
  static const luaL_Reg libraries[] = {{"coroutine", luaopen_coroutine},
                                       {"math", luaopen_math},
                                       {"string", luaopen_string},
                                       {"table", luaopen_table},
                                       {"utf8", luaopen_utf8}};
  luaL_requiref(L, LUA_GNAME, luaopen_base, 0);
  for (size_t i = 0; i < COUNT_OF(libraries); i++) {
    libraries[i].func(L);
    lua_setfield(L, 1, libraries[i].name);
  }
  luaopen_package(L); /* so that the compiler can recognise `require`; this copy is never called */
  lua_settop(L, 1);
  return 1;
}

/* Copies the table on top of `from`. C functions without upvalues are the same in every state. */
static void copy_library(lua_State *from, lua_State *to) {
  lua_newtable(to);
  for (lua_pushnil(from); lua_next(from, -2); lua_pop(from, 1)) {
    const char *name = lua_tostring(from, -2);
    if (lua_istable(from, -1) && strcmp(name, LUA_GNAME) != 0) {
      copy_library(from, to);
    } else if (lua_isinteger(from, -1)) {
      lua_pushinteger(to, lua_tointeger(from, -1));
    } else if (lua_type(from, -1) == LUA_TNUMBER) {
      lua_pushnumber(to, lua_tonumber(from, -1));
    } else if (lua_iscfunction(from, -1) && strncmp(name, "random", strlen("random")) != 0) {
      lua_pushcfunction(to, lua_tocfunction(from, -1));
    } else {
      continue;
    }
    lua_setfield(to, -2, name);
  }
}

static int copy_pristine(lua_State *L) {
  copy_library(lua_touserdata(L, 1), L);
  luaopen_math(L); /* its generator lives in an upvalue, so it has to be made in this state */
  lua_setfield(L, -2, "math");
  return 1;
}

void script_push_library(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &LIBRARY_KEY) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_State *pristine = luaL_newstate();
  int status = LUA_ERRMEM;
  if (pristine) {
    lua_pushcfunction(pristine, open_pristine);
    lua_pushcfunction(L, copy_pristine);
    lua_pushlightuserdata(L, pristine);
    if (lua_pcall(pristine, 0, 1, 0) == LUA_OK) status = lua_pcall(L, 1, 1, 0);
    lua_close(pristine);
  }
  if (status != LUA_OK) luaL_error(L, "gpufunc: out of host memory");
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
