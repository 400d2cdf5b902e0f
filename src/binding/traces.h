/* LuaJIT calls no hooks in its traces of machine code. These keep Lua code in the interpreter while
 * a hook has to see it. On other hosts they do nothing. */
#ifndef GPUFUNC_BINDING_TRACES_H
#define GPUFUNC_BINDING_TRACES_H

#include "binding/lua_api.h"

#include <stdbool.h>

/* Drops the traces that start in a frame's function. LuaJIT compiles it again once it is hot. */
void traces_drop(lua_State *L, lua_Debug *frame);

/* Drops the traces that a call could enter. A hook adds TRACES_MASK to its own, to hear of calls.
 */
#define TRACES_MASK (HOST.version == LUA_JIT ? LUA_MASKCALL : 0)
void traces_drop_for_call(lua_State *L, lua_Debug *event);

/* Keeps the function on top of the stack from ever being compiled. */
void traces_forbid(lua_State *L);

/* A hook aborts the recording of a trace, and LuaJIT gives up for good on code that keeps doing
 * that. So the compiler is turned off meanwhile. The first returns whether it was on. */
bool traces_pause(lua_State *L);
void traces_resume(lua_State *L);

#endif
