/* The parts of the module that are written in Lua, and embedded in the library. */
#ifndef GPUFUNC_BINDING_SCRIPT_H
#define GPUFUNC_BINDING_SCRIPT_H

#include "binding/lua_api.h"

/* Remembers the module and the standard library, for the scripts and the compiler. */
void script_open(lua_State *L, int module);

/* Pushes what `text` (from EMBED_TEXT) returns, running it only the first time. It is called with
 * the module, and sees a private copy of the standard library that lacks io, os and debug. */
void script_push(lua_State *L, const char *name, const char *text);

/* Pushes that copy's table of globals. */
void script_push_library(lua_State *L);

#endif
