/* The array functions that are written in Lua. Their scripts are loaded at first use. */
#ifndef GPUFUNC_BINDING_ARRAY_SCRIPTED_H
#define GPUFUNC_BINDING_ARRAY_SCRIPTED_H

#include "binding/lua_api.h"

typedef enum {
  SCRIPT_EINSUM,
  SCRIPT_FFT,
  SCRIPT_INDEXING,
  SCRIPT_LINALG,
  SCRIPT_ORDER,
  SCRIPT_STAND_INS,
  SCRIPT_UTILITIES
} ArrayScript;

void scripted_push_all(lua_State *L, ArrayScript script); /* as a table */

/* Pushes the function of that name in the script. */
void scripted_push(lua_State *L, ArrayScript script, const char *name);

#endif
