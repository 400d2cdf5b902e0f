/* The userdata that holds an Array, and the functions that check and create one. */
#ifndef GPUFUNC_BINDING_ARRAY_ARRAY_VALUE_H
#define GPUFUNC_BINDING_ARRAY_ARRAY_VALUE_H

#include "array/array.h"
#include "binding/lua_api.h"
#include "runtime/graph/storage.h"

/* In the registry, the function that waits for the ghosts of parts whose is_awaited is set. */
#define AWAIT_GHOSTS_KEY "gpufunc.await_ghosts"

/* Pushes a new metatable for arrays, with __gc and __close, and adds `free` to `methods`. */
void array_value_open(lua_State *L, int methods);

void array_push_metatable(lua_State *L);

bool array_is(lua_State *L, int index); /* freed or not; never raises */
bool array_is_freed(lua_State *L, int index);
Array *array_test(lua_State *L, int index); /* NULL if it is no array; raises if it was freed */
Array *array_check(lua_State *L, int index);
Array *array_check_again(lua_State *L, int index); /* for a value known to be an array */
Array *array_peek(lua_State *L, int index);        /* NULL unless it is live; waits for no ghosts */
Array *array_test_picked(lua_State *L, int index); /* NULL unless the array has is_picked set */

/* Gives the runtime of a live array, which is faster than state_runtime. */
static inline Runtime *array_runtime(const Array *array) {
  return array_buffer(array)->context->runtime;
}

/* Pushes a blank array: one without storage, for the runtime to fill in. Lua owns it from the
 * start, so an error leaks nothing. This may run the collector, and so any finalizer. */
Array *array_push_blank(lua_State *L);
void array_push_blanks(lua_State *L, Runtime *runtime, Array **blanks, int count);

/* Pushes another view of the same storage, for the caller to alter. */
Array *array_push_view(lua_State *L, const Array *array);

/* These push a row-major array. array_push_empty leaves it uninitialised, array_push_bytes copies
 * host memory to it, and array_push_upload does the same for one dimension. */
Array *array_push_empty(lua_State *L, Device *device, DType dtype, const Shape *shape);
Array *array_push_bytes(lua_State *L, Device *device, DType dtype, const void *bytes,
                        const Shape *shape);
Array *array_push_upload(lua_State *L, Device *device, DType dtype, const void *bytes,
                         int64_t count);

#endif
