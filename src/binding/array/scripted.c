#include "binding/array/scripted.h"

#include "base/embed.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/array/primitives.h"
#include "binding/gradients/recording.h"
#include "binding/script.h"

EMBED_TEXT(einsum_script, "lua/gpufunc/internal/einsum.lua");
EMBED_TEXT(fft_script, "lua/gpufunc/internal/fft.lua");
EMBED_TEXT(indexing_script, "lua/gpufunc/internal/indexing.lua");
EMBED_TEXT(linalg_script, "lua/gpufunc/internal/linalg.lua");
EMBED_TEXT(operators_script, "lua/gpufunc/internal/operators.lua");
EMBED_TEXT(order_script, "lua/gpufunc/internal/order.lua");
EMBED_TEXT(stand_ins_script, "lua/gpufunc/internal/stand_ins.lua");
EMBED_TEXT(utilities_script, "lua/gpufunc/internal/utilities.lua");

enum { MAX_OPTIONS = 8 };

static const struct {
  const char *name, *text;
} SCRIPTS[] = {[SCRIPT_EINSUM] = {"einsum", einsum_script},
               [SCRIPT_FFT] = {"fft", fft_script},
               [SCRIPT_INDEXING] = {"indexing", indexing_script},
               [SCRIPT_LINALG] = {"linalg", linalg_script},
               [SCRIPT_ORDER] = {"order", order_script},
               [SCRIPT_STAND_INS] = {"stand_ins", stand_ins_script},
               [SCRIPT_UTILITIES] = {"utilities", utilities_script}};

typedef enum { METHOD, FUNCTION, FUNCTION_OF_ARRAY } Kind;

static const struct {
  const char *name;
  ArrayScript script;
  Kind kind;
} FUNCTIONS[] = {
    {"einsum", SCRIPT_EINSUM, FUNCTION},
    {"put", SCRIPT_INDEXING, METHOD},
    {"add_at", SCRIPT_INDEXING, METHOD},
    {"take_along", SCRIPT_INDEXING, METHOD},
    {"sort", SCRIPT_ORDER, METHOD},
    {"argsort", SCRIPT_ORDER, METHOD},
    {"topk", SCRIPT_ORDER, METHOD},
    {"unique", SCRIPT_ORDER, METHOD},
    {"searchsorted", SCRIPT_ORDER, METHOD},
    {"histogram", SCRIPT_ORDER, METHOD},
    {"permutation", SCRIPT_ORDER, FUNCTION},
    {"triu", SCRIPT_UTILITIES, METHOD},
    {"tril", SCRIPT_UTILITIES, METHOD},
    {"flip", SCRIPT_UTILITIES, METHOD},
    {"diff", SCRIPT_UTILITIES, METHOD},
    {"pad", SCRIPT_UTILITIES, METHOD},
    {"map_rows", SCRIPT_UTILITIES, FUNCTION},
    {"eye", SCRIPT_UTILITIES, FUNCTION},
    {"allclose", SCRIPT_UTILITIES, FUNCTION},
    {"zeros_like", SCRIPT_UTILITIES, FUNCTION_OF_ARRAY},
    {"ones_like", SCRIPT_UTILITIES, FUNCTION_OF_ARRAY},
};

/* The scripts check their arguments with these, so that all messages read alike. */

static int fail(lua_State *L) {
  raise_error(L, "%s", lua_tostring(L, 1));
}

static int is_array(lua_State *L) {
  lua_pushboolean(L, array_test(L, 1) != NULL);
  return 1;
}

static int integer(lua_State *L) {
  lua_pushinteger(L, check_integer(L, 1, lua_tostring(L, 2)));
  return 1;
}

static int axis(lua_State *L) {
  lua_pushinteger(L, check_axis(L, 1, (int)lua_tointeger(L, 2)) + 1);
  return 1;
}

static int operand(lua_State *L) {
  array_push_view(L, array_check_operand(L, 2, lua_tostring(L, 3)));
  return 1;
}

static int indices(lua_State *L) {
  array_push_view(L, array_check_indices(L, 2, "the indices"));
  return 1;
}

/* Takes the options, or nil, and then the names that they may have. */
static int options(lua_State *L) {
  const char *names[MAX_OPTIONS + 1] = {0};
  for (int i = 0; i < MAX_OPTIONS; i++) names[i] = lua_tostring(L, i + 2);
  if (lua_isnil(L, 1)) {
    lua_newtable(L);
    return 1;
  }
  if (!lua_istable(L, 1)) raise_expected(L, 1, "the options", "a table");
  check_option_names(L, 1, names);
  lua_settop(L, 1);
  return 1;
}

/* Takes a name and a function, and gives what to call in its place while recording. */
static int handler_for(lua_State *L) {
  recording_tell(L, "handler_for", 2, 1);
  return 1;
}

void scripted_push_all(lua_State *L, ArrayScript script) {
  static const luaL_Reg HELPERS[] = {{"fail", fail},
                                     {"is_array", is_array},
                                     {"integer", integer},
                                     {"axis", axis},
                                     {"operand", operand},
                                     {"indices", indices},
                                     {"options", options},
                                     {"primitives", primitives_table},
                                     {"is_recording", recording_push_is_on},
                                     {"handler_for", handler_for},
                                     {NULL, NULL}};
  script_push_with(L, SCRIPTS[script].name, SCRIPTS[script].text, HELPERS);
}

void scripted_push(lua_State *L, ArrayScript script, const char *name) {
  scripted_push_all(L, script);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

static int call_scripted(lua_State *L) {
  lua_Integer row = lua_tointeger(L, lua_upvalueindex(1));
  if (FUNCTIONS[row].kind != FUNCTION) array_check(L, 1);
  scripted_push(L, FUNCTIONS[row].script, FUNCTIONS[row].name);
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

static int load_script(lua_State *L) {
  scripted_push_all(L, (ArrayScript)lua_tointeger(L, lua_upvalueindex(1)));
  return 1;
}

/* A module's own file requires its script by this name. */
static void preload(lua_State *L, ArrayScript script) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushfstring(L, "gpufunc.internal.%s", SCRIPTS[script].name);
  lua_pushinteger(L, script);
  lua_pushcclosure(L, load_script, 1);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

void scripted_open(lua_State *L, Tables tables) {
  script_push(L, "operators", operators_script);
  lua_pop(L, 1);
  preload(L, SCRIPT_FFT);
  preload(L, SCRIPT_LINALG);
  for (size_t row = 0; row < COUNT_OF(FUNCTIONS); row++) {
    lua_pushinteger(L, (lua_Integer)row);
    lua_pushcclosure(L, call_scripted, 1);
    lua_setfield(L, FUNCTIONS[row].kind == METHOD ? tables.methods : tables.module,
                 FUNCTIONS[row].name);
  }
}
