/* Loads the embedded libraries, and finds the names of C functions. */
#include "binding/function/libraries.h"

#include "base/embed.h"
#include "binding/array/array_value.h"
#include "binding/array/scripted.h"
#include "binding/function/function_value.h"
#include "binding/names.h"
#include "binding/script.h"

#include <string.h>

EMBED_TEXT(prelude_script, "lua/gpufunc/internal/prelude.lua");
EMBED_TEXT(complex_script, "lua/gpufunc/internal/complex.lua");
EMBED_TEXT(luajit_script, "lua/gpufunc/internal/luajit.lua");

/* Names the functions of the library on top. The globals come last, so that where table.unpack is
 * another name of unpack, it is called "unpack". */
static void name_library(lua_State *L, int names) {
  static const char *const TABLES[] = {"bit",    "coroutine", "ffi", "math",
                                       "string", "table",     "utf8"};
  int library = lua_gettop(L);
  for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
    if (lua_getfield(L, library, TABLES[i]) == LUA_TTABLE)
      names_add_to(L, names, library + 1, lua_pushfstring(L, "%s.", TABLES[i]), true);
    lua_settop(L, library);
  }
  names_add_to(L, names, library, "", true);
}

static void name_standard_functions(lua_State *L, int names) {
  int top = lua_gettop(L);
  script_push_library(L);
  name_library(L, names);
  host_push_standard_library(L);
  if (!lua_rawequal(L, -1, -2)) name_library(L, names);
  lua_getfield(L, -1, "ipairs");
  lua_newtable(L);
  lua_call(L, 1, 1);
  host_push_code(L, -1);
  lua_pushliteral(L, "ipairs iterator");
  lua_rawset(L, names);
  lua_pushboolean(L, true);
  lua_setfield(L, names, "complete");
  lua_settop(L, top);
}

static void push_loaded_name(lua_State *L, int function) {
  int top = lua_gettop(L);
  lua_pushliteral(L, "a C function");
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  for (lua_pushnil(L); lua_next(L, top + 2); lua_pop(L, 1)) {
    if (!lua_istable(L, -1) || lua_type(L, -2) != LUA_TSTRING) continue;
    for (lua_pushnil(L); lua_next(L, top + 4); lua_pop(L, 1)) {
      if (!lua_rawequal(L, -1, function) || lua_type(L, -2) != LUA_TSTRING) continue;
      bool is_global = !strcmp(lua_tostring(L, top + 3), LUA_GNAME);
      lua_pushfstring(L, "the C function '%s%s%s'", is_global ? "" : lua_tostring(L, top + 3),
                      is_global ? "" : ".", lua_tostring(L, -2));
      lua_replace(L, top + 1);
    }
  }
  lua_settop(L, top + 1);
}

void library_push_name(lua_State *L, int function) {
  names_push(L);
  int names = lua_gettop(L);
  if (lua_getfield(L, names, "complete") == LUA_TNIL) name_standard_functions(L, names);
  lua_pushvalue(L, function);
  if (lua_rawget(L, names) == LUA_TNIL) {
    host_push_code(L, function);
    if (lua_rawget(L, names) == LUA_TNIL) push_loaded_name(L, function);
  }
  lua_replace(L, names);
  lua_settop(L, names);
}

void library_push_function(lua_State *L, const char *name) {
  const char *dot = strchr(name, '.');
  script_push_library(L);
  if (dot) {
    lua_pushlstring(L, name, (size_t)(dot - name));
    lua_rawget(L, -2);
    lua_remove(L, -2);
  }
  lua_getfield(L, -1, dot ? dot + 1 : name);
  lua_remove(L, -2);
}

void library_show_stand_in(lua_State *L) {
  library_push(L, LIBRARY_LUAJIT);
  lua_getfield(L, -1, "stand_in");
  lua_replace(L, -2);
  lua_insert(L, -2);
  lua_call(L, 1, 1);
}

void library_push(lua_State *L, Library library) {
  if (library == LIBRARY_PRELUDE) {
    script_push(L, "prelude", prelude_script);
  } else if (library == LIBRARY_COMPLEX) {
    script_push(L, "complex", complex_script);
  } else if (library == LIBRARY_LUAJIT) {
    script_push(L, "luajit", luajit_script);
  } else if (library == LIBRARY_GRAD) {
    lua_getfield(L, LUA_REGISTRYINDEX, GRAD_LOADER);
    lua_call(L, 0, 1);
  } else if (library == LIBRARY_LOADED) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  } else if (library == LIBRARY_ARRAY_METATABLE) {
    array_push_metatable(L);
  } else if (library == LIBRARY_FUNCTION_METATABLE || library == LIBRARY_KERNEL_METATABLE) {
    luaL_getmetatable(L, library == LIBRARY_KERNEL_METATABLE ? KERNEL_TYPE : FUNCTION_TYPE);
  } else if (library != LIBRARY_STRING_METATABLE) {
    static const ArrayScript SCRIPTS[] = {[LIBRARY_EINSUM] = SCRIPT_EINSUM,
                                          [LIBRARY_INDEXING] = SCRIPT_INDEXING,
                                          [LIBRARY_UTILITIES] = SCRIPT_UTILITIES,
                                          [LIBRARY_STAND_INS] = SCRIPT_STAND_INS};
    scripted_push_all(L, SCRIPTS[library]);
  } else {
    lua_pushliteral(L, "");
    if (!lua_getmetatable(L, -1)) lua_pushnil(L);
    lua_remove(L, -2);
  }
}
