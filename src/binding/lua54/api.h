/* The part of lua_api.h that is for Lua 5.4 and 5.5. */
#ifndef GPUFUNC_BINDING_LUA54_API_H
#define GPUFUNC_BINDING_LUA54_API_H

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdint.h>

#if LUA_INT_TYPE == LUA_INT_INT || LUA_FLOAT_TYPE != LUA_FLOAT_DOUBLE
#error "gpufunc needs a Lua with 64-bit integers and floats"
#endif

/* Lua loads modules with RTLD_NOW. These symbols, which older versions lack, are weak so that the
 * module still loads there, and luaopen_gpufunc can say which Lua it needs. */
#pragma weak luaL_checkversion_
#pragma weak luaL_getsubtable
#pragma weak luaL_len
#pragma weak luaL_loadbufferx
#pragma weak luaL_requiref
#pragma weak luaL_setfuncs
#pragma weak luaL_setmetatable
#pragma weak luaL_testudata
#pragma weak luaL_tolstring
#pragma weak lua_absindex
#pragma weak lua_arith
#pragma weak lua_callk
#pragma weak lua_compare
#pragma weak lua_copy
#pragma weak lua_getglobal
#pragma weak lua_geti
#pragma weak lua_getiuservalue
#pragma weak lua_isinteger
#pragma weak lua_newuserdatauv
#pragma weak lua_pcallk
#pragma weak lua_rawgetp
#pragma weak lua_rawlen
#pragma weak lua_rawsetp
#pragma weak lua_rotate
#pragma weak lua_setiuservalue
#pragma weak lua_toclose
#pragma weak lua_tointegerx
#pragma weak lua_tonumberx
#pragma weak lua_upvalueid
#pragma weak lua_version
#pragma weak luaopen_coroutine
#pragma weak luaopen_utf8

#define LUA_TCDATA 10 /* LuaJIT's type of FFI values, which no value has here */

static inline bool host_is_this_build(lua_State *L) {
  if (!lua_newuserdatauv || !luaopen_utf8 || lua_version(L) != LUA_VERSION_NUM) return false;
  luaL_checkversion(L);
  return true;
}

static inline lua_State *host_main_thread(lua_State *L) {
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  lua_State *main_thread = lua_tothread(L, -1);
  lua_pop(L, 1);
  return main_thread;
}

static inline int host_call_closing(lua_State *L, lua_CFunction function) {
  return function(L);
}

static inline bool host_is_builtin_bytecode(lua_State *L, int index) {
  (void)L, (void)index;
  return false;
}

static inline const void *host_frame_id(const lua_Debug *frame) {
  return frame->i_ci;
}

static inline void host_push_code(lua_State *L, int index) {
  lua_pushcfunction(L, lua_tocfunction(L, index));
}

#endif
