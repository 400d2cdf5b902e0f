/* While gpu.grad runs a function, a count hook is set on its thread, and operations on arrays go to
 * the tape in internal/tape.lua. The tape pauses the recording to run them. */
#ifndef GPUFUNC_BINDING_GRADIENTS_RECORDING_H
#define GPUFUNC_BINDING_GRADIENTS_RECORDING_H

#include "binding/lua_api.h"
#include "runtime/graph/storage.h"

void recording_hook(lua_State *L, lua_Debug *event);

static inline bool recording_is_on(lua_State *L) {
  return lua_gethook(L) == recording_hook;
}

/* Whether the tape must hear of a use of this array. */
static inline bool recording_follows(lua_State *L, const Array *array) {
  return array->storage && array->storage->serial && recording_is_on(L);
}

/* As lua_call, with the recording on or paused meanwhile. */
void recording_call(lua_State *L, bool is_on, int arguments, int results);

/* Calls the function of that name in internal/derivatives.lua, with the recording paused. */
void recording_tell(lua_State *L, const char *name, int arguments, int results);

/* Sets the function that loads that script. */
void recording_open(lua_State *L, lua_CFunction load_derivatives);

/* Replaces each C function of a table by one that runs its derivative's rule while recording. */
void recording_intercept(lua_State *L, int table, const char *prefix);

int recording_push_is_on(lua_State *L); /* a helper for the scripts */

#endif
