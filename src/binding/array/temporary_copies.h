/* Refuses a write to the copy that take or compress gives, where the caller drops that copy. */
#ifndef GPUFUNC_BINDING_ARRAY_TEMPORARY_COPIES_H
#define GPUFUNC_BINDING_ARRAY_TEMPORARY_COPIES_H

#include "array/array.h"
#include "binding/lua_api.h"

/* For the metamethods of an array that is copy. `method` is NULL for an assignment by index. */
void check_write_is_kept(lua_State *L, Array *copy, const char *method);

#endif
