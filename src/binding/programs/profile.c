/* gpu.clock and gpu.profile. The report is made in internal/profile.lua. */
#include "runtime/profile.h"

#include "base/embed.h"
#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/groups.h"
#include "binding/script.h"
#include "binding/state.h"
#include "formats/disk.h"
#include "os/machine.h"

#include <stdio.h>
#include <string.h>

EMBED_TEXT(profile_script, "lua/gpufunc/internal/profile.lua");

#define PROFILE_TYPE "gpufunc.profile"

static int read_clock(lua_State *L) {
  Device *device = default_device(L);
  ATTEMPT(L, device->functions->synchronize(device, &error));
  lua_pushnumber(L, (double)monotonic_nanoseconds() / 1e9);
  return 1;
}

static void locate(char where[LOCATION_SIZE], char function[LOCATION_SIZE]) {
  lua_State *L = hooks.caller;
  lua_Debug frame;
  (void)snprintf(where, LOCATION_SIZE, "?");
  (void)snprintf(function, LOCATION_SIZE, "a call");
  for (int level = 0; L && lua_getstack(L, level, &frame) && lua_getinfo(L, "Sln", &frame);
       level++) {
    if (*frame.what != 'C' && !is_embedded_source(frame.source)) {
      (void)snprintf(where, LOCATION_SIZE, "%s:%d", frame.short_src, frame.currentline);
      return;
    }
    if (frame.name && *frame.what == 'C' && strcmp(frame.namewhat, "upvalue") != 0)
      (void)snprintf(function, LOCATION_SIZE, "'%s'", frame.name);
  }
}

static int free_profile(lua_State *L) {
  Profile *profile = lua_touserdata(L, 1);
  if (profile->runtime) profile_stop(profile);
  arena_free(&profile->arena);
  return 0;
}

static int save(lua_State *L) {
  const char *path = check_string(L, 1, "the path");
  size_t size;
  const char *text = lua_tolstring(L, 2, &size);
  Output file;
  Error error;
  if (!output_open(&file, path, &error) ||
      !output_close(&file, output_write(&file, text, size, &error), &error))
    raise_error(L, "cannot save \"%.400s\": %s", path, error.message);
  return 0;
}

static void push_rows(lua_State *L, const Profile *profile) {
  static const char *const KINDS[] = {"kernel", "compile", "copy", "wait", "fallback"};
  lua_createtable(L, (int)profile->rows.count, 0);
  VEC_EACH (row, profile->rows) {
    lua_createtable(L, 0, 6);
    lua_pushstring(L, row->where);
    lua_setfield(L, -2, "where");
    lua_pushstring(L, KINDS[row->kind]);
    lua_setfield(L, -2, "kind");
    lua_pushinteger(L, row->calls);
    lua_setfield(L, -2, "calls");
    lua_pushnumber(L, row->seconds);
    lua_setfield(L, -2, "seconds");
    lua_pushinteger(L, row->bytes);
    lua_setfield(L, -2, "bytes");
    lua_pushstring(L, row->note);
    lua_setfield(L, -2, "note");
    lua_rawseti(L, -2, row - profile->rows.items + 1);
  }
}

/* Pushes a flat list with the row, the start and the length of each span. */
static void push_spans(lua_State *L, const Profile *profile) {
  lua_Integer count = 0;
  lua_createtable(L, 3 * (int)profile->spans.count, 0);
  VEC_EACH (span, profile->spans) {
    const double fields[] = {span->row + 1, span->start, span->seconds};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
      lua_pushnumber(L, fields[i]);
      lua_rawseti(L, -2, ++count);
    }
  }
}

/* Deferred results are computed, so that the work of making them is in the profile. */
static void evaluate(lua_State *L, int index, int depth) {
  if (array_is(L, index) && !array_is_freed(L, index)) {
    Buffer *buffer = array_buffer(array_check(L, index));
    ATTEMPT(L, buffer_evaluate_early(buffer, &error));
  } else if (lua_istable(L, index) && depth > 0) {
    check_stack(L, LUA_MINSTACK);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) evaluate(L, lua_gettop(L), depth - 1);
  }
}

static int run_profiled(lua_State *L) {
  enum { RESULT_DEPTH = 2 };
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  check_stack(L, LUA_MINSTACK);
  for (int i = 1, count = lua_gettop(L); i <= count; i++) evaluate(L, i, RESULT_DEPTH);
  return lua_gettop(L);
}

static int stop(lua_State *L) {
  Profile *profile = lua_touserdata(L, 1);
  if (profile->runtime) ATTEMPT(L, (profile_stop(profile), true));
  return 0;
}

static int profile_closing(lua_State *L) {
  static const luaL_Reg METAMETHODS[] = {{"__gc", free_profile}, {"__close", stop}, {NULL, NULL}};
  static const luaL_Reg HELPERS[] = {{"save", save}, {NULL, NULL}};
  Runtime *runtime = state_runtime(L);
  if (!lua_isfunction(L, 1) && luaL_getmetafield(L, 1, "__call") == LUA_TNIL)
    raise_expected(L, 1, "what is profiled", "a function");
  if (!lua_isfunction(L, 1)) lua_pop(L, 1);
  if (runtime->profile) raise_error(L, "gpu.profile cannot be called inside gpu.profile");
  Profile *profile = lua_newuserdatauv(L, sizeof *profile, 0);
  memset(profile, 0, sizeof *profile);
  if (luaL_newmetatable(L, PROFILE_TYPE)) luaL_setfuncs(L, METAMETHODS, 0);
  lua_setmetatable(L, -2);
  lua_pushcfunction(L, run_profiled);
  lua_rotate(L, 1, 2);
  lua_toclose(L, 1);
  profile_start(profile, runtime, locate);
  lua_pushnil(L); /* the report's place */
  lua_insert(L, 2);
  lua_call(L, lua_gettop(L) - 3, LUA_MULTRET);
  check_stack(L, LUA_MINSTACK);
  double seconds = profile_seconds(profile);
  stop(L);
  if (profile->is_short_of_memory) raise_error(L, "out of host memory for the profile");
  script_push_with(L, "profile", profile_script, HELPERS);
  push_rows(L, profile);
  push_spans(L, profile);
  lua_pushnumber(L, seconds);
  lua_call(L, 3, 1);
  lua_replace(L, 2);
  return lua_gettop(L) - 1;
}

static int profile_call(lua_State *L) {
  return host_call_closing(L, profile_closing);
}

void profile_open(lua_State *L, Tables tables) {
  static const luaL_Reg FUNCTIONS[] = {
      {"clock", read_clock}, {"profile", profile_call}, {NULL, NULL}};
  add_functions(L, tables.module, FUNCTIONS);
}
