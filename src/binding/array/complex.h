/* Complex scalars, which are Lua tables {re=, im=} with one metatable, and complex arithmetic,
 * which is written once, in Lua, for scalars, arrays and mapped functions alike. */
#ifndef GPUFUNC_BINDING_ARRAY_COMPLEX_H
#define GPUFUNC_BINDING_ARRAY_COMPLEX_H

#include "base/dtype.h"
#include "binding/lua_api.h"

bool complex_test(lua_State *L, int index, double parts[2]);
void complex_push(lua_State *L, double re, double im);

/* Replaces the top `count` values by operation `name` of them: a plain value if none is an array,
 * else a deferred array, computed at the width of `promoted` (c64 or c128). The names are the
 * elementwise functions', "complex", the comparisons "eq" and "ne", and the operators' events
 * without their underscores ("add", "unm"). One that complex numbers lack is an error. */
void complex_operate(lua_State *L, const char *name, int count, DType promoted);

#endif
