/* Looks at each instruction before it runs, for the few that would notice a tracked number: a
 * comparison, a table's key, the limit of a `for`, and a call of a C function. It also notes where
 * such numbers are stored, so that none is left when the gradient has been taken. */
#ifndef GPUFUNC_BINDING_GRADIENTS_OBSERVE_H
#define GPUFUNC_BINDING_GRADIENTS_OBSERVE_H

#include "binding/lua_api.h"

#include <stdbool.h>

/* Replaces the C function on top of the stack by the function to call in its place, or by nil. */
typedef void Substitute(lua_State *L, bool has_tracked_argument);

/* Call this from a count hook. */
void observe_instruction(lua_State *L, lua_Debug *frame, Substitute *substitute);

#endif
