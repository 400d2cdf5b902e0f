/* Refuses a write that would be lost, as in x:take(i):fill(0), where take returns a temporary copy.
 */
#ifndef GPUFUNC_BINDING_ARRAY_TEMPORARY_COPIES_H
#define GPUFUNC_BINDING_ARRAY_TEMPORARY_COPIES_H

#include "array/array.h"
#include "binding/lua_api.h"

/* Called by __index and __newindex of an array that has is_picked set. It raises if the caller's
 * line writes to the copy without keeping it. `method` is NULL for an assignment by index. */
void check_write_is_kept(lua_State *L, Array *copy, const char *method);

#endif
