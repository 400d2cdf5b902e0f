/* Gathers captured lists into the columns that compiler/inspector.h describes. */
#ifndef GPUFUNC_BINDING_GUARDS_COLUMN_H
#define GPUFUNC_BINDING_GUARDS_COLUMN_H

#include "binding/lua_api.h"
#include "compiler/inspector.h"

/* Replaces the key on top of the stack by a column, or by nil if the values do not fit one.
 * `source` is the absolute index of a list for GATHER_LIST, and otherwise of a column. */
void column_gather(lua_State *L, Gathering how, int source);

/* Returns true only if no array, and no value with __adapt, can be reached from the table. */
bool column_is_plain_data(lua_State *L, int index);

#endif
