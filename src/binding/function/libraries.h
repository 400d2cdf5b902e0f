/* The Lua code that translated functions lean on, and the names of the C functions they may call.
 */
#ifndef GPUFUNC_BINDING_FUNCTION_LIBRARIES_H
#define GPUFUNC_BINDING_FUNCTION_LIBRARIES_H

#include "binding/lua_api.h"
#include "compiler/inspector.h"

/* Names every C function that is in the table now, as "gpufunc.<its key>". */
void library_name_functions(lua_State *L, int table);

void library_push(lua_State *L, Library library);
void library_push_function(lua_State *L, const char *name); /* such as "string.rep"; or nil */

/* Goes by the function's identity, wherever it was found. A name that the compiler could take for a
 * builtin's is given only to that builtin. */
void library_push_name(lua_State *L, int function);

#endif
