/* Formats error messages, and finds the user's line for them. */
#include "binding/errors.h"

#include "binding/gradients/tracked.h"

#include <stdlib.h>
#include <string.h>

bool is_embedded_chunk(const char *name) {
  static const char PREFIX[] = "gpufunc.";
  return !strncmp(name, PREFIX, strlen(PREFIX));
}

bool is_embedded_source(const char *source) {
  return *source == '=' && is_embedded_chunk(source + 1);
}

int caller_level(lua_State *L) {
  lua_Debug frame;
  int level = 1;
  bool is_inside = false; /* a script; gpu.compile's wrapper only stands for the user's function */
  while (lua_getstack(L, level, &frame) && lua_getinfo(L, "S", &frame) &&
         (is_embedded_source(frame.source) || (is_inside && *frame.what == 'C'))) {
    is_inside |= strcmp(frame.source, COMPILE_SOURCE) != 0;
    level++;
  }
  return level;
}

void raise_error(lua_State *L, const char *format, ...) {
  Error error;
  va_list arguments;
  va_start(arguments, format);
  error_set_list(&error, format, arguments);
  va_end(arguments);
  luaL_where(L, caller_level(L));
  lua_pushfstring(L, "gpufunc: %s", error.message);
  lua_concat(L, 2);
  lua_error(L);
  abort(); /* lua_error never returns, but is not declared _Noreturn */
}

const char *describe_value(lua_State *L, int index) {
  int type = lua_type(L, index);
  switch (type) {
  case LUA_TNONE: return "nothing";
  case LUA_TNIL:
  case LUA_TBOOLEAN:
  case LUA_TCDATA:
  case LUA_TNUMBER: return luaL_tolstring(L, index, NULL);
  case LUA_TSTRING: return lua_pushfstring(L, "the string \"%s\"", lua_tostring(L, index));
  default:
    if (tracked_test(L, index)) return "a " TRACKED_TYPE ", which would be lost: see gpu.detach";
    if (type == LUA_TUSERDATA && luaL_getmetafield(L, index, "__name") == LUA_TSTRING &&
        !strcmp(lua_tostring(L, -1), ARRAY_TYPE))
      return "an array";
    return lua_pushfstring(L, "a %s", lua_typename(L, type));
  }
}

void raise_expected(lua_State *L, int index, const char *what, const char *expected) {
  raise_error(L, "%s must be %s, got %.100s", what, expected, describe_value(L, index));
}
