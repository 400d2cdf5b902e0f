#include "binding/names.h"

static const char NAMES_KEY = 0;

void names_push(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &NAMES_KEY) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &NAMES_KEY);
}

void names_add_to(lua_State *L, int names, int table, const char *prefix, bool by_code) {
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (!is_native_function(L, -1) || lua_type(L, -2) != LUA_TSTRING) continue;
    if (by_code)
      host_push_code(L, -1);
    else
      lua_pushvalue(L, -1);
    lua_pushfstring(L, "%s%s", prefix, lua_tostring(L, -3));
    lua_rawset(L, names);
  }
}

void names_add(lua_State *L, int table, const char *prefix) {
  names_push(L);
  names_add_to(L, lua_gettop(L), table, prefix, false);
  lua_pop(L, 1);
}
