/* Complex scalars, which are Lua tables {re=, im=} with one metatable, and complex arithmetic,
 * which is written once, in Lua, for scalars, arrays and mapped functions alike. */
#ifndef GPUFUNC_BINDING_ARRAY_COMPLEX_H
#define GPUFUNC_BINDING_ARRAY_COMPLEX_H

#include "base/dtype.h"
#include "binding/lua_api.h"

typedef enum {
  NOT_COMPLEX,
  COMPLEX_PLAIN,
  COMPLEX_TRACKED /* a part has a derivative */
} ComplexKind;

ComplexKind complex_test(lua_State *L, int index, double parts[2]);
void complex_push(lua_State *L, double re, double im);

/* Replaces the top `count` values by the result of the operation `name` on them. If any is an
 * array, the result is a deferred array, computed at the precision of `promoted` (c64 or c128).
 * `name` is an elementwise function, "complex", "eq", "ne", or a metamethod without its
 * underscores, such as "add". It raises if complex numbers lack the operation. */
void complex_operate(lua_State *L, const char *name, int count, DType promoted);

#endif
