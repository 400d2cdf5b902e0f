/* The userdata of a column of strings. internal/general/columns.lua has its contents and methods.
 */
#ifndef GPUFUNC_BINDING_GENERAL_COLUMN_H
#define GPUFUNC_BINDING_GENERAL_COLUMN_H

#include "binding/lua_api.h"

#include <stdbool.h>

bool strings_is(lua_State *L, int index);

int strings_new(lua_State *L);   /* takes the table of parts, and the metatable */
int strings_parts(lua_State *L); /* returns that table, or nil for any other value */

#endif
