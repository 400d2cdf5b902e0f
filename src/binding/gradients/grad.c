/* gpu.grad and its relatives, and the helpers of the scripts that implement them. */
#include "base/embed.h"
#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/array/primitives.h"
#include "binding/array/scripted.h"
#include "binding/function/libraries.h"
#include "binding/gradients/launches.h"
#include "binding/gradients/layouts.h"
#include "binding/gradients/recording.h"
#include "binding/gradients/tracked.h"
#include "binding/groups.h"
#include "binding/script.h"
#include "binding/state.h"
#include "ops/ops.h"

#include <string.h>

EMBED_TEXT(tape_script, "lua/gpufunc/internal/gradients/tape.lua");
EMBED_TEXT(checkpoints_script, "lua/gpufunc/internal/gradients/checkpoints.lua");
EMBED_TEXT(steps_script, "lua/gpufunc/internal/gradients/steps.lua");
EMBED_TEXT(numbers_script, "lua/gpufunc/internal/gradients/numbers.lua");
EMBED_TEXT(reductions_script, "lua/gpufunc/internal/gradients/reductions.lua");
EMBED_TEXT(algebra_script, "lua/gpufunc/internal/gradients/algebra.lua");
EMBED_TEXT(derivatives_script, "lua/gpufunc/internal/gradients/derivatives.lua");
EMBED_TEXT(grad_script, "lua/gpufunc/internal/gradients/grad.lua");

static void push_script(lua_State *L, const char *name);

static int load_script(lua_State *L) {
  push_script(L, lua_tostring(L, 1));
  return 1;
}

static int load_derivatives(lua_State *L) {
  push_script(L, "derivatives");
  return 1;
}

static int fail(lua_State *L) {
  if (!lua_isstring(L, 2)) raise_error(L, "%s", lua_tostring(L, 1));
  lua_pushfstring(L, "%sgpufunc: %s", lua_tostring(L, 2), lua_tostring(L, 1));
  return lua_error(L);
}

static int is_array(lua_State *L) {
  lua_pushboolean(L, array_is(L, 1));
  return 1;
}

static int metatable_of(lua_State *L) {
  if (!lua_getmetatable(L, 1)) lua_pushnil(L);
  return 1;
}

static int after_call(lua_State *L, int status, lua_KContext context) {
  (void)status, (void)context;
  return lua_gettop(L);
}

/* Calls from C, where observe.c does not see the call. The callee may yield. */
static int call(lua_State *L) {
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, after_call);
  return lua_gettop(L);
}

static int is_same(lua_State *L) {
  lua_pushboolean(L, lua_rawequal(L, 1, 2));
  return 1;
}

static int prelude(lua_State *L) {
  library_push(L, LIBRARY_PRELUDE);
  return 1;
}

static int linalg(lua_State *L) {
  scripted_push_all(L, SCRIPT_LINALG);
  return 1;
}

static int name_of(lua_State *L) {
  if (!lua_iscfunction(L, 1)) return 0;
  library_push_name(L, 1);
  return 1;
}

/* ---- The recording ---- */

static int call_recorded(lua_State *L) {
  recording_call(L, true, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

static int call_paused(lua_State *L) {
  recording_call(L, false, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

/* Calls a function as pcall does. Then only numbers of the levels in argument 1 stay tracked. */
static int call_and_settle(lua_State *L) {
  lua_Integer levels = lua_tointeger(L, 1);
  holders_begin(L);
  lua_replace(L, 1);
  bool ok = lua_pcall(L, lua_gettop(L) - 2, 1, 0) == LUA_OK;
  lua_pushvalue(L, 1);
  holders_end(L, levels);
  lua_pushboolean(L, ok);
  lua_replace(L, 1);
  return 2;
}

static int track(lua_State *L) {
  lua_settop(L, 2);
  tracked_push(L, lua_tonumber(L, 1));
  return 1;
}

/* Gives the plain value, and the variable if it is a tracked number. */
static int untrack(lua_State *L) {
  lua_settop(L, 1);
  return tracked_push_plain(L, 1) ? (lua_getiuservalue(L, 1, 1), 2) : 1;
}

static int hold(lua_State *L) {
  lua_settop(L, 1);
  if (!lua_isnil(L, 1) && lua_type(L, 1) != LUA_TNUMBER) holders_add(L, 1);
  return 1;
}

static int is_held(lua_State *L) {
  lua_pushboolean(L, holders_push(L) && (lua_pushvalue(L, 1), lua_rawget(L, -2) != LUA_TNIL));
  return 1;
}

/* ---- The rest ---- */

static int argument_limit(lua_State *L) {
  lua_pushinteger(L,
                  (lua_Integer)(check_device(L, 1)->target.max_argument_bytes / sizeof(int64_t)));
  return 1;
}

static int bytes_in_use(lua_State *L) {
  size_t bytes = 0;
  for (const Context *context = state_runtime(L)->contexts; context; context = context->next)
    bytes += context->bytes.now;
  lua_pushinteger(L, (lua_Integer)bytes);
  return 1;
}

/* Gives each row of the table of operations: the name of its rule, or why it has none. */
static int list_operations(lua_State *L) {
  lua_newtable(L);
  for (const ArrayOp *op = array_ops; op < array_ops + OP_COUNT; op++) {
    lua_newtable(L);
    lua_pushstring(L, op->derivative);
    lua_setfield(L, -2, "rule");
    lua_pushstring(L, op->lacks_derivative);
    lua_setfield(L, -2, "reason");
    lua_setfield(L, -2, op->name);
  }
  return 1;
}

/* The tape has all of gpu.grad's state, and is loaded only when a gradient runs plainly. */
static int call_tape(lua_State *L, const char *name) {
  push_script(L, "derivatives");
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
  lua_insert(L, 1);
  return call_paused(L);
}

static int differentiate(lua_State *L) {
  return call_tape(L, "differentiate");
}

static int checkpoint(lua_State *L) {
  return call_tape(L, "checkpoint");
}

static int detach(lua_State *L) {
  lua_settop(L, 1);
  if (!array_is(L, 1)) return tracked_push_plain(L, 1), 1;
  lua_pushcfunction(L, layout_snapshot);
  lua_insert(L, 1);
  return call_paused(L);
}

static void push_script(lua_State *L, const char *name) {
  static const struct {
    const char *name, *text;
  } SCRIPTS[] = {{"tape", tape_script},
                 {"steps", steps_script},
                 {"numbers", numbers_script},
                 {"reductions", reductions_script},
                 {"algebra", algebra_script},
                 {"derivatives", derivatives_script},
                 {"checkpoints", checkpoints_script},
                 {"grad", grad_script}};
  static const luaL_Reg HELPERS[] = {{"load", load_script},
                                     {"fail", fail},
                                     {"is_array", is_array},
                                     {"metatable", metatable_of},
                                     {"name_of", name_of},
                                     {"is_differentiating", recording_push_is_on},
                                     {"call", call},
                                     {"is_same", is_same},
                                     {"linalg", linalg},
                                     {"prelude", prelude},
                                     {"primitives", primitives_table},
                                     {"recorded", call_recorded},
                                     {"paused", call_paused},
                                     {"settled", call_and_settle},
                                     {"track", track},
                                     {"untrack", untrack},
                                     {"hold", hold},
                                     {"is_held", is_held},
                                     {"serial", layout_serial},
                                     {"layout", layout_describe},
                                     {"view", layout_view},
                                     {"snapshot", layout_snapshot},
                                     {"span", layout_span},
                                     {"anchor", layout_anchor},
                                     {"argument_limit", argument_limit},
                                     {"bytes_in_use", bytes_in_use},
                                     {"operations", list_operations},
                                     {"launch", launch_step},
                                     {"derive", derive_program},
                                     {"differentiate", differentiate},
                                     {"checkpoint", checkpoint},
                                     {"detach", detach},
                                     {NULL, NULL}};
  size_t i = 0;
  while (strcmp(SCRIPTS[i].name, name) != 0) i++;
  script_push_with(L, name, SCRIPTS[i].text, HELPERS);
}

static int load_grad(lua_State *L) {
  push_script(L, "grad");
  return 1;
}

static int call_named(lua_State *L) {
  load_grad(L);
  lua_getfield(L, -1, lua_tostring(L, lua_upvalueindex(1)));
  lua_remove(L, -2);
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, 1);
  return 1;
}

void grad_open(lua_State *L, Tables tables) {
  static const char *const NAMES[] = {"grad", "value_and_grad", "detach", "checkpoint", NULL};
  add_named(L, tables.module, call_named, NAMES);
  lua_pushcfunction(L, load_grad);
  lua_setfield(L, LUA_REGISTRYINDEX, GRAD_LOADER);
  tracked_open(L, tables.metatable);
  recording_open(L, load_derivatives);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, load_derivatives);
  lua_setfield(L, -2, "gpufunc.internal.derivatives");
  lua_pop(L, 1);
}
