/* The part of lua_api.h that is for LuaJIT: as much of Lua 5.4's API as the binding uses.
 *
 * An integer is a whole number up to 2^53 in size, other than -0, or a 64-bit cdata.
 * A Lua function's environment is one more upvalue, after the real ones, named "_ENV".
 * A userdata's user values are the entries of its environment.
 * Unlike in 5.4, lua_pushcfunction allocates, and gives a different value each time. */
#ifndef GPUFUNC_BINDING_LUAJIT_API_H
#define GPUFUNC_BINDING_LUAJIT_API_H

#include <lauxlib.h>
#include <lua.h>
#include <luajit.h>
#include <lualib.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* Lua loads modules with RTLD_NOW. These symbols, which other versions lack, are weak so that the
 * module still loads there, and luaopen_gpufunc can say which Lua it needs. */
#pragma weak luaJIT_setmode
#pragma weak luaL_loadbufferx
#pragma weak luaL_setfuncs
#pragma weak luaL_setmetatable
#pragma weak luaL_testudata
#pragma weak lua_call
#pragma weak lua_copy
#pragma weak lua_equal
#pragma weak lua_getfenv
#pragma weak lua_insert
#pragma weak lua_isyieldable
#pragma weak lua_lessthan
#pragma weak lua_newuserdata
#pragma weak lua_objlen
#pragma weak lua_pcall
#pragma weak lua_remove
#pragma weak lua_replace
#pragma weak lua_setfenv
#pragma weak lua_tonumber
#pragma weak lua_tonumberx
#pragma weak lua_upvalueid
#pragma weak luaopen_bit

/* The functions below ask for more than Lua 5.4's do. These let the compiler drop a call whose
 * answer is unused or already known. */
// NOLINTBEGIN(readability-redundant-declaration,readability-inconsistent-declaration-parameter-name)
__attribute__((pure)) int lua_type(lua_State *L, int index);
__attribute__((pure)) int lua_iscfunction(lua_State *L, int index);
__attribute__((pure)) lua_Number lua_tonumber(lua_State *L, int index);
__attribute__((pure)) void *lua_touserdata(lua_State *L, int index);
// NOLINTEND(readability-redundant-declaration,readability-inconsistent-declaration-parameter-name)

#define lua_Integer long long
typedef intptr_t lua_KContext;

#define LUA_TCDATA 10
#define LUA_GNAME "_G"
#define LUA_LOADED_TABLE "_LOADED"
#define LUA_PRELOAD_TABLE "_PRELOAD"

enum { LUA_OPEQ, LUA_OPLT, LUA_OPLE };
enum { LUA_OPBAND, LUA_OPBOR, LUA_OPBXOR, LUA_OPSHL, LUA_OPSHR, LUA_OPBNOT };

static inline bool host_is_this_build(lua_State *L) {
  (void)L;
  return luaJIT_setmode && lua_isyieldable; /* LuaJIT 2.0 lacks the second */
}

/* The low half is the frame's offset in the stack, and the high half is its size. */
static inline const void *host_frame_id(const lua_Debug *frame) {
  return (const void *)(uintptr_t)(frame->i_ci & 0xffff); // NOLINT(performance-no-int-to-ptr)
}

lua_State *host_main_thread(lua_State *L);
int host_call_closing(lua_State *L, lua_CFunction function);
bool host_is_builtin_bytecode(lua_State *L, int index);
void host_push_code(lua_State *L, int index);

/* ---- The stack ---- */

static inline int jit_absindex(lua_State *L, int index) {
  return index > 0 || index <= LUA_REGISTRYINDEX ? index : lua_gettop(L) + index + 1;
}

/* lua_checkstack refuses more than 8000 slots, but a push grows the stack up to 65500. */
static inline int jit_checkstack(lua_State *L, int slots) {
  return lua_checkstack(L, slots) || slots <= 60000 - lua_gettop(L);
}

void jit_rotate(lua_State *L, int index, int count);
void jit_toclose(lua_State *L, int index);

/* ---- Numbers and strings ---- */

/* The slow paths, for cdata. */
bool jit_cdata_to_integer(lua_State *L, int index, lua_Integer *integer);
lua_Number jit_cdata_to_number(lua_State *L, int index);
void jit_push_cdata(lua_State *L, lua_Integer integer);

static inline int jit_isinteger(lua_State *L, int index) {
  int type = lua_type(L, index);
  if (type != LUA_TNUMBER)
    return type == LUA_TCDATA && jit_cdata_to_integer(L, index, &(lua_Integer){0});
  double number = lua_tonumber(L, index);
  return fabs(number) <= 0x1p53 && (double)(int64_t)number == number &&
         (number != 0 || !signbit(number));
}

static inline lua_Integer jit_tointegerx(lua_State *L, int index, int *is_integer) {
  int fits;
  lua_Integer integer = 0;
  double number = lua_tonumberx(L, index, &fits);
  if (fits) {
    fits = number >= -0x1p63 && number < 0x1p63 && (double)(lua_Integer)number == number;
    if (fits) integer = (lua_Integer)number;
  } else {
    fits = jit_cdata_to_integer(L, index, &integer);
  }
  if (is_integer) *is_integer = fits;
  return integer;
}

static inline lua_Number jit_tonumber(lua_State *L, int index) {
  double number = lua_tonumber(L, index);
  return number == 0 && lua_type(L, index) == LUA_TCDATA ? jit_cdata_to_number(L, index) : number;
}

static inline void jit_pushinteger(lua_State *L, lua_Integer integer) {
  if (integer >= -(1LL << 53) && integer <= 1LL << 53)
    lua_pushnumber(L, (double)integer);
  else
    jit_push_cdata(L, integer);
}

static inline const char *jit_pushstring(lua_State *L, const char *text) {
  lua_pushstring(L, text);
  return lua_tostring(L, -1);
}

const char *jit_tolstring(lua_State *L, int index, size_t *length);
int jit_compare(lua_State *L, int left, int right, int op);
void jit_arith(lua_State *L, int op);

/* ---- Tables ---- */

static inline int jit_getfield(lua_State *L, int index, const char *key) {
  lua_getfield(L, index, key);
  return lua_type(L, -1);
}

static inline int jit_gettable(lua_State *L, int index) {
  lua_gettable(L, index);
  return lua_type(L, -1);
}

static inline int jit_rawget(lua_State *L, int index) {
  lua_rawget(L, index);
  return lua_type(L, -1);
}

/* Gives the index that a value has once one more has been pushed. */
static inline int jit_below(int index) {
  return index < 0 && index > LUA_REGISTRYINDEX ? index - 1 : index;
}

static inline int jit_geti(lua_State *L, int index, lua_Integer key) {
  lua_pushnumber(L, (double)key);
  return jit_gettable(L, jit_below(index));
}

static inline int jit_rawgeti(lua_State *L, int index, lua_Integer key) {
  if (key == (int)key) {
    lua_rawgeti(L, index, (int)key);
  } else {
    lua_pushnumber(L, (double)key);
    lua_rawget(L, jit_below(index));
  }
  return lua_type(L, -1);
}

static inline int jit_rawgetp(lua_State *L, int index, const void *key) {
  lua_pushlightuserdata(L, (void *)key);
  return jit_rawget(L, jit_below(index));
}

static inline void jit_rawseti(lua_State *L, int index, lua_Integer key) {
  if (key == (int)key) {
    lua_rawseti(L, index, (int)key);
    return;
  }
  lua_pushnumber(L, (double)key);
  lua_insert(L, -2);
  lua_rawset(L, jit_below(index));
}

static inline void jit_rawsetp(lua_State *L, int index, const void *key) {
  lua_pushlightuserdata(L, (void *)key);
  lua_insert(L, -2);
  lua_rawset(L, jit_below(index));
}

/* lua_objlen would turn a number into a string. Most callers have just found a userdata. */
static inline size_t jit_rawlen(lua_State *L, int index) {
  return lua_touserdata(L, index) || lua_type(L, index) != LUA_TNUMBER ? lua_objlen(L, index) : 0;
}

static inline int jit_getmetafield(lua_State *L, int index, const char *key) {
  return luaL_getmetafield(L, index, key) ? lua_type(L, -1) : LUA_TNIL;
}

lua_Integer jit_len(lua_State *L, int index);
int jit_getsubtable(lua_State *L, int index, const char *key);
int jit_newmetatable(lua_State *L, const char *name);
void jit_requiref(lua_State *L, const char *name, lua_CFunction open, int is_global);

/* ---- Userdata and upvalues ---- */

static inline void *jit_newuserdatauv(lua_State *L, size_t size, int user_values) {
  void *memory = lua_newuserdata(L, size);
  if (user_values == 0) return memory;
  lua_createtable(L, user_values, 0);
  lua_setfenv(L, -2);
  return memory;
}

static inline int jit_getiuservalue(lua_State *L, int index, int n) {
  lua_getfenv(L, index);
  lua_rawgeti(L, -1, n);
  lua_remove(L, -2);
  return lua_type(L, -1);
}

void jit_setiuservalue(lua_State *L, int index, int n);

const char *jit_getupvalue(lua_State *L, int function, int n);
const char *jit_setupvalue(lua_State *L, int function, int n); /* _ENV ignores all but a table */
void *jit_upvalueid(lua_State *L, int function, int n);        /* _ENV is shared if its table is */

/* ---- Lua 5.4's names. Where one takes parameters here, (name) is still LuaJIT's. ---- */

#undef lua_getglobal
#define luaL_getmetafield(L, index, key) jit_getmetafield(L, index, key)
#define luaL_getsubtable jit_getsubtable
#define luaL_len jit_len
#define luaL_newmetatable(L, name) jit_newmetatable(L, name)
#define luaL_requiref jit_requiref
#define luaL_tolstring jit_tolstring
#define lua_absindex jit_absindex
#define lua_arith jit_arith
#define lua_callk(L, count, results, context, after) ((void)(after), lua_call(L, count, results))
#define lua_checkstack(L, slots) jit_checkstack(L, slots)
#define lua_compare jit_compare
#define lua_dump(L, writer, context, strip) lua_dump(L, writer, context)
#define lua_gc(L, what) lua_gc(L, what, 0)
#define lua_getfield(L, index, key) jit_getfield(L, index, key)
#define lua_getglobal(L, name) jit_getfield(L, LUA_GLOBALSINDEX, name)
#define lua_geti jit_geti
#define lua_getiuservalue jit_getiuservalue
#define lua_gettable jit_gettable
#define lua_getupvalue(L, function, n) jit_getupvalue(L, function, n)
#define lua_isinteger jit_isinteger
#define lua_newuserdatauv jit_newuserdatauv
#define lua_pushglobaltable(L) lua_pushvalue(L, LUA_GLOBALSINDEX)
#define lua_pushinteger jit_pushinteger
#define lua_pushstring jit_pushstring
#define lua_rawget jit_rawget
#define lua_rawgeti jit_rawgeti
#define lua_rawgetp jit_rawgetp
#define lua_rawlen jit_rawlen
#define lua_rawseti jit_rawseti
#define lua_rawsetp jit_rawsetp
#define lua_rotate jit_rotate
#define lua_setiuservalue jit_setiuservalue
#define lua_setupvalue(L, function, n) jit_setupvalue(L, function, n)
#define lua_toclose jit_toclose
#define lua_tointeger(L, index) jit_tointegerx(L, index, NULL)
#define lua_tointegerx jit_tointegerx
#define lua_tonumber jit_tonumber
#define lua_upvalueid(L, function, n) jit_upvalueid(L, function, n)

#endif
