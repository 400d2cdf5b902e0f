/* Runs Lua's hooks during a wait, and keeps the error that one raises. */
#include "binding/hooks.h"

#include "binding/errors.h"
#include "binding/traces.h"

#include <stdlib.h>
#include <string.h>

#define REFUSAL "a hook cannot use arrays while a function is running"

/* For a count hook, waiting counts as instructions, at about a quarter of the interpreter's speed.
 */
enum { INSTRUCTIONS_PER_TURN = WATCH_INTERVAL_NANOSECONDS / 40 };

/* The registry key of a hook's error. The entry always exists, so storing it never allocates. */
static const char ERROR_KEY = 0;

_Thread_local Hooks hooks;
_Atomic int running_hooks;
_Atomic lua_Hook own_hook;

bool hooks_are_running_in(lua_State *L) {
  return hooks.in_hook && hooks.in_hook == host_main_thread(L);
}

void hooks_refuse_entry(lua_State *L) {
  raise_error(L, REFUSAL);
}

void hooks_raise(lua_State *L) {
  hooks.has_error = false;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &ERROR_KEY);
  lua_pushboolean(L, false);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &ERROR_KEY);
  lua_error(L);
  abort();
}

static int count_of(lua_State *L) {
  return lua_gethookmask(L) & LUA_MASKCOUNT && lua_gethookcount(L) > 0 ? lua_gethookcount(L) : 1;
}

/* Runs an empty Lua loop, so that Lua itself calls the hook for the events that it asked for. */
static int run_instructions(lua_State *L) {
  static const char LOOP[] = "for _ = 0, ... do end";
  int count = count_of(L);
  if (luaL_loadbufferx(L, LOOP, sizeof LOOP - 1, "=gpufunc", "t")) return 0;
  traces_forbid(L);
  lua_pushinteger(L, count < INSTRUCTIONS_PER_TURN ? count : INSTRUCTIONS_PER_TURN);
  lua_call(L, 1, 0);
  return 0;
}

/* A wait with no caller is inside a finalizer, where Lua disables hooks. So call the hook directly.
 */
static int call_hook(lua_State *L) {
  lua_Hook hook = lua_gethook(L);
  lua_Debug record;
  if (!hook || !(lua_gethookmask(L) & LUA_MASKCOUNT) || !lua_getstack(L, 0, &record) ||
      lua_tointeger(L, 1) * INSTRUCTIONS_PER_TURN % count_of(L) >= INSTRUCTIONS_PER_TURN)
    return 0;
  record.event = LUA_HOOKCOUNT;
  record.currentline = -1;
  hook(L, &record);
  return 0;
}

/* Whether the error only says that the hook used arrays or yielded. That does not stop the kernel.
 */
static bool is_refusal(lua_State *L) {
  const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
  return strstr(message, REFUSAL) || strstr(message, "attempt to yield");
}

static bool hook_raises(lua_State *L, lua_CFunction run, int64_t turn) {
  if (!has_users_hook(L) || lua_status(L) != LUA_OK || !lua_checkstack(L, 2)) return false;
  /* Stop the collector, since finalizers may not free arrays during a hook. */
  bool collects = lua_gc(L, LUA_GCISRUNNING) == 1;
  if (collects) lua_gc(L, LUA_GCSTOP);
  lua_pushcfunction(L, run);
  lua_pushinteger(L, turn);
  bool raised = lua_pcall(L, 1, 0, 0) != LUA_OK, stops = raised && !is_refusal(L);
  if (raised) lua_rawsetp(L, LUA_REGISTRYINDEX, &ERROR_KEY);
  if (collects) lua_gc(L, LUA_GCRESTART);
  return stops;
}

/* Runs the caller's hook and the main thread's. Ctrl-C sets the latter, even while a coroutine
 * runs. LuaJIT has one hook for all threads. */
static bool wants_stop(void *main_thread, int64_t turn) {
  Hooks before = hooks;
  if (before.has_error) return true;
  if (before.stops_for_any_hook) return has_users_hook(main_thread);
  hooks = (Hooks){.in_hook = main_thread};
  running_hooks++;
  lua_State *caller = before.caller;
  lua_State *last = caller && HOST.version == LUA_JIT ? caller : main_thread;
  bool stops = (caller && caller != last && hook_raises(caller, run_instructions, turn)) ||
               hook_raises(last, caller ? run_instructions : call_hook, turn);
  running_hooks--;
  hooks = before;
  hooks.has_error = stops && caller;
  return stops;
}

static bool has_stopped(void) {
  return hooks.has_error;
}

Watcher hooks_open(lua_State *L) {
  lua_pushboolean(L, false);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &ERROR_KEY);
  return (Watcher){wants_stop, has_stopped, host_main_thread(L)};
}
