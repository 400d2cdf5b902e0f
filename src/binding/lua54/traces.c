/* Lua 5.4 and 5.5 have no traces. */
#include "binding/traces.h"

void traces_drop(lua_State *L, lua_Debug *frame) {
  (void)L, (void)frame;
}

void traces_drop_for_call(lua_State *L, lua_Debug *event) {
  (void)L, (void)event;
}

void traces_forbid(lua_State *L) {
  (void)L;
}

bool traces_pause(lua_State *L) {
  (void)L;
  return false;
}

void traces_resume(lua_State *L) {
  (void)L;
}
