/* Registers functions and userdata types. */
#include "binding/tables.h"

#include "binding/names.h"

void add_functions(lua_State *L, int table, const luaL_Reg *functions) {
  lua_pushvalue(L, table);
  luaL_setfuncs(L, functions, 0);
  lua_pop(L, 1);
}

void add_named(lua_State *L, int table, lua_CFunction function, const char *const *names) {
  for (; *names; names++) {
    lua_pushstring(L, *names);
    lua_pushcclosure(L, function, 1);
    lua_setfield(L, table, *names);
  }
}

void type_open(lua_State *L, const char *type, const luaL_Reg *methods, lua_CFunction to_string,
               lua_CFunction call) {
  luaL_newmetatable(L, type);
  lua_newtable(L);
  luaL_setfuncs(L, methods, 0);
  int table = lua_gettop(L);
  names_add(L, table, lua_pushfstring(L, "%s.", type));
  lua_pop(L, 1);
  lua_setfield(L, -2, "__index");
  if (call) {
    lua_pushcfunction(L, call);
    lua_setfield(L, -2, "__call");
  }
  lua_pushcfunction(L, to_string);
  lua_setfield(L, -2, "__tostring");
  lua_pop(L, 1);
}

void weak_table_push(lua_State *L, const char *mode) {
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  lua_pushstring(L, mode);
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
}

void set_string(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}

void set_integer(lua_State *L, const char *key, int64_t value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, key);
}
