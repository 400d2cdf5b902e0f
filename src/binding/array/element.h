/* Converts between Lua values and the elements of arrays. */
#ifndef GPUFUNC_BINDING_ARRAY_ELEMENT_H
#define GPUFUNC_BINDING_ARRAY_ELEMENT_H

#include "binding/lua_api.h"
#include "ops/map/operators.h"

enum { MAX_ELEMENT_SIZE = 16 };

/* Reads a number, a boolean, a complex scalar or a 64-bit cdata. On LuaJIT every number is an f64:
 * see argument_beside. */
bool scalar_test(lua_State *L, int index, Argument *scalar);

/* Reads only a scalar that has a derivative. The caller must then call push_tracked_params, with
 * the stack index of the operation's first argument. */
bool scalar_test_tracked(lua_State *L, int index, Argument *scalar);
void push_tracked_params(lua_State *L, OperatorCall *operation, const Argument *arguments,
                         int first);

void scalar_push(lua_State *L, const Argument *scalar); /* of any dtype */

/* Reads a scalar, and raises unless an array of `dtype` can store it. `dtype` may be DTYPE_NONE. */
Argument scalar_check(lua_State *L, int index, DType dtype);

/* Raises for a Lua integer that the dtype cannot hold. */
void check_integer_fits(lua_State *L, int64_t integer, DType dtype);

/* Like scalar_check, for a dtype that the user chose: an integer must also be in its range. */
Argument scalar_check_cast(lua_State *L, int index, DType dtype);

/* Like scalar_check_cast, for a write to an existing array: an i64 also refuses a fraction. */
Argument scalar_check_write(lua_State *L, int index, DType dtype);

/* Stores the scalar, cast by the same rules as in a kernel. */
void element_store(void *element, DType dtype, const Argument *scalar);
void element_push(lua_State *L, DType dtype, const void *element);

/* Pushes the only element of an array. */
void element_push_item(lua_State *L, const Array *array);

#endif
