/* gpu.compile. The function that it returns is made in internal/compile.lua. */
#include "base/embed.h"
#include "base/hash.h"
#include "binding/arguments.h"
#include "binding/gradients/recording.h"
#include "binding/groups.h"
#include "binding/guards/variants.h"
#include "binding/hooks.h"
#include "binding/programs/execute.h"
#include "binding/programs/watch.h"
#include "binding/script.h"

#include <string.h>

EMBED_TEXT(compile_script, "lua/gpufunc/internal/compile.lua");

enum { STRICT = 1, FAMILY, FUNCTION };
enum { FAMILY_DEPTH = 3, FAMILY_UPVALUES = 8 };

/* Raises at the position that the reason starts with. */
static void refuse_host_call(lua_State *L, const char *reason) {
  static const char REFUSAL[] = "cannot translate a call to ";
  const char *what = strstr(reason, REFUSAL);
  if (!what || !(strstr(what, "the C function") || strstr(what, " print, "))) return;
  lua_pushlstring(L, reason, (size_t)(what - reason));
  lua_pushfstring(L, "gpufunc: cannot compile a call to %s", what + strlen(REFUSAL));
  lua_concat(L, 2);
  lua_error(L);
}

static int attempt(lua_State *L) {
  int top = lua_gettop(L);
  if (!lua_isfunction(L, FUNCTION) || lua_iscfunction(L, FUNCTION) || recording_is_on(L))
    return top - FAMILY;
  Attempt whole = {.family = (uint8_t)lua_tointeger(L, FAMILY)};
  check_stack(L, top + LUA_MINSTACK);
  lua_pushboolean(L, false);
  for (int i = FUNCTION; i <= top; i++) lua_pushvalue(L, i);
  int count = attempt_program(L, &whole, top - FUNCTION);
  if (whole.ending == ATTEMPT_DONE) return count + 1;
  lua_settop(L, top);
  bool is_strict = lua_toboolean(L, STRICT);
  if (is_strict && (whole.ending == ATTEMPT_FAILED || has_users_hook(L)))
    refuse_host_call(L, whole.reason);
  watch_start(L, is_strict);
  return top - FAMILY;
}

/* Hashes the code of the functions that the one on top of the stack wraps. */
static uint64_t hash_wrapped(lua_State *L, uint64_t hash, int depth) {
  check_stack(L, LUA_MINSTACK);
  for (int i = 1; depth > 0 && i <= FAMILY_UPVALUES && lua_getupvalue(L, -1, i); i++) {
    if (lua_isfunction(L, -1) && !lua_iscfunction(L, -1)) {
      size_t size;
      variants_push_dump(L, lua_gettop(L));
      const char *dump = lua_tolstring(L, -1, &size);
      hash = hash_bytes(hash, dump, size);
      lua_pop(L, 1);
      hash = hash_wrapped(L, hash, depth - 1);
    }
    lua_pop(L, 1);
  }
  return hash;
}

static int compile(lua_State *L) {
  static const luaL_Reg HELPERS[] = {{"attempt", attempt}, {NULL, NULL}};
  lua_settop(L, 2);
  if (!lua_isfunction(L, 1) && luaL_getmetafield(L, 1, "__call") == LUA_TNIL)
    raise_expected(L, 1, "what is compiled", "a function");
  if (!lua_isnil(L, 2) && !lua_istable(L, 2)) raise_expected(L, 2, "the options", "a table");
  if (lua_istable(L, 2)) check_option_names(L, 2, (const char *const[]){"strict", NULL});
  script_push_with(L, "compile", compile_script, HELPERS);
  lua_pushvalue(L, 1);
  lua_pushinteger(L, (uint8_t)hash_wrapped(L, 0, FAMILY_DEPTH));
  int type = lua_istable(L, 2) ? lua_getfield(L, 2, "strict") : (lua_pushnil(L), LUA_TNIL);
  if (type != LUA_TNIL && type != LUA_TBOOLEAN)
    raise_expected(L, -1, "the option 'strict'", "true or false");
  lua_pushboolean(L, HOST.version == LUA_JIT);
  lua_call(L, 4, 1);
  return 1;
}

void compile_open(lua_State *L, Tables tables) {
  static const luaL_Reg FUNCTIONS[] = {{"compile", compile}, {NULL, NULL}};
  add_functions(L, tables.module, FUNCTIONS);
}
