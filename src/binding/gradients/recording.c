#include "binding/gradients/recording.h"

#include "binding/errors.h"
#include "binding/gradients/observe.h"
#include "binding/hooks.h"
#include "binding/names.h"
#include "binding/traces.h"

static const char DERIVATIVES_KEY = 0, SUBSTITUTES_KEY = 0;

/* A recording cannot yield, so those of one OS thread nest. The user's hook runs from ours. */
static _Thread_local struct {
  int depth;
  lua_Hook users_hook;
  int users_mask, users_count, countdown;
} recording;

static void push_from_script(lua_State *L, const char *name) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &DERIVATIVES_KEY) == LUA_TFUNCTION) {
    lua_call(L, 0, 1);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &DERIVATIVES_KEY);
  }
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

void recording_open(lua_State *L, lua_CFunction load_derivatives) {
  lua_pushcfunction(L, load_derivatives);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &DERIVATIVES_KEY);
}

/* The script's two tables of substitutes fill themselves through __index. That is called by hand,
 * since inside a hook LuaJIT would put a metamethod's frame over the values pushed here. */
static void substitute(lua_State *L, bool has_tracked_argument) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &SUBSTITUTES_KEY) == LUA_TNIL) {
    lua_pop(L, 1);
    push_from_script(L, "substitutes");
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &SUBSTITUTES_KEY);
  }
  lua_rawgeti(L, -1, has_tracked_argument ? 1 : 2);
  lua_pushvalue(L, -3);
  if (lua_rawget(L, -2) != LUA_TNIL) return;
  luaL_getmetafield(L, -2, "__index");
  lua_pushvalue(L, -3);
  lua_pushvalue(L, -6);
  lua_call(L, 2, 1);
}

void recording_hook(lua_State *L, lua_Debug *event) {
  if (recording.depth == 0) { /* a coroutine has outlived the recording */
    lua_sethook(L, NULL, 0, 0);
    return;
  }
  bool is_count = event->event == LUA_HOOKCOUNT, is_waiting = hooks_are_running(L);
  if (is_count && !is_waiting) observe_instruction(L, event, substitute);
  bool is_call = event->event == LUA_HOOKCALL;
  if (is_call) traces_drop_for_call(L, event);
  if (!recording.users_hook || (is_call && !(recording.users_mask & LUA_MASKCALL))) return;
  if (is_count &&
      (!(recording.users_mask & LUA_MASKCOUNT) || (--recording.countdown > 0 && !is_waiting)))
    return;
  if (is_count) recording.countdown = recording.users_count;
  recording.users_hook(L, event);
}

static void switch_on(lua_State *L) {
  bool has_users = has_users_hook(L);
  recording.users_hook = has_users ? lua_gethook(L) : NULL;
  recording.users_mask = has_users ? lua_gethookmask(L) : 0;
  recording.users_count = lua_gethookcount(L);
  if (recording.countdown > recording.users_count) recording.countdown = recording.users_count;
  lua_sethook(L, recording_hook, recording.users_mask | LUA_MASKCOUNT | TRACES_MASK, 1);
}

/* Returns false if other code has replaced the hook, as Ctrl-C does. */
static bool switch_off(lua_State *L) {
  if (!recording_is_on(L)) return false;
  lua_sethook(L, recording.users_hook, recording.users_mask, recording.users_count);
  return true;
}

void recording_call(lua_State *L, bool is_on, int arguments, int results) {
  if (is_on == recording_is_on(L)) {
    lua_call(L, arguments, results);
    return;
  }
  bool resumes = is_on && traces_pause(L);
  void (*on_call)(lua_State *) = hooks.on_call;
  hooks.on_call = NULL;
  recording.depth++;
  if (is_on)
    switch_on(L);
  else
    switch_off(L);
  int status = lua_pcall(L, arguments, results, 0);
  bool is_whole = is_on ? switch_off(L) : (switch_on(L), true);
  recording.depth--;
  hooks.on_call = on_call;
  if (resumes) traces_resume(L);
  if (status != LUA_OK) lua_error(L);
  if (!is_whole) raise_error(L, "a function that is differentiated cannot call debug.sethook");
}

int recording_push_is_on(lua_State *L) {
  lua_pushboolean(L, recording_is_on(L));
  return 1;
}

void recording_tell(lua_State *L, const char *name, int arguments, int results) {
  push_from_script(L, name);
  lua_insert(L, -1 - arguments);
  recording_call(L, false, arguments, results);
}

/* The first upvalue is the original's own, since the original runs in this frame. The handler is
 * false for a function whose parts record themselves. */
enum { ORIGINAL = 2, NAME, HANDLER };

static int enter(lua_State *L) {
  if (recording_is_on(L) && lua_isnil(L, lua_upvalueindex(HANDLER))) {
    lua_pushvalue(L, lua_upvalueindex(NAME));
    lua_pushvalue(L, lua_upvalueindex(ORIGINAL));
    recording_tell(L, "handler_for", 2, 1);
    lua_replace(L, lua_upvalueindex(HANDLER));
  }
  if (!recording_is_on(L) || !lua_toboolean(L, lua_upvalueindex(HANDLER)))
    return lua_tocfunction(L, lua_upvalueindex(ORIGINAL))(L);
  lua_pushvalue(L, lua_upvalueindex(HANDLER));
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

void recording_intercept(lua_State *L, int table, const char *prefix) {
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (!lua_iscfunction(L, -1)) continue;
    lua_pushvalue(L, -2);
    if (!lua_getupvalue(L, -2, 1)) lua_pushnil(L);
    lua_pushvalue(L, -3);
    lua_pushfstring(L, "%s%s", prefix, lua_tostring(L, -3));
    lua_pushnil(L);
    lua_pushcclosure(L, enter, HANDLER);
    lua_rawset(L, table);
  }
}
