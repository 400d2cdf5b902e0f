/* Copies arrays to and from the memory of LuaJIT's FFI. */
#ifndef GPUFUNC_BINDING_INTEROP_BUFFERS_H
#define GPUFUNC_BINDING_INTEROP_BUFFERS_H

#include "binding/cdata.h"

/* If the value is an FFI array of numbers, of known length, pushes a copy of the same shape.
 * Otherwise it pushes nothing, and returns NULL. `device` may be NULL, for the default. */
Array *array_push_ffi_copy(lua_State *L, int index, Device *device);

#endif
