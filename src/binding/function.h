/* Runtime functions: Lua functions that are translated, and broadcast over arrays. */
#ifndef GPUFUNC_BINDING_FUNCTION_H
#define GPUFUNC_BINDING_FUNCTION_H

#include "binding/lua_api.h"
#include "runtime/call.h"

/* Translates the function or string at `index` as one from two elements of `dtype` to a third, for
 * reduce and scan; the output is f64 where a function of i64 may give a float. The call has no
 * inputs. It pushes one value, which keeps the call valid. */
Call function_push_combiner(lua_State *L, int index, DType dtype);

#endif
