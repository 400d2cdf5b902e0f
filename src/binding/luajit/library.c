/* Makes the scripts' private copy of the standard library, on LuaJIT. Its builtins cannot be copied
 * from another state, so they are opened in this one, with what their openers write to set aside.
 */
#include "base/embed.h"
#include "base/error.h"
#include "binding/script.h"
#include "binding/tables.h"

#include <limits.h>
#include <string.h>

EMBED_TEXT(lua54_script, "lua/gpufunc/internal/lua54.lua");

static const char STANDARD_KEY = 0;

static int open_libraries(lua_State *L) {
  static const lua_CFunction OPENERS[] = {luaopen_base,   luaopen_package, luaopen_math,
                                          luaopen_string, luaopen_table,   luaopen_bit};
  static const char *const PRELOADED[] = {"table.new", "table.clear"};
  for (size_t i = 0; i < COUNT_OF(OPENERS); i++) {
    lua_pushcfunction(L, OPENERS[i]);
    lua_call(L, 0, 0);
  }
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  for (size_t i = 0; i < COUNT_OF(PRELOADED); i++) {
    lua_getfield(L, 1, PRELOADED[i]);
    lua_call(L, 0, 0); /* it adds itself to `table` */
  }
  lua_pushnil(L);
  lua_setglobal(L, "package"); /* `require` stays, so that the compiler can recognise it */
  lua_pushnil(L);
  lua_setglobal(L, LUA_GNAME);
  return 0;
}

/* Exchanges the globals and the registry's tables of modules with the three values at `saved`. */
static void exchange_tables(lua_State *L, int saved) {
  static const char *const KEYS[] = {LUA_LOADED_TABLE, LUA_PRELOAD_TABLE};
  for (int i = 0; i < (int)COUNT_OF(KEYS); i++) {
    lua_getfield(L, LUA_REGISTRYINDEX, KEYS[i]);
    lua_pushvalue(L, saved + 1 + i);
    lua_setfield(L, LUA_REGISTRYINDEX, KEYS[i]);
    lua_replace(L, saved + 1 + i);
  }
  lua_pushglobaltable(L);
  lua_pushvalue(L, saved);
  lua_replace(L, LUA_GLOBALSINDEX);
  lua_replace(L, saved);
}

/* Pushes a copy of the table on top, and of the tables in it down to `depth`. */
static void push_copy(lua_State *L, int depth) {
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, -3);) {
    if (depth > 0 && lua_istable(L, -1)) push_copy(L, depth - 1), lua_replace(L, -2);
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
    lua_rawset(L, -4);
  }
}

/* Opening `ffi` again would invalidate every cdata. A 64-bit literal opens it only if need be. */
static void add_ffi(lua_State *L, int library) {
  int status = luaL_loadstring(L, "return 0LL");
  if (status == LUA_ERRMEM) lua_error(L);
  if (lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) != LUA_TTABLE ||
      lua_getfield(L, -1, LUA_FFILIBNAME) != LUA_TTABLE)
    luaL_error(L, "gpufunc: LuaJIT's ffi library is needed: require gpufunc before removing it");
  push_copy(L, 0);
  lua_setfield(L, library, LUA_FFILIBNAME);
  lua_settop(L, library);
}

void host_push_standard_library(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &STANDARD_KEY) == LUA_TTABLE) return;
  int library = lua_gettop(L), saved = library + 1, string = saved + 3;
  lua_newtable(L);
  lua_copy(L, saved, library);
  lua_newtable(L);
  lua_newtable(L);
  lua_pushliteral(L, "");
  if (!lua_getmetatable(L, string)) lua_pushnil(L);
  lua_pushcfunction(L, open_libraries);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE); /* so that no exchange allocates */
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pop(L, 2);
  /* No finalizer or hook may see the exchanged tables. */
  bool collects = lua_gc(L, LUA_GCISRUNNING);
  lua_Hook hook = lua_gethook(L);
  int mask = lua_gethookmask(L), count = lua_gethookcount(L);
  lua_gc(L, LUA_GCSTOP);
  if (hook) lua_sethook(L, NULL, 0, 0);
  exchange_tables(L, saved);
  int status = lua_pcall(L, 0, 0, 0);
  exchange_tables(L, saved);
  lua_pushvalue(L, string + 1);
  lua_setmetatable(L, string);
  if (hook) lua_sethook(L, hook, mask, count);
  if (collects) lua_gc(L, LUA_GCRESTART);
  if (status != LUA_OK) lua_error(L);
  lua_settop(L, library);
  add_ffi(L, library);
  lua_pushvalue(L, library);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &STANDARD_KEY);
}

/* ---- Functions of Lua 5.4 that the compiler knows by name, and so must be in C ---- */

static int math_type(lua_State *L) {
  luaL_checkany(L, 1);
  lua_pushstring(L, lua_isinteger(L, 1)             ? "integer"
                    : lua_type(L, 1) == LUA_TNUMBER ? "float"
                                                    : NULL);
  return 1;
}

static int math_tointeger(lua_State *L) {
  int is_integer;
  lua_Integer integer = lua_tointegerx(L, 1, &is_integer);
  luaL_checkany(L, 1);
  if (is_integer)
    lua_pushinteger(L, integer);
  else
    lua_pushnil(L);
  return 1;
}

static lua_Integer check_whole(lua_State *L, int index) {
  int is_integer;
  lua_Integer integer = lua_tointegerx(L, index, &is_integer);
  if (!is_integer) luaL_checknumber(L, index);
  luaL_argcheck(L, is_integer, index, "number has no integer representation");
  return integer;
}

static int math_ult(lua_State *L) {
  lua_pushboolean(L, (uint64_t)check_whole(L, 1) < (uint64_t)check_whole(L, 2));
  return 1;
}

static int table_pack(lua_State *L) {
  int count = lua_gettop(L);
  lua_createtable(L, count, 1);
  lua_insert(L, 1);
  for (int i = count; i >= 1; i--) lua_rawseti(L, 1, i);
  set_integer(L, "n", count);
  return 1;
}

static int table_unpack(lua_State *L) {
  lua_Integer first = lua_isnoneornil(L, 2) ? 1 : check_whole(L, 2);
  if (lua_isnoneornil(L, 3) && !lua_isuserdata(L, 1)) luaL_checktype(L, 1, LUA_TTABLE);
  lua_Integer last = lua_isnoneornil(L, 3) ? luaL_len(L, 1) : check_whole(L, 3);
  if (first > last) return 0;
  uint64_t span = (uint64_t)last - (uint64_t)first;
  if (span >= INT_MAX || !lua_checkstack(L, (int)span + 1))
    luaL_error(L, "too many results to unpack");
  for (int i = 0; i <= (int)span; i++) lua_geti(L, 1, first + i);
  return (int)span + 1;
}

void host_push_new_library(lua_State *L) {
  static const luaL_Reg MATH[] = {
      {"type", math_type}, {"tointeger", math_tointeger}, {"ult", math_ult}, {NULL, NULL}};
  static const luaL_Reg TABLE[] = {{"pack", table_pack}, {"unpack", table_unpack}, {NULL, NULL}};
  host_push_standard_library(L);
  push_copy(L, 1);
  lua_replace(L, -2);
  int library = lua_gettop(L);
  lua_getfield(L, library, "math");
  luaL_setfuncs(L, MATH, 0);
  lua_getfield(L, library, "table");
  luaL_setfuncs(L, TABLE, 0);
  if (luaL_loadbufferx(L, lua54_script, strlen(lua54_script), "=gpufunc.lua54", "t") != LUA_OK)
    lua_error(L);
  lua_pushvalue(L, library);
  lua_setfenv(L, -2);
  lua_pushvalue(L, library);
  lua_call(L, 1, 0);
  lua_settop(L, library);
}
