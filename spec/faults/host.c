/* A Lua interpreter with gpufunc linked in, and a module "faults" that makes its calls fail. */
#include "injection.h"

#include <dirent.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

int luaopen_gpufunc(lua_State *L);
static int luaopen_faults(lua_State *L);

/* plan(kind, first, last, code): those calls of that kind will fail, counting only within call. */
static int plan(lua_State *L) {
  static const char *const KINDS[] = {"none",   "malloc", "lua",  "objects", "device",
                                      "driver", "file",   "kill", NULL};
  fault_plan = (FaultPlan){.kind = (FaultKind)luaL_checkoption(L, 1, NULL, KINDS),
                           .first = (long)luaL_optinteger(L, 2, 0),
                           .last = (long)luaL_optinteger(L, 3, 0),
                           .code = (int)luaL_optinteger(L, 4, 0)};
  return 0;
}

/* cap(bytes): within call, Lua may have that much more memory than it has now. */
static int cap(lua_State *L) {
  fault_plan.lua_cap = holdings.lua_bytes + (size_t)luaL_checkinteger(L, 1);
  return 0;
}

/* call(fn): pcall, with the plan in force. */
static int call(lua_State *L) {
  fault_plan.is_active = true;
  int status = lua_pcall(L, lua_gettop(L) - 1, 1, 0);
  fault_plan.is_active = false;
  lua_pushboolean(L, status == LUA_OK);
  lua_insert(L, -2);
  return 2;
}

static int seen(lua_State *L) {
  lua_pushinteger(L, fault_plan.seen);
  return 1;
}

/* setenv(name, value): nil unsets it. */
static int set_variable(lua_State *L) {
  const char *name = luaL_checkstring(L, 1), *value = lua_tostring(L, 2);
  return luaL_fileresult(L, (value ? setenv(name, value, 1) : unsetenv(name)) == 0, name);
}

static long count_descriptors(void) {
  long count = 0;
  DIR *listing = opendir("/proc/self/fd");
  while (listing && readdir(listing)) count++;
  if (listing) closedir(listing);
  return count;
}

static void set_count(lua_State *L, const char *name, long count) {
  lua_pushinteger(L, count);
  lua_setfield(L, -2, name);
}

/* held(): how much of each thing the product has taken and not given back. */
static int held(lua_State *L) {
  lua_newtable(L);
  set_count(L, "blocks", holdings.blocks);
  set_count(L, "handles", holdings.handles);
  set_count(L, "kernels", holdings.kernels);
  set_count(L, "descriptors", count_descriptors());
  return 1;
}

static lua_State *new_state(void) {
  lua_State *L = lua_newstate(faulty_lua_allocator, NULL);
  luaL_openlibs(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  luaL_setfuncs(
      L, (luaL_Reg[]){{"gpufunc", luaopen_gpufunc}, {"faults", luaopen_faults}, {NULL, NULL}}, 0);
  lua_pop(L, 1);
  return L;
}

/* in_state(chunk): runs source or a dump in a state of its own, and closes that. Returns whether
 * it succeeded, and its result or error as a string. */
static int in_state(lua_State *L) {
  size_t size;
  const char *chunk = luaL_checklstring(L, 1, &size);
  lua_State *inner = new_state();
  bool ok = !luaL_loadbuffer(inner, chunk, size, "=state") && !lua_pcall(inner, 0, 1, 0);
  lua_pushboolean(L, ok);
  lua_pushstring(L, luaL_tolstring(inner, -1, NULL));
  lua_close(inner);
  return 2;
}

static int luaopen_faults(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {
      {"plan", plan}, {"setenv", set_variable}, {"cap", cap},           {"call", call},
      {"seen", seen}, {"held", held},           {"in_state", in_state}, {NULL, NULL}};
  luaL_newlib(L, FUNCTIONS);
  return 1;
}

int main(int count, char **words) {
  lua_State *L = new_state();
  lua_newtable(L);
  for (int i = 0; i < count; i++) {
    lua_pushstring(L, words[i]);
    lua_rawseti(L, -2, i - 1);
  }
  lua_setglobal(L, "arg");
  bool failed = luaL_dofile(L, words[1]);
  if (failed) (void)fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return failed;
}
