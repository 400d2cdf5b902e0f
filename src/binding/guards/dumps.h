/* Returns a closure's bytecode dump as a Lua string, from a cache where possible. */
#ifndef GPUFUNC_BINDING_GUARDS_DUMPS_H
#define GPUFUNC_BINDING_GUARDS_DUMPS_H

#include "binding/lua_api.h"

void dumps_push_new(lua_State *L); /* pushes an empty cache */

/* Both indices are absolute. */
void dumps_push_code(lua_State *L, int dumps, int closure);

#endif
