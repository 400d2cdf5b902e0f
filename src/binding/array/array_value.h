/* Arrays as Lua values. */
#ifndef GPUFUNC_BINDING_ARRAY_ARRAY_VALUE_H
#define GPUFUNC_BINDING_ARRAY_ARRAY_VALUE_H

#include "array/array.h"
#include "binding/lua_api.h"
#include "runtime/graph/storage.h"

/* Pushes the arrays' metatable, new, with the means of release in it and in `methods`. */
void array_value_open(lua_State *L, int methods);

bool array_is(lua_State *L, int index); /* freed or not; never raises */
bool array_is_freed(lua_State *L, int index);
Array *array_test(lua_State *L, int index); /* NULL if it is no array; raises if it was freed */
Array *array_check(lua_State *L, int index);
Array *array_check_again(lua_State *L, int index); /* for a value known to be an array */
Array *array_test_picked(lua_State *L, int index); /* NULL unless it is an array that is_picked */

/* Gives the runtime of a live array, which is faster than state_runtime. */
static inline Runtime *array_runtime(const Array *array) {
  return array_buffer(array)->context->runtime;
}

/* Pushes an array without storage, which owns whatever the runtime then puts in it. This may run
 * the collector, and so any finalizer. */
Array *array_push_blank(lua_State *L);
void array_push_blanks(lua_State *L, Runtime *runtime, Array **blanks, int count);

/* Pushes another view of the same storage, for the caller to alter. */
Array *array_push_view(lua_State *L, const Array *array);

/* These push a row-major array: with no particular contents, from host memory, or 1-d from it. */
Array *array_push_empty(lua_State *L, Device *device, DType dtype, const Shape *shape);
Array *array_push_bytes(lua_State *L, Device *device, DType dtype, const void *bytes,
                        const Shape *shape);
Array *array_push_upload(lua_State *L, Device *device, DType dtype, const void *bytes,
                         int64_t count);

#endif
