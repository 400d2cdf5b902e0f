/* Constructors of arrays that several files of the binding share. */
#ifndef GPUFUNC_BINDING_ARRAY_ARRAYS_H
#define GPUFUNC_BINDING_ARRAY_ARRAYS_H

#include "binding/arguments.h"
#include "binding/groups.h"
#include "ops/map/operators.h"

/* These push a new array, and return it. */
Array *array_push_nested(lua_State *L, int index, ArrayOptions options); /* as gpu.array */
Array *array_push_assigned(lua_State *L, int index,
                           const Array *target);                    /* nested lists, for `assign` */
Array *array_push_indices(lua_State *L, int index, Device *device); /* whole numbers give i64 */
Array *array_push_full(lua_State *L, const Shape *shape, const Argument *value,
                       ArrayOptions options);
Array *array_push_cast(lua_State *L, const Array *array, DType dtype); /* deferred */
Array *array_push_moved(lua_State *L, const Array *array, Device *device);
Array *array_push_reshaped(lua_State *L, const Array *array, const Shape *shape);
Array *array_push_flat(lua_State *L, const Array *array);

/* Gives the array at `index`, or converts a Lua value to one on the device of argument 1. */
const Array *array_check_operand(lua_State *L, int index, const char *what);

/* Does the same for integers. On LuaJIT floats will do, and their cast fails on a fraction. */
const Array *array_check_indices(lua_State *L, int index, const char *what);
/* Casts to i64. Reading the result raises if there was a fraction. */
const Array *array_push_whole(lua_State *L, const Array *floats);

#endif
