#include "binding/general/column.h"

static const char MARK = 0;

bool strings_is(lua_State *L, int index) {
  const char **mark = lua_touserdata(L, index);
  return mark && lua_rawlen(L, index) == sizeof *mark && *mark == &MARK;
}

int strings_new(lua_State *L) {
  *(const char **)lua_newuserdatauv(L, sizeof(const char *), 1) = &MARK;
  lua_insert(L, 1);
  lua_setmetatable(L, 1);
  lua_setiuservalue(L, 1, 1);
  return 1;
}

int strings_parts(lua_State *L) {
  if (strings_is(L, 1))
    lua_getiuservalue(L, 1, 1);
  else
    lua_pushnil(L);
  return 1;
}
