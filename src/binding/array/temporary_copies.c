/* Detects a lost write to a temporary copy by reading the caller's bytecode. */
#include "binding/array/temporary_copies.h"

#include "binding/arguments.h"
#include "binding/guards/dumps.h"
#include "binding/tables.h"
#include "compiler/bytecode/lost_writes.h"

static const char DUMPS_KEY = 0, ANSWERS_KEY = 0;

typedef struct {
  Arena arena;
  Bytes dump;
  int line;
  bool loses;
} Query;

static void search_code(void *context) {
  Query *query = context;
  Lines lines = proto_find_lost_writes(&query->arena, proto_read(&query->arena, query->dump));
  VEC_EACH (line, lines) query->loses |= *line == query->line;
}

/* Searches the bytecode dump at stack index `code` for a lost write on `line`. */
static bool line_loses_write(lua_State *L, int code, int line) {
  Query query = {.line = line};
  query.dump.bytes = lua_tolstring(L, code, &query.dump.length);
  Error error;
  bool ok = arena_run(&query.arena, search_code, &query, &error);
  arena_free(&query.arena);
  if (!ok) raise_error(L, "%s", error.message);
  return query.loses;
}

static void push_weak_table(lua_State *L) {
  weak_table_push(L, "v");
}

static int push_registered(lua_State *L, const char *key, void (*push_new)(lua_State *L)) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) != LUA_TNIL) return lua_gettop(L);
  push_new(L);
  lua_copy(L, -1, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, key);
  return lua_gettop(L);
}

/* Leaves several values on the stack. Answers are cached by dump and line, since a loop may ask at
 * every iteration. */
static bool caller_loses_write(lua_State *L) {
  lua_Debug caller;
  if (!lua_getstack(L, 1, &caller) || !lua_getinfo(L, "fl", &caller) || caller.currentline <= 0)
    return false;
  int function = lua_gettop(L), answers = push_registered(L, &ANSWERS_KEY, push_weak_table);
  dumps_push_code(L, push_registered(L, &DUMPS_KEY, dumps_push_new), function);
  int code = lua_gettop(L);
  lua_pushvalue(L, code);
  if (lua_rawget(L, answers) == LUA_TNIL) {
    lua_newtable(L);
    lua_pushvalue(L, code);
    lua_pushvalue(L, -2);
    lua_rawset(L, answers);
  }
  if (lua_rawgeti(L, -1, caller.currentline) != LUA_TNIL) return lua_toboolean(L, -1);
  bool loses = line_loses_write(L, code, caller.currentline);
  lua_pushboolean(L, loses);
  lua_rawseti(L, -3, caller.currentline);
  return loses;
}

void check_write_is_kept(lua_State *L, Array *copy, const char *method) {
  if (method && !method_writes(method)) return;
  int top = lua_gettop(L);
  check_stack(L, LUA_MINSTACK);
  if (caller_loses_write(L))
    raise_error(
        L,
        "take and compress give a copy, so %s on it would be lost: to change the array, use "
        "x:assign(gpu.where(mask, value, x)) or a kernel; to change the copy, put it in a "
        "variable first",
        method ? method : "an assignment");
  lua_settop(L, top);
  copy->is_picked = false;
}
