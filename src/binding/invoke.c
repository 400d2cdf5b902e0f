#include "binding/invoke.h"

#include "binding/arguments.h"
#include "binding/array_value.h"
#include "binding/dumps.h"
#include "binding/host.h"
#include "binding/run.h"

#include <lauxlib.h>
#include <string.h>

enum { CODES_IN_A_GENERATION = 1024, MOST_VARIANTS = 48 };

/* The translations of a state are kept by the dump of their function, in two generations: when the
 * young one is full, the old one is dropped. Each dump has a list of variants, newest last. */
typedef struct {
  RandomState random;
  int young_count;
} Cache;

enum { CACHE_DUMPS = 1, CACHE_YOUNG, CACHE_OLD, CACHE_VARIANT_METATABLE };
enum { RESTLESS_SITES = 0 }; /* in a list of variants: a string of uint64_t */

typedef struct {
  Scalar *entries; /* as last uploaded */
  Device *device;
} Upload;

typedef struct {
  Arena arena, scratch[2];
  Request request;
  Guards guards;
  Translation translation;
  Upload *uploads; /* by array of the program */
} Variant;

enum { VARIANT_CONSTANTS = 1, VARIANT_UPLOADED };

static const char CACHE_KEY = 0;

static int free_variant(lua_State *L) {
  Variant *variant = lua_touserdata(L, 1);
  program_release(variant->translation.program);
  arena_free(&variant->arena);
  arena_free(&variant->scratch[0]);
  arena_free(&variant->scratch[1]);
  *variant = (Variant){.request.operand_count = -1}; /* a finalizer may still find it */
  return 0;
}

void invoke_open(lua_State *L) {
  Cache *cache = lua_newuserdatauv(L, sizeof *cache, CACHE_VARIANT_METATABLE);
  *cache = (Cache){0};
  dumps_push_new(L);
  lua_setiuservalue(L, -2, CACHE_DUMPS);
  for (int i = CACHE_YOUNG; i <= CACHE_VARIANT_METATABLE; i++) {
    lua_newtable(L);
    if (i == CACHE_VARIANT_METATABLE) {
      lua_pushcfunction(L, free_variant);
      lua_setfield(L, -2, "__gc");
    }
    lua_setiuservalue(L, -2, i);
  }
  lua_rawsetp(L, LUA_REGISTRYINDEX, &CACHE_KEY);
}

RandomState *invoke_random_state(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &CACHE_KEY);
  Cache *cache = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return &cache->random;
}

static bool push_from_generation(lua_State *L, int cache, int generation, int key) {
  lua_getiuservalue(L, cache, generation);
  lua_pushvalue(L, key);
  return lua_rawget(L, -2) == LUA_TTABLE;
}

static void add_to_young(lua_State *L, int cache, int key) {
  Cache *counts = lua_touserdata(L, cache);
  if (++counts->young_count > CODES_IN_A_GENERATION) {
    lua_getiuservalue(L, cache, CACHE_YOUNG);
    lua_setiuservalue(L, cache, CACHE_OLD);
    lua_newtable(L);
    lua_setiuservalue(L, cache, CACHE_YOUNG);
    counts->young_count = 1;
  }
  lua_getiuservalue(L, cache, CACHE_YOUNG);
  lua_pushvalue(L, key);
  lua_pushvalue(L, -3);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

/* Pushes the function's code, and its variants. */
static void push_variants(lua_State *L, int cache, const GuardStack *stack) {
  if (guard_kind_of(L, stack->function) == HOST_CLOSURE)
    dumps_push_code(L, stack->dumps, stack->function);
  else
    lua_pushlightuserdata(L, (void *)lua_topointer(L, stack->function));
  int key = stack->code;
  if (!push_from_generation(L, cache, CACHE_YOUNG, key)) {
    if (!push_from_generation(L, cache, CACHE_OLD, key)) lua_newtable(L);
    add_to_young(L, cache, key);
  }
  lua_copy(L, -1, key + 1);
  lua_settop(L, key + 1);
}

static bool same_request(const Request *a, const Request *b) {
  return a->purpose == b->purpose && a->operand_count == b->operand_count &&
         a->index_count == b->index_count && a->dtype == b->dtype && a->width == b->width &&
         a->math == b->math && a->max_trips == b->max_trips && a->indexing == b->indexing &&
         a->boundary == b->boundary;
}

/* A call's numbers and pointers. */
typedef struct {
  Scalar *words, *values, *params;
  const void **addresses;
  Array **arrays;
} Work;

/* Pushes one value, which owns the memory if the invocation has too little. */
static Work push_work(lua_State *L, Invocation *invocation, const Variant *variant) {
  const Guards *guards = &variant->guards;
  const Translation *translation = &variant->translation;
  const Uniforms *uniforms = &translation->uniforms;
  size_t values = guards->word_count, params = values + uniforms->ir.values.count;
  size_t addresses = params + uniforms->params.count;
  size_t arrays = addresses + guards->variable_count + guards->object_count;
  size_t end =
      arrays + translation->inputs.count + translation->targets.count + uniforms->arrays.count;
  Scalar *room = invocation->room;
  if (end <= INVOCATION_ROOM)
    lua_pushnil(L);
  else
    room = lua_newuserdatauv(L, end * sizeof *room, 0);
  return (Work){room, room + values, room + params, (const void **)(room + addresses),
                (Array **)(room + arrays)};
}

/* Pushes the sites of the assumptions that failed, from `first` on, after those it has. */
static void note_restless(lua_State *L, int sites, const Uniforms *uniforms,
                          const Assumption *first, const Scalar *values) {
  uint64_t last = 0;
  for (const Assumption *next = first;
       next < uniforms->assumptions.items + uniforms->assumptions.count; next++) {
    if (next->site == 0 || next->site == last || assumption_holds(next, values)) continue;
    last = next->site;
    lua_pushvalue(L, sites);
    lua_pushlstring(L, (const char *)&last, sizeof last);
    lua_concat(L, 2);
    lua_replace(L, sites);
  }
}

/* Tries the variant on top of the stack. */
static bool fits(lua_State *L, Invocation *invocation, const Request *request, int sites,
                 Work *work) {
  const Variant *variant = lua_touserdata(L, -1);
  if (!variant || !same_request(&variant->request, request)) return false;
  GuardStack *stack = &invocation->stack;
  check_stack(L, (int)variant->guards.object_count + 2 * LUA_MINSTACK);
  lua_getiuservalue(L, -1, VARIANT_CONSTANTS);
  stack->constants = lua_gettop(L);
  *work = push_work(L, invocation, variant);
  stack->cursor = stack->constants + 2;
  lua_settop(L, stack->cursor + 1);
  if (!guards_hold(L, stack, &variant->guards, work->words, work->addresses)) return false;
  const Translation *translation = &variant->translation;
  if (translation->relies_on_identity &&
      !guards_found_distinct(L, stack, &variant->guards, work->addresses))
    return false;
  work->words[WORD_SEED].i = (int64_t)invocation->random->seed;
  work->words[WORD_STREAM].i = (int64_t)invocation->random->next_stream;
  for (int axis = 0; axis < request->index_count; axis++)
    work->words[WORD_SHAPE + axis].i = request->shape[axis];
  const Assumption *failed = uniforms_compute(&translation->uniforms, work->words, work->values);
  if (failed) note_restless(L, sites, &translation->uniforms, failed, work->values);
  return !failed;
}

typedef struct {
  Variant *variant;
  const Guards *guards;
} Keeping;

static void keep_translation(void *context) {
  Variant *variant = ((Keeping *)context)->variant;
  Arena *arena = &variant->arena;
  variant->guards = *((Keeping *)context)->guards;
  VEC_COPY(arena, variant->guards.steps, variant->guards.steps);
  variant->translation = translation_copy(arena, &variant->translation);
  const Uniforms *uniforms = &variant->translation.uniforms;
  variant->uploads = ARENA_NEW(arena, Upload, uniforms->arrays.count);
  for (uint32_t i = 0; i < uniforms->arrays.count; i++)
    variant->uploads[i].entries = ARENA_NEW(arena, Scalar, uniforms->arrays.items[i].entries.count);
}

static void push_new_variant(lua_State *L, int cache, GuardStack stack, Request request,
                             int sites) {
  size_t size;
  const char *packed = lua_tolstring(L, sites, &size);
  request.restless_sites = memcpy(lua_newuserdatauv(L, size, 0), packed, size);
  request.restless_count = (uint32_t)(size / sizeof(uint64_t));
  Variant *variant = lua_newuserdatauv(L, sizeof *variant, VARIANT_UPLOADED);
  int index = lua_gettop(L);
  *variant = (Variant){.request = request};
  lua_getiuservalue(L, cache, CACHE_VARIANT_METATABLE);
  lua_setmetatable(L, index);
  lua_newtable(L);
  lua_setiuservalue(L, index, VARIANT_UPLOADED);
  Recorder recorder;
  recorder_open(&recorder, L, stack);
  Error error;
  Keeping keeping = {variant, &recorder.guards};
  bool is_done =
      translate(&recorder.host, &request, variant->scratch, &variant->translation, &error) &&
      arena_run(&variant->arena, keep_translation, &keeping, &error);
  arena_free(&variant->scratch[0]);
  arena_free(&variant->scratch[1]);
  lua_settop(L, recorder.stack.constants);
  if (!is_done) raise_error(L, "%s", error.message);
  lua_setiuservalue(L, index, VARIANT_CONSTANTS);
  lua_settop(L, index);
  lua_remove(L, index - 1);
}

static void append_variant(lua_State *L, int variants) {
  lua_Integer count = (lua_Integer)lua_rawlen(L, variants);
  for (lua_Integer i = 1; count == MOST_VARIANTS && i < count; i++) {
    lua_rawgeti(L, variants, i + 1);
    lua_rawseti(L, variants, i);
  }
  lua_pushvalue(L, -1);
  lua_rawseti(L, variants, count < MOST_VARIANTS ? count + 1 : count);
}

/* Returns the index of the variant, which has the guards' objects above it. */
static int find_variant(lua_State *L, Invocation *invocation, const Request *request, Work *work) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &CACHE_KEY);
  int cache = lua_gettop(L), variants = cache + 3, sites = cache + 4;
  invocation->random = &((Cache *)lua_touserdata(L, cache))->random;
  lua_getiuservalue(L, cache, CACHE_DUMPS);
  invocation->stack.dumps = cache + 1;
  invocation->stack.code = cache + 2;
  push_variants(L, cache, &invocation->stack);
  if (lua_rawgeti(L, variants, RESTLESS_SITES) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_pushliteral(L, "");
    lua_pushvalue(L, -1);
    lua_rawseti(L, variants, RESTLESS_SITES);
  }
  for (lua_Integer i = (lua_Integer)lua_rawlen(L, variants); i > 0; i--) {
    lua_rawgeti(L, variants, i);
    if (fits(L, invocation, request, sites, work)) return sites + 1;
    lua_settop(L, sites);
  }
  lua_pushvalue(L, sites);
  lua_rawseti(L, variants, RESTLESS_SITES);
  push_new_variant(L, cache, invocation->stack, *request, sites);
  append_variant(L, variants);
  if (!fits(L, invocation, request, sites, work))
    raise_error(L,
                "the function's operands or captured values changed while it was being translated");
  return sites + 1;
}

static void pack_entries(DType dtype, const Scalar *entries, uint32_t count, void *packed) {
  for (uint32_t i = 0; i < count; i++) {
    if (dtype == DTYPE_I32) ((int32_t *)packed)[i] = (int32_t)entries[i].i;
    if (dtype == DTYPE_F32) ((float *)packed)[i] = (float)entries[i].f;
  }
  if (dtypes[dtype].size == sizeof *entries) memcpy(packed, entries, count * sizeof *entries);
}

/* Pushes a lookup table, uploading it anew only if it has changed. */
static Array *push_table(lua_State *L, int variant_index, uint32_t slot, const Scalar *values,
                         Device *device) {
  const Variant *variant = lua_touserdata(L, variant_index);
  IrRefs refs = variant->translation.uniforms.arrays.items[slot].entries;
  Upload *upload = &variant->uploads[slot];
  for (uint32_t i = 0; i < refs.count; i++) {
    if (upload->entries[i].i != values[refs.items[i]].i) upload->device = NULL;
    upload->entries[i] = values[refs.items[i]];
  }
  lua_getiuservalue(L, variant_index, VARIANT_UPLOADED);
  int uploaded = lua_gettop(L);
  if (upload->device != device) {
    DType dtype = variant->translation.program->arrays.items[slot].dtype;
    void *packed = lua_newuserdatauv(L, (size_t)refs.count * dtypes[dtype].size, 0);
    pack_entries(dtype, upload->entries, refs.count, packed);
    array_push_upload(L, device, dtype, packed, refs.count);
    lua_rawseti(L, uploaded, slot);
    upload->device = device;
  }
  lua_rawgeti(L, uploaded, slot);
  return array_check(L, -1);
}

static Array *array_of(lua_State *L, const Invocation *invocation, uint32_t handle) {
  return array_check(L, guard_object_index(&invocation->stack, handle));
}

/* That of the first array that the guards met, used or not. */
static Device *find_device(lua_State *L, const Invocation *invocation, const Variant *variant) {
  for (uint32_t handle = 0; handle < variant->guards.object_count; handle++) {
    const Array *array = array_test(L, guard_object_index(&invocation->stack, handle));
    if (array) return array_device(array);
  }
  return default_device(L);
}

void invoke(lua_State *L, Invocation *invocation, Request request, int function, int operands,
            const Shape *shape, Device *device) {
  check_stack(L, 2 * LUA_MINSTACK);
  request.shape = shape ? shape->extent : NULL;
  invocation->stack = (GuardStack){.function = function, .operands = operands};
  Work work;
  int index = find_variant(L, invocation, &request, &work);
  const Variant *variant = lua_touserdata(L, index);
  const Translation *translation = invocation->translation = &variant->translation;
  const Uniforms *uniforms = &translation->uniforms;
  Array **next = work.arrays;
  invocation->call = (Call){
      .program = translation->program, .inputs = next, .params = work.params, .shape = shape};
  VEC_EACH (handle, translation->inputs) *next++ = array_of(L, invocation, *handle);
  if (!device)
    device = translation->inputs.count ? array_device(*work.arrays)
                                       : find_device(L, invocation, variant);
  invocation->call.device = device;
  invocation->targets = next;
  VEC_EACH (handle, translation->targets) *next++ = array_of(L, invocation, *handle);
  invocation->call.arrays = next;
  for (uint32_t i = 0; i < uniforms->arrays.count; i++)
    next[i] = uniforms->arrays.items[i].entries.count
                  ? push_table(L, index, i, work.values, device)
                  : array_of(L, invocation, uniforms->arrays.items[i].handle);
  for (uint32_t i = 0; i < uniforms->params.count; i++)
    work.params[i] = work.values[uniforms->params.items[i]];
}

const Scalar *invoke_without_device(lua_State *L, Invocation *invocation, Request request,
                                    int function, int operands) {
  check_stack(L, 2 * LUA_MINSTACK);
  invocation->stack = (GuardStack){.function = function, .operands = operands};
  Work work;
  const Variant *variant = lua_touserdata(L, find_variant(L, invocation, &request, &work));
  invocation->translation = &variant->translation;
  VEC_EACH (array, variant->translation.uniforms.arrays)
    if (array->entries.count == 0) return NULL;
  return variant->translation.inputs.count == 0 ? work.values : NULL;
}

void invocation_commit(const Invocation *invocation) {
  invocation->random->next_stream += invocation->translation->draws;
}

/* Returns the node after the tree that it pushed. */
static const ResultNode *push_tree(lua_State *L, const GuardStack *stack, const ResultNode *node,
                                   int *output) {
  check_stack(L, LUA_MINSTACK);
  if (node->kind == RESULT_OUTPUT) lua_pushvalue(L, (*output)++);
  if (node->kind == RESULT_CONSTANT) host_value_push(L, stack, &node->value);
  if (node->kind != RESULT_RECORD) return node + 1;
  const ResultNode *field = node + 1;
  lua_newtable(L);
  for (uint32_t i = 0; i < node->field_count; i++) {
    host_value_push(L, stack, &field->key);
    field = push_tree(L, stack, field, output);
    lua_rawset(L, -3);
  }
  host_value_push(L, stack, &node->value);
  lua_setmetatable(L, -2);
  return field;
}

void invocation_commit_outputs(lua_State *L, const Invocation *invocation) {
  if (invocation->translation->program->outputs.count == 0)
    raise_error(L, "the function's results hold no numbers");
  invocation_commit(invocation);
}

int invocation_arrange_results(lua_State *L, const Invocation *invocation) {
  const Translation *translation = invocation->translation;
  int output = lua_gettop(L) + 1 - (int)translation->program->outputs.count, count = 0;
  const ResultNode *node = translation->results.items, *end = node + translation->results.count;
  for (; node < end; count++) node = push_tree(L, &invocation->stack, node, &output);
  return count;
}

int invocation_push_results(lua_State *L, const Invocation *invocation, bool now) {
  invocation_commit_outputs(L, invocation);
  (now ? run_now : run_deferred)(L, &invocation->call);
  return invocation_arrange_results(L, invocation);
}
