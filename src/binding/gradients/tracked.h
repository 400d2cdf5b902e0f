/* A tracked number stands for a Lua float whose derivative is being taken. It is a userdata, so
 * that Lua itself carries it through variables, tables and calls. Its metamethods do its
 * arithmetic, and observe.c shows the plain float wherever Lua would tell the difference. */
#ifndef GPUFUNC_BINDING_GRADIENTS_TRACKED_H
#define GPUFUNC_BINDING_GRADIENTS_TRACKED_H

#include "binding/lua_api.h"

#include <stdbool.h>

#define TRACKED_TYPE "number with a derivative"

const double *tracked_test(lua_State *L, int index); /* NULL for any other value */

/* Its user value is the tape's variable, which this pops. */
void tracked_push(lua_State *L, double value);

/* Pushes the value at `index`, or the float that it stands for. Returns whether it was tracked. */
bool tracked_push_plain(lua_State *L, int index);

/* Registers the metatable. It shares the arithmetic of arrays, whose metatable is at that index. */
void tracked_open(lua_State *L, int array_metatable);

/* The holders are the tables and closures that may have been given a tracked number, and the
 * strings that were made from one. `holders_push` pushes nil if no gradient is being taken. */
bool holders_push(lua_State *L);
void holders_add(lua_State *L, int index);
void holders_begin(lua_State *L); /* pushes the earlier holders, and starts a new set */

/* Takes those from the top of the stack again. A number whose variable is in none of the `levels`
 * is replaced by its float in each holder. */
void holders_end(lua_State *L, lua_Integer levels);

#endif
