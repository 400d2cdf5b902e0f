#include "binding/traces.h"

void traces_drop(lua_State *L, lua_Debug *frame) {
  lua_getinfo(L, "f", frame);
  luaJIT_setmode(L, -1, LUAJIT_MODE_FUNC | LUAJIT_MODE_FLUSH);
  lua_pop(L, 1);
}

/* A coroutine that has yielded from a trace goes on in a trace that belongs to no function. */
void traces_drop_for_call(lua_State *L, lua_Debug *event) {
  int top = lua_gettop(L);
  lua_getinfo(L, "f", event);
  if (luaJIT_setmode(L, -1, LUAJIT_MODE_FUNC | LUAJIT_MODE_FLUSH)) { /* it is a Lua function */
    lua_settop(L, top);
    return;
  }
  lua_State *resumed = lua_getupvalue(L, -1, 1) ? lua_tothread(L, -1) : NULL;
  if (!resumed && top > 0) resumed = lua_tothread(L, 1);
  if (resumed && lua_status(resumed) == LUA_YIELD)
    luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_FLUSH);
  lua_settop(L, top);
}

void traces_forbid(lua_State *L) {
  luaJIT_setmode(L, -1, LUAJIT_MODE_FUNC | LUAJIT_MODE_OFF);
}

/* The C API cannot tell whether the compiler is on. A host that has not opened `jit` has it off. */
bool traces_pause(lua_State *L) {
  int top = lua_gettop(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  bool was_on = lua_getfield(L, -1, "jit") == LUA_TTABLE &&
                lua_getfield(L, -1, "status") == LUA_TFUNCTION &&
                (lua_call(L, 0, 1), lua_toboolean(L, -1));
  lua_settop(L, top);
  if (was_on) luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
  return was_on;
}

void traces_resume(lua_State *L) {
  luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_ON);
}
