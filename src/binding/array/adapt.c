/* Calls __adapt with {kernel = true}. */
#include "binding/array/adapt.h"

#include <stdbool.h>

void adapt_push_operand(lua_State *L, int index) {
  index = lua_absindex(L, index);
  bool adapts = luaL_getmetafield(L, index, "__adapt") != LUA_TNIL;
  lua_pushvalue(L, index);
  if (!adapts) return;
  lua_createtable(L, 0, 1);
  lua_pushboolean(L, true);
  lua_setfield(L, -2, "kernel");
  lua_call(L, 2, 1);
}

bool adapt_operand(lua_State *L, int index) {
  if (luaL_getmetafield(L, index, "__adapt") == LUA_TNIL) return false;
  adapt_push_operand(L, index);
  lua_replace(L, index);
  lua_pop(L, 1);
  return true;
}
