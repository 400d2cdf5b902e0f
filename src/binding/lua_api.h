/* Includes Lua's headers, and checks that they are for a version whose bytecode the compiler reads.
 * The binding is written against Lua 5.4's API, and this header adds what a host lacks of it. No
 * other file tests the version of the API. */
#ifndef GPUFUNC_BINDING_LUA_API_H
#define GPUFUNC_BINDING_LUA_API_H

#include "compiler/language.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#if LUA_VERSION_NUM == 504
#define HOST LANGUAGES[LUA_54]
#include "binding/lua54/api.h"
#elif LUA_VERSION_NUM == 505
#define HOST LANGUAGES[LUA_55]
#include "binding/lua54/api.h"
#elif defined(LUA_JITLIBNAME) && defined(LUA_GCISRUNNING)
#define HOST LANGUAGES[LUA_JIT]
#include "binding/luajit/api.h"
#else
#error "gpufunc needs Lua 5.4, Lua 5.5 or LuaJIT 2.1, and their headers: set LUA and LUA_INCDIR"
#endif

/* Both of those headers also give these, which no Lua has:
 *
 * host_is_this_build(L)   whether the running Lua is the one that the module was built for
 * host_main_thread(L)     a thread that stands for the state, lives as long, and has its hook
 * host_call_closing(L, f) calls the C function f, which may then use lua_toclose
 * host_is_builtin_bytecode(L, index)  whether it is a builtin such as LuaJIT's table.remove
 * host_push_code(L, index) pushes a key that all copies of a native function share
 * host_frame_id(frame)    tells a frame from the thread's other frames */

/* Whether the value is a function that the compiler knows by its name, and not by its code. */
static inline bool is_native_function(lua_State *L, int index) {
  return lua_iscfunction(L, index) || host_is_builtin_bytecode(L, index);
}

#endif
