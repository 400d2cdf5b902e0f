/* Implements the parts of Lua 5.4's API that are too long to be inline in api.h. */
#include "binding/cdata.h"
#include "binding/script.h"

#include <string.h>

static const char THREAD_KEY = 0;

/* LuaJIT has no way to find the main thread. Its hook belongs to the state, so any thread will do.
 */
lua_State *host_main_thread(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &THREAD_KEY) == LUA_TNIL) {
    lua_newthread(L);
    lua_copy(L, -1, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &THREAD_KEY);
  }
  lua_State *thread = lua_tothread(L, -1);
  lua_pop(L, 1);
  return thread;
}

/* Pushes the function of a chunk, which is loaded once in each state. */
static void push_chunk(lua_State *L, const char *text) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, text) != LUA_TNIL) return;
  if (luaL_loadbufferx(L, text, strlen(text), "=gpufunc.api", "t") != LUA_OK) lua_error(L);
  lua_copy(L, -1, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, text);
}

/* ---- Closing ---- */

/* The function runs as a closure, whose upvalue receives the one value to be closed. An embedded
 * chunk calls it, so that errors still find the user's line. */
int host_call_closing(lua_State *L, lua_CFunction function) {
  static const char CALL[] = "local function pass(...) return ... end "
                             "return pass((function(f, ...) return pass(f(...)) end)(...))";
  int count = lua_gettop(L);
  lua_pushnil(L);
  lua_pushcclosure(L, function, 1);
  push_chunk(L, CALL);
  lua_pushvalue(L, -2);
  lua_rotate(L, 1, 3);
  int status = lua_pcall(L, count + 1, LUA_MULTRET, 0), top = lua_gettop(L);
  lua_getupvalue(L, 1, 1);
  if (!lua_isnil(L, -1)) luaL_callmeta(L, -1, "__close");
  lua_settop(L, top);
  return status == LUA_OK ? top - 1 : lua_error(L);
}

void jit_toclose(lua_State *L, int index) {
  lua_copy(L, index, lua_upvalueindex(1));
}

void jit_rotate(lua_State *L, int index, int count) {
  index = lua_absindex(L, index);
  if (count < 0) count += lua_gettop(L) - index + 1;
  for (; count > 0; count--) lua_insert(L, index);
}

/* ---- Values ---- */

bool jit_cdata_to_integer(lua_State *L, int index, lua_Integer *integer) {
  int64_t bits = 0;
  bool is_integer = cdata_test_integer(L, index, &bits) != DTYPE_NONE;
  *integer = bits;
  return is_integer;
}

lua_Number jit_cdata_to_number(lua_State *L, int index) {
  int64_t bits = 0;
  return cdata_test_integer(L, index, &bits) == DTYPE_U64 ? (double)(uint64_t)bits : (double)bits;
}

void jit_push_cdata(lua_State *L, lua_Integer integer) {
  cdata_push_integer(L, DTYPE_I64, integer);
}

static void push_standard(lua_State *L, const char *name) {
  host_push_standard_library(L);
  lua_getfield(L, -1, name);
  lua_replace(L, -2);
}

const char *jit_tolstring(lua_State *L, int index, size_t *length) {
  index = lua_absindex(L, index);
  push_standard(L, "tostring");
  lua_pushvalue(L, index);
  lua_call(L, 1, 1);
  if (!lua_isstring(L, -1)) luaL_error(L, "'__tostring' must return a string");
  return lua_tolstring(L, -1, length);
}

int jit_compare(lua_State *L, int left, int right, int op) {
  if (op == LUA_OPEQ) return lua_equal(L, left, right);
  if (op == LUA_OPLT) return lua_lessthan(L, left, right);
  left = lua_absindex(L, left), right = lua_absindex(L, right);
  push_chunk(L, "local a, b = ... return a <= b");
  lua_pushvalue(L, left);
  lua_pushvalue(L, right);
  lua_call(L, 2, 1);
  int holds = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return holds;
}

void jit_arith(lua_State *L, int op) {
  static const char *const NAMES[] = {
      [LUA_OPBAND] = "__band", [LUA_OPBOR] = "__bor", [LUA_OPBXOR] = "__bxor",
      [LUA_OPSHL] = "__shl",   [LUA_OPSHR] = "__shr", [LUA_OPBNOT] = "__bnot"};
  int count = op == LUA_OPBNOT ? 1 : 2;
  script_push_library(L);
  lua_getfield(L, -1, NAMES[op]);
  lua_replace(L, -2);
  lua_insert(L, -count - 1);
  lua_call(L, count, 1);
}

/* ---- Tables ---- */

lua_Integer jit_len(lua_State *L, int index) {
  if (!luaL_callmeta(L, index, "__len")) return (lua_Integer)lua_rawlen(L, index);
  int is_integer;
  lua_Integer length = lua_tointegerx(L, -1, &is_integer);
  if (!is_integer) luaL_error(L, "object length is not an integer");
  lua_pop(L, 1);
  return length;
}

int jit_getsubtable(lua_State *L, int index, const char *key) {
  index = lua_absindex(L, index);
  if (lua_getfield(L, index, key) == LUA_TTABLE) return true;
  lua_newtable(L);
  lua_copy(L, -1, -2);
  lua_setfield(L, index, key);
  return false;
}

int jit_newmetatable(lua_State *L, const char *name) {
  if (!(luaL_newmetatable)(L, name)) return false;
  lua_pushstring(L, name);
  lua_setfield(L, -2, "__name");
  return true;
}

void jit_requiref(lua_State *L, const char *name, lua_CFunction open, int is_global) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  if (lua_getfield(L, -1, name) != LUA_TTABLE) {
    lua_pushcfunction(L, open);
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
    lua_copy(L, -1, -2);
    lua_setfield(L, -3, name);
  }
  lua_replace(L, -2);
  if (is_global) lua_pushvalue(L, -1), lua_setglobal(L, name);
}

void jit_setiuservalue(lua_State *L, int index, int n) {
  lua_getfenv(L, index);
  lua_insert(L, -2);
  lua_rawseti(L, -2, n);
  lua_pop(L, 1);
}

/* ---- Functions ---- */

static inline bool is_lua_function(lua_State *L, int index) {
  return lua_isfunction(L, index) && !lua_iscfunction(L, index);
}

static inline bool has_upvalue(lua_State *L, int function, int n) {
  if (!(lua_getupvalue)(L, function, n)) return false;
  lua_pop(L, 1);
  return true;
}

/* Takes a number that is not that of a real upvalue. */
static inline bool is_environment(lua_State *L, int function, int n) {
  return is_lua_function(L, function) && (n == 1 || has_upvalue(L, function, n - 1));
}

const char *jit_getupvalue(lua_State *L, int function, int n) {
  const char *name = (lua_getupvalue)(L, function, n);
  if (name || !is_environment(L, function, n)) return name;
  lua_getfenv(L, function);
  return "_ENV";
}

const char *jit_setupvalue(lua_State *L, int function, int n) {
  const char *name = (lua_setupvalue)(L, function, n);
  if (name || !is_environment(L, function, n)) return name;
  if (lua_istable(L, -1))
    lua_setfenv(L, function);
  else
    lua_pop(L, 1);
  return "_ENV";
}

/* An address inside the environment's table differs from that of every object and real upvalue. */
void *jit_upvalueid(lua_State *L, int function, int n) {
  if (has_upvalue(L, function, n)) return (lua_upvalueid)(L, function, n);
  lua_getfenv(L, function);
  char *table = (char *)lua_topointer(L, -1);
  lua_pop(L, 1);
  return table + 1;
}

static void describe_function(lua_State *L, int function, lua_Debug *info) {
  lua_pushvalue(L, function);
  lua_getinfo(L, ">S", info);
}

/* No chunk can define a function on line -1. */
bool host_is_builtin_bytecode(lua_State *L, int index) {
  if (!is_lua_function(L, index)) return false;
  lua_Debug info;
  describe_function(L, index, &info);
  return info.linedefined == -1;
}

/* A builtin in assembly has no C function, but `tostring` shows its number. */
void host_push_code(lua_State *L, int index) {
  union {
    lua_CFunction function;
    void *address;
  } code = {lua_tocfunction(L, index)};
  if (code.function) {
    lua_pushlightuserdata(L, code.address);
  } else if (host_is_builtin_bytecode(L, index)) {
    lua_Debug info;
    describe_function(L, index, &info);
    lua_pushstring(L, info.short_src);
  } else {
    luaL_tolstring(L, index, NULL);
  }
}
