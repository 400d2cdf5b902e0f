/* Finds an executable whose guards pass, runs it, and makes the Lua values that it describes. */
#include "binding/programs/execute.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/function/invoke.h"
#include "binding/function/seed.h"
#include "binding/guards/recorder.h"
#include "binding/state.h"
#include "programs/executable.h"
#include "runtime/profile.h"

#include <stdio.h>
#include <string.h>

enum { ATTEMPT_INDEX = 1, FUNCTION_INDEX, FIRST_OPERAND };
enum { MOST_DOUBLINGS = 6, FEW = 64 };

typedef struct {
  lua_State *L;
  const Attempt *attempt;
  const Executable *executable;
  const Invocation *invocation;
  Run run;
  int arrays, tables; /* the stack index of the first of each */
} Effects;

static bool same_layout(const Array *a, const Array *b) {
  return a->storage && a->storage == b->storage && a->offset == b->offset &&
         shape_equal(&a->shape, &b->shape) &&
         !memcmp(a->strides, b->strides, a->shape.ndim * sizeof *a->strides);
}

/* Two variables may turn out to hold one array. */
static void push_array(const Effects *e, uint32_t number, Array *const *blanks) {
  const MadeArray *made = e->executable->arrays.items;
  double identity = e->run.outputs[made[number].identity].f;
  const Handles *inputs = &e->invocation->translation->inputs;
  uint32_t first = 0;
  while (first < number && (e->run.outputs[made[first].identity].f != identity ||
                            !same_layout(blanks[first], blanks[number])))
    first++;
  lua_pushvalue(e->L, identity >= 0 && identity < inputs->count
                          ? guard_object_index(&e->invocation->search.stack,
                                               inputs->items[(uint32_t)identity])
                          : e->arrays + (int)first);
}

static void push_number(lua_State *L, int64_t kind, Scalar value) {
  if (kind == MAKE_BOOL) lua_pushboolean(L, value.i != 0);
  if (kind == MAKE_INTEGER) lua_pushinteger(L, value.i);
  if (kind == MAKE_FLOAT) lua_pushnumber(L, value.f);
}

static void push_made(const Effects *e, const Maker *maker) {
  while (maker->kind == MAKE_CHOICE)
    maker = e->run.outputs[maker->output].i ? maker->yes : maker->no;
  if (maker->kind == MAKE_CONSTANT)
    concrete_push(e->L, &e->invocation->search.stack, &maker->constant);
  else if (maker->kind == MAKE_ARRAY || maker->kind == MAKE_TABLE)
    lua_pushvalue(e->L, (maker->kind == MAKE_ARRAY ? e->arrays : e->tables) + (int)maker->number);
  else
    push_number(e->L, maker->kind, e->run.outputs[maker->output]);
}

static void replay_log(const Effects *e, uint32_t log, int table) {
  for (int64_t i = 0; i < e->run.logged; i++) {
    const Scalar *entry = *e->run.log + i * LOG_WORDS;
    if (entry[LOG_TABLE].i != log) continue;
    push_number(e->L, entry[LOG_KIND].i, entry[LOG_VALUE]);
    lua_rawseti(e->L, table, entry[LOG_KEY].i);
  }
}

static void perform(const Effects *e, const LuaStore *store, int object) {
  if (store->key) push_made(e, store->key);
  if (store->value) push_made(e, store->value);
  switch (store->kind) {
  case STORE_FIELD: lua_rawset(e->L, object); break;
  case STORE_METATABLE: lua_setmetatable(e->L, object); break;
  case STORE_UPVALUE: lua_setupvalue(e->L, object, (int)store->number + 1); break;
  case STORE_REGISTER: lua_setlocal(e->L, e->attempt->frame, (int)store->number + 1); break;
  case STORE_LOGGED: replay_log(e, store->number, object);
  }
}

static int hand_over(Effects *e, Array *const *blanks) {
  lua_State *L = e->L;
  const Executable *executable = e->executable;
  RandomState *random = e->invocation->search.random;
  int64_t draws = e->run.outputs[executable->draws].i;
  if (random->is_seeded) random->next_stream += draws;
  for (int64_t i = 0; !random->is_seeded && i < draws; i++) seed_draw(L);
  int arrays = lua_gettop(L) + 1;
  for (uint32_t i = 0; i < executable->arrays.count; i++) push_array(e, i, blanks);
  e->arrays = arrays;
  e->tables = lua_gettop(L) + 1;
  for (uint32_t i = 0; i < executable->tables.count; i++) lua_newtable(L);
  for (uint32_t i = 0; i < executable->tables.count; i++)
    VEC_EACH (store, executable->tables.items[i]) perform(e, store, e->tables + (int)i);
  VEC_EACH (store, executable->stores)
    perform(e, store, guard_object_index(&e->invocation->search.stack, store->handle));
  int count = (int)e->run.outputs[executable->result_count].i;
  for (int i = 0; i < count; i++) push_made(e, executable->results.items[i]);
  return count;
}

static int give_up(Attempt *attempt, const char *reason) {
  (void)snprintf(attempt->reason, sizeof attempt->reason, "%s", reason);
  return 0;
}

static int run_variant(lua_State *L, Attempt *attempt, const Invocation *invocation,
                       Variant *variant) {
  const Executable *executable = variant->executable;
  uint32_t arrays = executable->arrays.count, words = executable->outputs.count + arrays;
  check_stack(L, (int)(2 * arrays + executable->tables.count + executable->results.count) +
                     LUA_MINSTACK);
  Scalar few[FEW], *outputs = words <= FEW ? few : lua_newuserdatauv(L, words * sizeof *outputs, 0);
  Array **blanks = (Array **)(outputs + executable->outputs.count);
  Effects e = {L, attempt, executable, invocation, .run = {.outputs = outputs}};
  if (executable->has_log) e.run.log = (Scalar **)scratch_push_pointers(L, 1);
  if (executable->has_seeds && !seed_copy_state(L, e.run.generator))
    return give_up(attempt, "random numbers that an unknown math.random seeds");
  e.arrays = lua_gettop(L) + 1;
  array_push_blanks(L, executable->runtime, blanks, (int)arrays);
  attempt->has_started = true;
  ATTEMPT(L, executable_run(executable, &invocation->call, blanks, &e.run, &error));
  if (e.run.ending == RUN_DONE) {
    attempt->ending = ATTEMPT_DONE;
    variant->failures = 0;
    return hand_over(&e, blanks);
  }
  if (e.run.ending == RUN_FAILED) attempt->ending = ATTEMPT_FAILED;
  attempt->trips = e.run.trips;
  /* A function that keeps failing would do its work twice, so it is tried less and less often. */
  if (!attempt->frame && e.run.ending == RUN_FAILED && variant->failures < MOST_DOUBLINGS)
    variant->failures++;
  variant->rests = variant->failures > 1 ? (1 << variant->failures) / 4 : 0;
  return give_up(attempt, e.run.failure);
}

static int find_and_run(lua_State *L) {
  Attempt *attempt = lua_touserdata(L, ATTEMPT_INDEX);
  Request request = {.purpose = PURPOSE_MAP,
                     .operand_count = lua_gettop(L) - FUNCTION_INDEX,
                     .dtype = DTYPE_NONE,
                     .stager = &array_stager,
                     .loop = attempt->loop,
                     .family = attempt->family};
  Invocation invocation;
  invocation.search.stack = (GuardStack){FUNCTION_INDEX, FIRST_OPERAND, .frame = attempt->frame};
  int index = variants_find(L, &invocation.search, &request);
  if (!index)
    return give_up(attempt, "its shapes or captured values change too often to compile for each");
  Variant *variant = lua_touserdata(L, index);
  if (variant->refusal) return give_up(attempt, variant->refusal);
  if (!context_can_compile(state_context(L, variant->executable->device)))
    return give_up(attempt, "there is no C compiler");
  if (variant->rests > 0)
    return variant->rests--, give_up(attempt, "its recent runs as a kernel had to be undone");
  invocation_build(L, &invocation, index, NULL, variant->executable->device);
  return run_variant(L, attempt, &invocation, variant);
}

static void note_fallback(Profile *profile, const Attempt *attempt, const lua_Debug *function) {
  char where[LOCATION_SIZE];
  (void)snprintf(where, sizeof where, "%s:%d", function->short_src,
                 attempt->frame ? attempt->frame->currentline : function->linedefined);
  profile_add_fallback(profile, where, "", attempt->reason);
}

int attempt_program(lua_State *L, Attempt *attempt, int count) {
  int base = lua_gettop(L) - count - 1;
  const Runtime *runtime = state_runtime(L);
  bool is_profiled = runtime->profile;
  lua_Debug function;
  check_stack(L, LUA_MINSTACK);
  if (is_profiled) {
    lua_pushvalue(L, base + 1);
    lua_getinfo(L, ">S", &function);
  }
  attempt->ending = ATTEMPT_REFUSED;
  attempt->has_started = false;
  lua_pushcfunction(L, find_and_run);
  lua_pushlightuserdata(L, attempt);
  lua_rotate(L, base + 1, 2);
  if (lua_pcall(L, count + 2, LUA_MULTRET, 0) != LUA_OK) {
    /* If the module has raised, the plain call will raise the same error in its proper place. */
    const char *message =
        lua_type(L, -1) == LUA_TSTRING ? strstr(lua_tostring(L, -1), "gpufunc: ") : NULL;
    if (attempt->has_started || !message) lua_error(L);
    give_up(attempt, message + strlen("gpufunc: "));
    lua_pop(L, 1);
  }
  bool is_routine = attempt->frame && (strstr(attempt->reason, LOOP_HAS_ENDED) ||
                                       strstr(attempt->reason, NO_ARRAY_WORK));
  if (is_profiled && attempt->ending != ATTEMPT_DONE && !is_routine)
    note_fallback(runtime->profile, attempt, &function);
  return lua_gettop(L) - base;
}
