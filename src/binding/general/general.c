/* Describes a call for internal/general/call.lua, and undoes a specialised launch that fell short.
 */
#include "binding/general/general.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/function/function_value.h"
#include "binding/general/helpers.h"
#include "binding/gradients/recording.h"
#include "binding/state.h"
#include "binding/tables.h"
#include "runtime/profile.h"

enum { DEFAULT_MAX_MEMORY = 64 << 20 };

static void set_list(lua_State *L, const char *key, int first, int count) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) lua_pushvalue(L, first + i), lua_rawseti(L, -2, i + 1);
  lua_setfield(L, -2, key);
}

/* `place` is for the messages that no instruction gives rise to, and `code` is the key of hints. */
static void describe_function(lua_State *L, int function) {
  lua_Debug about = {.linedefined = -1};
  lua_pushvalue(L, function);
  if (lua_isfunction(L, -1))
    lua_getinfo(L, ">S", &about);
  else
    lua_pop(L, 1);
  lua_pushfstring(L, about.linedefined > 0 ? "%s:%d: " : "", about.short_src, about.linedefined);
  lua_setfield(L, -2, "place");
  bool is_own = about.source && is_embedded_source(about.source);
  lua_pushboolean(L, !HOST.has_only_doubles || is_own);
  lua_setfield(L, -2, "has_integers");
  if (about.linedefined >= 0)
    variants_push_dump(L, function);
  else
    lua_pushboolean(L, true);
  lua_setfield(L, -2, "code");
}

static void push_spec(lua_State *L, const Request *request, int function, const char *why) {
  static const char *const PURPOSES[] = {[PURPOSE_MAP] = "map",
                                         [PURPOSE_APPLY] = "apply",
                                         [PURPOSE_KERNEL] = "kernel",
                                         [PURPOSE_COMBINE] = "fold",
                                         [PURPOSE_STENCIL] = "map"};
  static const char *const INDEXINGS[] = {[INDICES_FROM_OPERAND] = "from",
                                          [INDICES_LISTED] = "listed",
                                          [INDICES_OF_BOX] = "box",
                                          [INDICES_NUMBERED] = "numbered"};
  check_stack(L, request->operand_count + 2 * LUA_MINSTACK);
  Profile *profile = state_runtime(L)->profile;
  if (profile)
    profile_add_fallback(profile, NULL, "general code, since the specialiser says: ", why);
  lua_newtable(L);
  describe_function(L, function);
  set_string(L, "why", why);
  set_string(L, "purpose", PURPOSES[request->purpose]);
  set_string(L, "indexing", INDEXINGS[request->indexing]);
  if (request->dtype != DTYPE_NONE) set_string(L, "dtype", dtypes[request->dtype].name);
  if (request->precision != TYPE_VOID)
    set_string(L, "precision", request->precision == TYPE_F32 ? "f32" : "f64");
  if (request->max_trips) set_integer(L, "max_trips", request->max_trips);
  set_integer(L, "max_memory", request->max_memory ? request->max_memory : DEFAULT_MAX_MEMORY);
  lua_pushboolean(L, recording_is_on(L));
  lua_setfield(L, -2, "is_recording");
  if (request->purpose != PURPOSE_STENCIL) return;
  lua_newtable(L);
  for (int axis = 0; axis < request->index_count; axis++)
    lua_pushinteger(L, request->boundaries.along[axis]), lua_rawseti(L, -2, axis + 1);
  lua_setfield(L, -2, "boundaries");
}

/* Calls a script with the spec that is on top, and then the `count` values above it. */
static int call_script(lua_State *L, const char *name, int count) {
  int spec = lua_gettop(L) - count;
  general_push_script(L, name);
  lua_insert(L, spec);
  if (recording_is_on(L))
    recording_call(L, false, count + 1, LUA_MULTRET);
  else
    lua_call(L, count + 1, LUA_MULTRET);
  return lua_gettop(L) - spec + 1;
}

static int call_general(lua_State *L, const Invocation *invocation) {
  const GuardStack *stack = &invocation->search.stack;
  if (invocation->shape) push_shape(L, invocation->shape), lua_setfield(L, -2, "shape");
  lua_pushvalue(L, stack->function);
  for (int i = 0; i < invocation->request.operand_count; i++) lua_pushvalue(L, stack->operands + i);
  return call_script(L, "call", 1 + invocation->request.operand_count);
}

/* Pushes each array that the call may write, and a deferred copy of it, which keeps the old values.
 */
static void push_backups(lua_State *L, const Invocation *invocation) {
  const Program *program = invocation->call.program;
  uint32_t targets = invocation->translation->targets.count;
  for (uint32_t i = 0; i < targets + program->arrays.count; i++) {
    if (i >= targets && !program->arrays.items[i - targets].written) continue;
    check_stack(L, LUA_MINSTACK);
    const Array *array = array_push_view(L, i < targets ? invocation->targets[i]
                                                        : invocation->call.arrays[i - targets]);
    array_push_cast(L, array, array->dtype);
  }
}

static void restore(lua_State *L, int backups, int end) {
  for (; backups < end; backups += 2) {
    lua_getfield(L, backups, "assign");
    lua_pushvalue(L, backups);
    lua_pushvalue(L, backups + 1);
    lua_call(L, 2, 0);
  }
}

int general_or_specialised(lua_State *L, Invocation *invocation, Specialised *launch) {
  const Variant *variant = invocation->search.variant;
  const Request *request = &invocation->request;
  int function = invocation->search.stack.function;
  if (variant->refusal)
    return push_spec(L, request, function, variant->refusal), call_general(L, invocation);
  const Program *program = invocation->call.program;
  if (program->shortfalls.count == 0 || request->is_differentiated)
    return launch(L, invocation, false);
  int backups = lua_gettop(L) + 1;
  push_backups(L, invocation);
  int outputs = lua_gettop(L) + 1;
  Context *context = state_context(L, invocation->call.device);
  outcomes_watch(context, program);
  int count = launch(L, invocation, true), results = lua_gettop(L) + 1 - count;
  const char *shortfall;
  ATTEMPT(L, outcomes_find_shortfall(context, program, &shortfall, &error));
  if (shortfall) restore(L, backups, outputs);
  for (int i = backups; i < outputs; i++) array_release(array_check(L, i));
  if (!shortfall) return count;
  push_spec(L, request, function, shortfall);
  set_list(L, "model", results, count);
  if (count > 0) set_list(L, "outputs", outputs, (int)program->outputs.count);
  if (variant->translation.draws) {
    set_integer(L, "seed", invocation->search.buffers.words[WORD_SEED].i);
    set_integer(L, "stream", invocation->search.buffers.words[WORD_STREAM].i);
  }
  return call_general(L, invocation);
}

void general_push_fold(lua_State *L, const Array *array, int function, int init, unsigned axes,
                       const Shape *reduced, const char *why) {
  Request request = function_push_callee(L, function, PURPOSE_COMBINE);
  int callee = lua_gettop(L);
  request.dtype = DTYPE_NONE;
  push_spec(L, &request, callee, why);
  set_integer(L, "axes", axes);
  if (reduced) push_shape(L, reduced), lua_setfield(L, -2, "reduced");
  lua_pushvalue(L, callee);
  array_push_view(L, array);
  lua_pushvalue(L, init);
  call_script(L, "fold", 3);
}
