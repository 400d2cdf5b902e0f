/* Keeps a reference to math.random, and draws seeds from it. */
#include "binding/function/seed.h"

#include "binding/errors.h"
#include "binding/function/libraries.h"

#include <string.h>

static const char GENERATOR_KEY = 0;

void seed_open(lua_State *L) {
  int top = lua_gettop(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  if (lua_getfield(L, -1, LUA_MATHLIBNAME) == LUA_TTABLE) {
    lua_getfield(L, -1, "random");
    if (lua_iscfunction(L, -1)) lua_rawsetp(L, LUA_REGISTRYINDEX, &GENERATOR_KEY);
  }
  lua_settop(L, top);
}

/* A state without the math library uses the generator of the module's private copy of it. */
static void push_generator(lua_State *L) {
  check_stack(L, LUA_MINSTACK);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &GENERATOR_KEY) == LUA_TNIL)
    library_push_function(L, "math.random");
}

/* LuaJIT's generator gives only floats. */
static uint64_t draw_32_bits(lua_State *L, int generator) {
  lua_pushvalue(L, generator);
  lua_call(L, 0, 1);
  return (uint64_t)(lua_tonumber(L, -1) * 0x1p32);
}

int64_t seed_draw(lua_State *L) {
  int top = lua_gettop(L);
  push_generator(L);
  if (HOST.has_only_doubles) {
    int generator = lua_gettop(L);
    uint64_t high = draw_32_bits(L, generator), low = draw_32_bits(L, generator);
    lua_settop(L, top);
    return (int64_t)(high << 32 | low);
  }
  lua_pushinteger(L, 0);
  lua_call(L, 1, 1);
  int64_t bits = lua_tointeger(L, -1);
  lua_settop(L, top);
  return bits;
}

bool seed_copy_state(lua_State *L, int64_t state[4]) {
  int top = lua_gettop(L);
  push_generator(L);
  library_push_function(L, "math.random");
  bool is_known = lua_tocfunction(L, -1) == lua_tocfunction(L, -2) && lua_getupvalue(L, -2, 1) &&
                  lua_touserdata(L, -1) && lua_rawlen(L, -1) == 4 * sizeof *state;
  if (is_known) memcpy(state, lua_touserdata(L, -1), 4 * sizeof *state);
  lua_settop(L, top);
  return is_known;
}
