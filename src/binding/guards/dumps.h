/* The dump of a closure's code, as a Lua string, found with as little work as possible. */
#ifndef GPUFUNC_BINDING_GUARDS_DUMPS_H
#define GPUFUNC_BINDING_GUARDS_DUMPS_H

#include "binding/lua_api.h"

void dumps_push_new(lua_State *L); /* pushes what remembers them */

/* Both indices are absolute. */
void dumps_push_code(lua_State *L, int dumps, int closure);

#endif
