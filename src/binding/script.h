/* Loads the parts of the module that are written in Lua and embedded in the library. */
#ifndef GPUFUNC_BINDING_SCRIPT_H
#define GPUFUNC_BINDING_SCRIPT_H

#include "binding/lua_api.h"

/* Saves the module table, which each script receives as its argument. */
void script_open(lua_State *L, int module);

/* Pushes the result of the script `text` (from EMBED_TEXT), which runs only the first time. Its
 * globals are a private copy of the standard library, without io, os and debug. Its second
 * argument is a table of the `helpers`. */
void script_push_with(lua_State *L, const char *name, const char *text, const luaL_Reg *helpers);

static inline void script_push(lua_State *L, const char *name, const char *text) {
  script_push_with(L, name, text, NULL);
}

/* Pushes the globals of that private copy. */
void script_push_library(lua_State *L);

/* Each host's library.c has these. The first makes the private copy. The second pushes the host's
 * own functions, which on LuaJIT differ from those that the scripts see. */
void host_push_new_library(lua_State *L);
void host_push_standard_library(lua_State *L);

#endif
