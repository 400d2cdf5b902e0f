/* Reductions and scans, for the rest of the binding. Each pushes a new array, and returns it. */
#ifndef GPUFUNC_BINDING_ARRAY_REDUCTIONS_H
#define GPUFUNC_BINDING_ARRAY_REDUCTIONS_H

#include "binding/array/arrays.h"

/* `axes` has a bit for each axis to sum over, and `shape` the size of those that are left. */
Array *array_push_sum(lua_State *L, const Array *array, unsigned axes, const Shape *shape);
Array *array_push_cumsum(lua_State *L, const Array *array, int axis);

#endif
