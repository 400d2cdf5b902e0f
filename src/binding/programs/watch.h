/* Watches a compiled function that runs plainly. Each call of the runtime turns a line hook on for
 * a while, and at the top of a loop the hook tries to run the next trips as one kernel. For a
 * strict function, the hook also raises when a function of the host is called. */
#ifndef GPUFUNC_BINDING_PROGRAMS_WATCH_H
#define GPUFUNC_BINDING_PROGRAMS_WATCH_H

#include "binding/lua_api.h"

#include <stdbool.h>

/* The frame at level 1 must be a wrapper of internal/compile.lua, which calls the function next.
 * Nothing is watched while the user has a hook. */
void watch_start(lua_State *L, bool is_strict);

#endif
