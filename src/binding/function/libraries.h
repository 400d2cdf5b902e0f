/* Gives the compiler the embedded Lua libraries, and the names of the C functions that it meets. */
#ifndef GPUFUNC_BINDING_FUNCTION_LIBRARIES_H
#define GPUFUNC_BINDING_FUNCTION_LIBRARIES_H

#include "binding/lua_api.h"
#include "compiler/inspector.h"

/* The registry's key of a function that returns the table of internal/gradients/grad.lua. */
#define GRAD_LOADER "gpufunc.load_grad"

void library_push(lua_State *L, Library library);
void library_push_function(lua_State *L, const char *name); /* such as "string.rep"; or nil */

/* Pushes the name of a C function, found by its identity. Only a real builtin gets a builtin's
 * name. */
void library_push_name(lua_State *L, int function);

/* Replaces the cdata on top by the table that a function sees in its place, if it has one. */
void library_show_stand_in(lua_State *L);

#endif
