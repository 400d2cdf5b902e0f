/* The operations that only the embedded scripts call. The scripts have checked the arguments, and
 * pass no empty array. */
#ifndef GPUFUNC_BINDING_ARRAY_PRIMITIVES_H
#define GPUFUNC_BINDING_ARRAY_PRIMITIVES_H

#include "binding/lua_api.h"

/* Returns a table of them to Lua. */
int primitives_table(lua_State *L);

#endif
