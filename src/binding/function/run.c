#include "binding/function/run.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/gradients/recording.h"
#include "binding/gradients/steps.h"
#include "binding/state.h"
#include "device/registry.h"
#include "ops/general/machine.h"
#include "ops/map/map.h"
#include "ops/map/write.h"
#include "runtime/launch/launch.h"

enum { FEW_RESULTS = 8 };

typedef enum { DEFERRED, NOW } Timing;

static void run(lua_State *L, const Call *call, const Stencil *stencil, Timing timing) {
  if (recording_is_on(L) && step_record(L, call, timing == NOW ? STEP_NOW : STEP_DEFERRED, NULL))
    return;
  int count = (int)call->program->outputs.count;
  check_stack(L, count + LUA_MINSTACK);
  Array *few[FEW_RESULTS];
  Array **results =
      count <= FEW_RESULTS ? few : (Array **)lua_newuserdatauv(L, count * sizeof(Array *), 0);
  Runtime *runtime = state_runtime(L);
  array_push_blanks(L, runtime, results, count);
  ATTEMPT(L, stencil ? stencil_run(runtime, call, stencil, results, &error)
                     : call_run(runtime, call, results, timing == NOW, &error));
  if (results != few) lua_remove(L, -count - 1);
}

void run_now(lua_State *L, const Call *call) {
  run(L, call, NULL, NOW);
}

void run_deferred(lua_State *L, const Call *call) {
  run(L, call, NULL, DEFERRED);
}

void run_stencil(lua_State *L, const Call *call, const Stencil *stencil) {
  run(L, call, stencil, NOW);
}

void run_into(lua_State *L, const Call *call, Array *const *targets) {
  if (recording_is_on(L) && step_record(L, call, STEP_WRITE, targets)) return;
  Runtime *runtime = state_runtime(L);
  state_relieve_pressure(L, runtime);
  ATTEMPT(L, call_write(runtime, call, targets, false, &error));
}

static char *call_source(Runtime *runtime, const Call *call, const Target *target, Error *error) {
  if (!call) {
    const Context *context = target ? NULL : runtime_default_context(runtime, error);
    return target || context
               ? fixed_source(&general_machine, target ? target : &context->device->target, error)
               : NULL;
  }
  Call aimed = *call;
  aimed.target = target;
  Node *node = node_of_call(runtime, &aimed, error);
  if (!node) return NULL;
  char *source = map_source(node, target ? target : &node->context->device->target, error);
  node_release(node);
  return source;
}

static void push_source(lua_State *L, const Call *call, const Target *target) {
  void **owned = scratch_push_pointers(L, 1);
  ATTEMPT(L, owned[0] = call_source(state_runtime(L), call, target, &error));
  lua_pushstring(L, owned[0]);
  scratch_free(L, -2);
  lua_remove(L, -2);
}

void run_push_source(lua_State *L, const Call *call) {
  push_source(L, call, NULL);
}

void run_push_compiled(lua_State *L, const Call *call, const char *target_name) {
  Target target;
  ATTEMPT(L, device_target_named(target_name, &target, &error));
  lua_newtable(L);
  void **owned = scratch_push_pointers(L, MAX_COMPILED_FORMS);
  push_source(L, call, &target);
  KernelSource source = kernel_source_of(lua_tostring(L, -1));
  CompiledForm forms[MAX_COMPILED_FORMS] = {0};
  ATTEMPT(L, device_compile_for(&target, &source, forms, &error));
  for (int i = 0; i < MAX_COMPILED_FORMS; i++) owned[i] = forms[i].bytes;
  lua_setfield(L, -3, "source");
  for (int i = 0; i < MAX_COMPILED_FORMS; i++) {
    if (!forms[i].bytes) continue;
    lua_pushlstring(L, forms[i].bytes, forms[i].size);
    lua_setfield(L, -3, forms[i].name);
  }
  scratch_free(L, -1);
  lua_pop(L, 1);
}
