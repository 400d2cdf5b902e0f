/* Creates, recognises and frees the userdata of arrays. */
#include "binding/array/array_value.h"

#include "binding/errors.h"
#include "binding/state.h"
#include "ops/transfer/transfer.h"
#include "runtime/graph/part.h"

#include <stdio.h>
#include <string.h>

/* Its address is the metatable's key in the registry, and marks the userdata that are arrays. */
static const char ARRAY_KEY = 0;

typedef struct {
  const char *mark;
  Array array;
} Handle;

static inline Handle *handle_at(lua_State *L, int index) {
  Handle *handle = lua_touserdata(L, index);
  return handle && lua_rawlen(L, index) == sizeof *handle && handle->mark == &ARRAY_KEY ? handle
                                                                                        : NULL;
}

bool array_is(lua_State *L, int index) {
  return handle_at(L, index) != NULL;
}

bool array_is_freed(lua_State *L, int index) {
  const Handle *handle = handle_at(L, index);
  return handle && !handle->array.storage;
}

Array *array_peek(lua_State *L, int index) {
  Handle *handle = handle_at(L, index);
  return handle && handle->array.storage ? &handle->array : NULL;
}

Array *array_test_picked(lua_State *L, int index) {
  Handle *handle = handle_at(L, index);
  return handle && handle->array.is_picked ? &handle->array : NULL;
}

static inline bool is_awaited(const Array *array) {
  return array->storage && array->storage->part && array->storage->part->is_awaited;
}

/* g:sync returns while ghosts still travel, so any other use of the field finishes it first. */
__attribute__((noinline)) static void await_ghosts(lua_State *L) {
  check_stack(L, 1);
  lua_getfield(L, LUA_REGISTRYINDEX, AWAIT_GHOSTS_KEY);
  lua_call(L, 0, 0);
}

Array *array_test(lua_State *L, int index) {
  Handle *handle = handle_at(L, index);
  if (!handle) return NULL;
  if (is_awaited(&handle->array)) await_ghosts(L);
  if (!handle->array.storage) raise_error(L, "the array has been freed");
  return &handle->array;
}

__attribute__((noinline)) static _Noreturn void raise_not_array(lua_State *L, int index) {
  char what[32] = "the value";
  if (index > 0) (void)snprintf(what, sizeof what, "argument %d", index);
  lua_Debug call;
  bool by_dot = index == 1 && lua_getstack(L, 0, &call) && lua_getinfo(L, "n", &call) &&
                !strcmp(call.namewhat, "field");
  raise_expected(L, index, what,
                 by_dot ? "an array (a method takes a colon: x:name(...))" : "an array");
}

Array *array_check(lua_State *L, int index) {
  Array *array = array_test(L, index);
  if (!array) raise_not_array(L, index);
  return array;
}

Array *array_check_again(lua_State *L, int index) {
  Array *array = &((Handle *)lua_touserdata(L, index))->array;
  return array->storage && !is_awaited(array) ? array : array_check(L, index);
}

static int free_array(lua_State *L) {
  Handle *handle = handle_at(L, 1);
  if (!handle) raise_expected(L, 1, "what is freed", "an array");
  if (hooks_are_running(L)) hooks_refuse_entry(L);
  if (is_awaited(&handle->array)) await_ghosts(L);
  array_release(&handle->array);
  return 0;
}

/* A hook may not enter the runtime, so there the array moves to new garbage, to be finalized by a
 * later collection. */
static int finalize_array(lua_State *L) {
  Handle *handle = handle_at(L, 1);
  if (!handle) return free_array(L);
  if (!hooks_are_running(L)) {
    array_release(&handle->array);
    return 0;
  }
  *(Handle *)lua_newuserdatauv(L, sizeof *handle, 0) = *handle;
  handle->array.storage = NULL;
  array_push_metatable(L);
  lua_setmetatable(L, -2);
  return 0;
}

void array_value_open(lua_State *L, int methods) {
  static const luaL_Reg METAMETHODS[] = {
      {"__gc", finalize_array}, {"__close", free_array}, {NULL, NULL}};
  lua_pushcfunction(L, free_array);
  lua_setfield(L, methods, "free");
  lua_newtable(L);
  luaL_setfuncs(L, METAMETHODS, 0);
  lua_pushliteral(L, ARRAY_TYPE);
  lua_setfield(L, -2, "__name");
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &ARRAY_KEY);
}

void array_push_metatable(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &ARRAY_KEY);
}

void array_push_blanks(lua_State *L, Runtime *runtime, Array **blanks, int count) {
  state_relieve_pressure(L, runtime);
  for (int i = 0; i < count; i++) {
    Handle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
    handle->mark = &ARRAY_KEY;
    handle->array.storage = NULL;
    handle->array.is_picked = false;
    handle->array.picked_line = 0;
    array_push_metatable(L);
    lua_setmetatable(L, -2);
    blanks[i] = &handle->array;
  }
}

Array *array_push_blank(lua_State *L) {
  Array *blank;
  array_push_blanks(L, state_runtime(L), &blank, 1);
  return blank;
}

Array *array_push_view(lua_State *L, const Array *array) {
  Array *view = array_push_blank(L);
  ATTEMPT(L, array_check_live(array, &error));
  array_share(view, array);
  return view;
}

Array *array_push_bytes(lua_State *L, Device *device, DType dtype, const void *bytes,
                        const Shape *shape) {
  Array *array = array_push_blank(L);
  ATTEMPT(L, array_create(array, state_context(L, device), dtype, shape, bytes, &error));
  return array;
}

Array *array_push_empty(lua_State *L, Device *device, DType dtype, const Shape *shape) {
  return array_push_bytes(L, device, dtype, NULL, shape);
}

Array *array_push_upload(lua_State *L, Device *device, DType dtype, const void *bytes,
                         int64_t count) {
  return array_push_bytes(L, device, dtype, bytes, &(Shape){1, {count}});
}
