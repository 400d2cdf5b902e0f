/* Includes Lua's headers, and checks that they are for a version whose bytecode the compiler reads.
 * No other file tests the version of the API. */
#ifndef GPUFUNC_BINDING_LUA_API_H
#define GPUFUNC_BINDING_LUA_API_H

#include "compiler/language.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#if LUA_VERSION_NUM == 504
#define HOST LANGUAGES[LUA_54]
#elif LUA_VERSION_NUM == 505
#define HOST LANGUAGES[LUA_55]
#else
#error "gpufunc needs Lua 5.4 or 5.5, and these are another version's headers: set LUA_INCDIR"
#endif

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

#endif
