/* Ties the runtime's lifetime, and its collections, to a Lua state. */
#include "binding/state.h"

#include "binding/errors.h"
#include "runtime/launch/outcome.h"
#include "runtime/memory/usage.h"

#include <stdlib.h>
#include <string.h>

#define SCRATCH_TYPE "gpufunc.scratch"

/* One collection may not be enough, since the objects that it finalizes can keep other arrays
 * alive. */
enum { COLLECTIONS_BEFORE_FAILING = 2 };

static const char RUNTIME_KEY = 0;

static int close_runtime(lua_State *L) {
  Runtime **slot = lua_touserdata(L, 1);
  /* A hook that calls os.exit closes the state under a running kernel. */
  if (!*slot || hooks_are_running(L)) return 0;
  for (Context *context = (*slot)->contexts; context; context = context->next)
    outcomes_print_unraised(context);
  runtime_release(*slot);
  *slot = NULL;
  return 0;
}

void state_open(lua_State *L) {
  bool is_open = lua_rawgetp(L, LUA_REGISTRYINDEX, &RUNTIME_KEY) != LUA_TNIL;
  lua_pop(L, 1);
  if (is_open) return;
  Runtime **slot = (Runtime **)lua_newuserdatauv(L, sizeof(Runtime *), 0);
  *slot = NULL;
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close_runtime);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  *slot = runtime_new();
  if (!*slot) raise_error(L, "out of host memory");
  (*slot)->watcher = hooks_open(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &RUNTIME_KEY);
}

Runtime *state_runtime(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &RUNTIME_KEY);
  Runtime *runtime = *(Runtime **)lua_touserdata(L, -1);
  lua_pop(L, 1);
  if (runtime) return runtime;
  hooks.caller = NULL; /* this may be inside an ATTEMPT */
  raise_error(L, "the Lua state is closing");
}

Context *state_context(lua_State *L, const Device *device) {
  return runtime_context_of(state_runtime(L), device);
}

static void collect(lua_State *L) {
  lua_gc(L, LUA_GCCOLLECT);
  runtime_note_collection(state_runtime(L));
}

void state_collect_if_needed(lua_State *L, Runtime *runtime) {
  if (lua_gc(L, LUA_GCISRUNNING) != 1) return;
  if (runtime_needs_collection(runtime, (size_t)lua_gc(L, LUA_GCCOUNT) * 1024)) collect(L);
}

/* The call may have launched more kernels since the hook raised. Waiting for them stops them. */
static _Noreturn void raise_from_hook(lua_State *L) {
  Error ignored;
  for (Context *context = state_runtime(L)->contexts; context; context = context->next)
    device_await_idle(context->device, &ignored);
  hooks_raise(L);
}

void state_recover(lua_State *L, const Error *error, int attempts) {
  if (hooks.has_error) raise_from_hook(L);
  if (!error->out_of_memory || attempts > COLLECTIONS_BEFORE_FAILING)
    raise_error(L, "%s", error->message);
  collect(L);
  for (Context *context = state_runtime(L)->contexts; context; context = context->next)
    pool_trim(context->pool);
}

void scratch_free(lua_State *L, int index) {
  void **pointers = (void **)lua_touserdata(L, index);
  for (size_t i = 0; i < lua_rawlen(L, index) / sizeof *pointers; i++) {
    free(pointers[i]);
    pointers[i] = NULL;
  }
}

static int finalize_scratch(lua_State *L) {
  scratch_free(L, 1);
  return 0;
}

void **scratch_push_pointers(lua_State *L, int count) {
  void **pointers = (void **)lua_newuserdatauv(L, (size_t)count * sizeof *pointers, 0);
  for (int i = 0; i < count; i++) pointers[i] = NULL;
  if (luaL_newmetatable(L, SCRATCH_TYPE)) {
    lua_pushcfunction(L, finalize_scratch);
    lua_setfield(L, -2, "__gc");
  }
  lua_setmetatable(L, -2);
  return pointers;
}

void *scratch_push(lua_State *L, size_t size) {
  void **pointers = scratch_push_pointers(L, 1);
  pointers[0] = malloc(size + 1);
  if (!pointers[0]) raise_error(L, "out of host memory: %zu bytes were needed", size);
  return pointers[0];
}
