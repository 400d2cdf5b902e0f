/* Makes the scripts' private copy of the standard library, on Lua 5.4 and 5.5. */
#include "base/error.h"
#include "binding/script.h"

#include <string.h>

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

void host_push_new_library(lua_State *L) {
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
}

void host_push_standard_library(lua_State *L) {
  script_push_library(L);
}
