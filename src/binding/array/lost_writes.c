#include "binding/array/lost_writes.h"

#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/guards/dumps.h"
#include "compiler/bytecode/lost_writes.h"

static const char DUMPS_KEY = 0, ANSWERS_KEY = 0;

typedef struct {
  Arena arena;
  Bytes dump;
  int line;
  LineWrites writes;
} Query;

static void search_code(void *context) {
  Query *query = context;
  query->writes =
      proto_line_writes(&query->arena, proto_read(&query->arena, query->dump), query->line, true);
}

/* Pushes a userdata with the LineWrites of a line of the bytecode dump at stack index `code`. */
static void push_line_writes(lua_State *L, int code, int line) {
  Query query = {.line = line};
  query.dump.bytes = lua_tolstring(L, code, &query.dump.length);
  Error error;
  bool ok = arena_run(&query.arena, search_code, &query, &error);
  arena_free(&query.arena);
  if (!ok) raise_error(L, "%s", error.message);
  *(LineWrites *)lua_newuserdatauv(L, sizeof query.writes, 0) = query.writes;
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

/* Answers are cached by dump and line, since a loop may ask at every iteration. */
static LineWrites caller_writes(lua_State *L, lua_Debug *caller) {
  int top = lua_gettop(L);
  check_stack(L, LUA_MINSTACK);
  if (!lua_getstack(L, 1, caller) || !lua_getinfo(L, "l", caller) || caller->currentline <= 0)
    return (LineWrites){0};
  lua_getinfo(L, "f", caller);
  int answers = push_registered(L, &ANSWERS_KEY, push_weak_table);
  dumps_push_code(L, push_registered(L, &DUMPS_KEY, dumps_push_new), top + 1);
  int code = lua_gettop(L);
  lua_pushvalue(L, code);
  if (lua_rawget(L, answers) == LUA_TNIL) {
    lua_newtable(L);
    lua_pushvalue(L, code);
    lua_pushvalue(L, -2);
    lua_rawset(L, answers);
  }
  if (lua_rawgeti(L, -1, caller->currentline) == LUA_TNIL) {
    push_line_writes(L, code, caller->currentline);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -4, caller->currentline);
  }
  LineWrites writes = *(LineWrites *)lua_touserdata(L, -1);
  lua_settop(L, top);
  return writes;
}

void note_copy_of_caller(lua_State *L, Array *copy) {
  lua_Debug caller;
  copy->is_picked = true;
  if (lua_getstack(L, 1, &caller) && lua_getinfo(L, "l", &caller))
    copy->picked_line = (uint16_t)caller.currentline;
}

void check_write_is_kept(lua_State *L, Array *copy, const char *method) {
  if (method && !method_writes(method)) return;
  lua_Debug caller;
  LineWrites writes = caller_writes(L, &caller);
  /* In bytecode, x[mask] looks like list[k], so it counts only on the line that made the copy. */
  if (writes.to_copy ||
      (writes.to_possible_copy && copy->picked_line == (uint16_t)caller.currentline))
    raise_error(
        L,
        "this is a copy, made by take, compress, a mask, an index array or a reshape that the "
        "strides do not allow, so %s on it would be lost: to change the array, write x[mask] = "
        "value, x:put(indices, values) or x:assign(y); to change the copy, put it in a variable "
        "first",
        method ? method : "an assignment");
  copy->is_picked = false;
}

void copy_pending_values(lua_State *L, const Array *target) {
  /* The target and the array that it is a view of hold two references. */
  if (!target->storage || target->storage->references <= 2) return;
  lua_Debug caller;
  LineWrites writes = caller_writes(L, &caller);
  for (int i = 0; i < writes.pending_count; i++) {
    int slot = writes.pending[i] + 1;
    const char *name = lua_getlocal(L, &caller, slot);
    if (!name) return;
    /* In another statement of the line, the register may be a variable's. */
    bool is_temporary = name[0] == '(';
    const Array *value = is_temporary && !array_is_freed(L, -1) ? array_test(L, -1) : NULL;
    int top = lua_gettop(L);
    if (value && value->storage == target->storage && array_may_overlap(value, target)) {
      array_push_moved(L, value, value->device);
      lua_setlocal(L, &caller, slot);
    }
    lua_settop(L, top - 1);
  }
}
