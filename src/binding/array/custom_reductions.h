/* reduce and scan, which give the left fold of the caller's function. */
#ifndef GPUFUNC_BINDING_ARRAY_CUSTOM_REDUCTIONS_H
#define GPUFUNC_BINDING_ARRAY_CUSTOM_REDUCTIONS_H

#include "binding/array/arrays.h"

/* The function is argument 2, and init is argument 3. `reduced` is the result's shape, or NULL for
 * a scan. A result that is to become a Lua value is not rounded to the array's dtype. */
Array *array_push_custom_reduction(lua_State *L, const Array *array, unsigned axes,
                                   const Shape *reduced, bool gives_value);

#endif
