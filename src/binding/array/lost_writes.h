/* Two kinds of write would silently lose data, and only the caller's bytecode shows them: a write
 * to a temporary copy, as in x:take(i):fill(0), and a swap of views, as in
 * m[1], m[2] = m[2], m[1]. Each function here looks at the caller of the running C function. */
#ifndef GPUFUNC_BINDING_ARRAY_LOST_WRITES_H
#define GPUFUNC_BINDING_ARRAY_LOST_WRITES_H

#include "array/array.h"
#include "binding/lua_api.h"

/* Marks the result of a subscript or a reshape, which are copies only sometimes. */
void note_copy_of_caller(lua_State *L, Array *copy);

/* For an array that has is_picked set. It raises if the caller's line writes to the copy without
 * keeping it. `method` is NULL for an assignment by index. */
void check_write_is_kept(lua_State *L, Array *copy, const char *method);

/* Comes before an assignment to `target`. If that is part of a multiple assignment, the values
 * still to be assigned that overlap the target are replaced by copies. */
void copy_pending_values(lua_State *L, const Array *target);

#endif
