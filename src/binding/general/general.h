/* Runs a call as specialised code where that is possible, and as general code otherwise. */
#ifndef GPUFUNC_BINDING_GENERAL_GENERAL_H
#define GPUFUNC_BINDING_GENERAL_GENERAL_H

#include "binding/function/invoke.h"

/* Launches the specialised code, and pushes its outputs and then its results, whose count it
 * returns. With `now` it must not defer. */
typedef int Specialised(lua_State *L, Invocation *invocation, bool now);

/* Finishes an invocation whose request has `has_fallback`, and returns the count of its results. If
 * the program has shortfalls, this waits for the launch. Should an element have met one, the call
 * is undone and made again as general code. */
int general_or_specialised(lua_State *L, Invocation *invocation, Specialised *launch);

/* Runs a custom reduction or scan of the array as general code, and pushes the result. The function
 * and init are at those indices. `reduced` is NULL for a scan. */
void general_push_fold(lua_State *L, const Array *array, int function, int init, unsigned axes,
                       const Shape *reduced, const char *why);

#endif
