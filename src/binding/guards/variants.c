/* Searches a function's variants, and adds one when none fits. */
#include "binding/guards/variants.h"

#include "binding/arguments.h"
#include "binding/function/seed.h"
#include "binding/guards/dumps.h"
#include "binding/guards/recorder.h"
#include "binding/state.h"
#include "programs/executable.h"
#include "runtime/profile.h"

#include <string.h>

enum { CODES_IN_A_GENERATION = 1024 };

/* The translations of a state are kept by the dump of their function, in two generations: when the
 * young one is full, the old one is dropped. Each dump has a list of variants, newest last. */
typedef struct {
  RandomState random;
  int young_count;
} Cache;

enum { CACHE_DUMPS = 1, CACHE_YOUNG, CACHE_OLD, CACHE_VARIANT_METATABLE };
/* Further keys in a list of variants: of a string of uint64_t, of a count, and, from the last one
 * down, of the list of each family. */
enum { DESPECIALISED_SITES = 0, PROGRAM_MISSES = -1, FAMILIES = -2 };

/* A whole program is translated for its first misses, and then only for a share of them. */
enum { EAGER_MISSES = 64, MISSES_PER_TRANSLATION = 32 };

static const char CACHE_KEY = 0;

static int free_variant(lua_State *L) {
  Variant *variant = lua_touserdata(L, 1);
  program_release(variant->translation.program);
  if (variant->executable) executable_free(variant->executable);
  arena_free(&variant->arena);
  arena_free(&variant->attempt_arenas[0]);
  arena_free(&variant->attempt_arenas[1]);
  *variant = (Variant){.request.operand_count = -1}; /* a finalizer may still find it */
  return 0;
}

void variants_open(lua_State *L) {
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

RandomState *variants_random_state(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &CACHE_KEY);
  Cache *cache = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return &cache->random;
}

void variants_push_dump(lua_State *L, int closure) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &CACHE_KEY);
  lua_getiuservalue(L, -1, CACHE_DUMPS);
  dumps_push_code(L, lua_gettop(L), closure);
  lua_rotate(L, -3, 1);
  lua_pop(L, 2);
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

/* Pushes the function's dump, or its address if it has none, and then its list of variants. */
static void push_variants(lua_State *L, int cache, const GuardStack *stack) {
  if (guard_kind_of(L, stack->function) == CONCRETE_CLOSURE)
    dumps_push_code(L, stack->dumps, stack->function);
  else
    lua_pushlightuserdata(L, (void *)lua_topointer(L, stack->function));
  int key = stack->dumps + 1;
  if (!push_from_generation(L, cache, CACHE_YOUNG, key)) {
    if (!push_from_generation(L, cache, CACHE_OLD, key)) lua_newtable(L);
    add_to_young(L, cache, key);
  }
  lua_copy(L, -1, key + 1);
  lua_settop(L, key + 1);
}

/* Replaces the list on top of the stack by that of one of its families. */
static void enter_family(lua_State *L, int family) {
  if (lua_rawgeti(L, -1, FAMILIES - family) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -3, FAMILIES - family);
  }
  lua_remove(L, -2);
}

static bool same_request(const Request *a, const Request *b) {
  return a->purpose == b->purpose && a->operand_count == b->operand_count &&
         a->index_count == b->index_count && a->dtype == b->dtype && a->precision == b->precision &&
         a->math == b->math && a->max_trips == b->max_trips && a->indexing == b->indexing &&
         a->is_differentiated == b->is_differentiated && a->stager == b->stager &&
         a->loop == b->loop && a->has_fallback == b->has_fallback &&
         a->taps_only_wrap == b->taps_only_wrap && !memcmp(&a->block, &b->block, sizeof a->block) &&
         !memcmp(&a->boundaries, &b->boundaries, sizeof a->boundaries);
}

/* Lays out the call's buffers in search->space, or in a userdata that it pushes if they need more.
 */
static CallBuffers lay_out_buffers(lua_State *L, Search *search, const Variant *variant) {
  const Guards *guards = &variant->guards;
  const Translation *translation = &variant->translation;
  const Uniforms *uniforms = &translation->uniforms;
  size_t values = guards->word_count, params = values + uniforms->ir.values.count;
  size_t addresses = params + uniforms->params.count;
  size_t arrays = addresses + guards->variable_count + guards->object_count;
  size_t end =
      arrays + translation->inputs.count + translation->targets.count + uniforms->arrays.count;
  Scalar *space =
      end <= SEARCH_SPACE_WORDS ? search->space : lua_newuserdatauv(L, end * sizeof *space, 0);
  return (CallBuffers){space, space + values, space + params, (const void **)(space + addresses),
                       (Array **)(space + arrays)};
}

/* Appends the site of each failed assumption, from `first` on, to the string at index `sites`. The
 * next translation does not specialise there. */
static void note_despecialised(lua_State *L, int sites, const Uniforms *uniforms,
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

/* Notes a table that failed a guard by changing length, so the next translation allows for that. */
static void note_resized(lua_State *L, Search *search, const Guard *miss) {
  Reading reading = miss->reading;
  bool is_at_the_end =
      reading == READ_LENGTH || reading == READ_FIRST_KEY || reading == READ_NEXT_KEY ||
      (reading == READ_INTEGER_FIELD && (miss->expectation == EXPECT_NIL || lua_isnil(L, -1)));
  if (is_at_the_end && search->resized_count < MAX_VARIANTS)
    search->resized_tables[search->resized_count++] =
        (uintptr_t)lua_topointer(L, guard_object_index(&search->stack, miss->from));
}

/* Tries the variant on top of the stack. */
static bool fits(lua_State *L, Search *search, const Request *request, int sites) {
  const Variant *variant = search->variant = lua_touserdata(L, -1);
  if (!variant || !same_request(&variant->request, request)) return false;
  GuardStack *stack = &search->stack;
  check_stack(L, (int)variant->guards.object_count + 2 * LUA_MINSTACK);
  lua_getiuservalue(L, -1, VARIANT_CONSTANTS);
  stack->constants = sites + 2;
  search->buffers = lay_out_buffers(L, search, variant);
  const CallBuffers *buffers = &search->buffers;
  stack->cursor = stack->constants + 2;
  lua_settop(L, stack->cursor + 1);
  const Guard *miss = guards_check(L, stack, &variant->guards, buffers->words, buffers->addresses);
  if (miss) {
    note_resized(L, search, miss);
    if (!search->miss)
      search->miss = miss->expectation == EXPECT_ARRAY ? "an array has another dtype or rank"
                     : miss->reading == READ_ROOT      ? "an argument has another type or value"
                                                  : "a captured value has another type or value";
    return false;
  }
  const Translation *translation = &variant->translation;
  if (translation->relies_on_identity &&
      !guards_found_distinct(L, stack, &variant->guards, buffers->addresses))
    return false;
  buffers->words[WORD_SEED].i = (int64_t)search->random->seed;
  buffers->words[WORD_STREAM].i = (int64_t)search->random->next_stream;
  for (int axis = 0; axis < request->index_count; axis++)
    buffers->words[WORD_SHAPE + axis].i = request->shape[axis];
  const Assumption *failed =
      uniforms_compute(&translation->uniforms, buffers->words, buffers->values);
  if (failed) note_despecialised(L, sites, &translation->uniforms, failed, buffers->values);
  if (failed && !search->miss)
    search->miss = "a shape has changed, or a number that was taken as fixed";
  if (!failed && translation->draws && !search->random->is_seeded) {
    /* Draw the seed only once the variant fits, or the numbers would depend on what is cached. */
    search->random->seed = (uint64_t)(buffers->words[WORD_SEED].i = seed_draw(L));
    buffers->words[WORD_STREAM].i = 0;
    uniforms_compute(&translation->uniforms, buffers->words, buffers->values);
  }
  const Uniforms *uniforms = &translation->uniforms;
  return !failed && (uniforms->hazards.numbers.count == 0 ||
                     hazards_need_f64(&uniforms->hazards, &uniforms->ir, buffers->values) ==
                         uniforms->hazards_needed_f64);
}

typedef struct {
  Variant *variant;
  const Guards *guards;
  const Error *error;
} NewVariant;

static void keep_translation(void *context) {
  Variant *variant = ((NewVariant *)context)->variant;
  Arena *arena = &variant->arena;
  variant->guards = *((NewVariant *)context)->guards;
  VEC_COPY(arena, variant->guards.steps, variant->guards.steps);
  VEC_COPY(arena, variant->guards.tracked, variant->guards.tracked);
  variant->translation = translation_copy(arena, &variant->translation);
  if (!variant->translation.program)
    variant->refusal = arena_format(arena, "%s", ((NewVariant *)context)->error->message);
  const Uniforms *uniforms = &variant->translation.uniforms;
  variant->uploads = ARENA_NEW(arena, Upload, uniforms->arrays.count);
  for (uint32_t i = 0; i < uniforms->arrays.count; i++)
    variant->uploads[i].entries = ARENA_NEW(arena, Scalar, uniforms->arrays.items[i].entries.count);
}

static void push_new_variant(lua_State *L, int cache, const Search *search, Request request,
                             int sites) {
  size_t size;
  const char *packed = lua_tolstring(L, sites, &size);
  request.despecialised_sites = memcpy(lua_newuserdatauv(L, size, 0), packed, size);
  request.despecialised_count = (uint32_t)(size / sizeof(uint64_t));
  request.resized_tables = search->resized_tables;
  request.resized_count = search->resized_count;
  Variant *variant = lua_newuserdatauv(
      L, sizeof *variant + (request.stager ? sizeof(Executable) : 0), VARIANT_UPLOADED);
  int index = lua_gettop(L);
  *variant = (Variant){.request = request};
  if (request.stager)
    *(variant->executable = (Executable *)(variant + 1)) =
        (Executable){.runtime = state_runtime(L)};
  lua_getiuservalue(L, cache, CACHE_VARIANT_METATABLE);
  lua_setmetatable(L, index);
  lua_newtable(L);
  lua_setiuservalue(L, index, VARIANT_UPLOADED);
  Recorder recorder;
  recorder_open(&recorder, L, search->stack);
  Error error;
  NewVariant made = {variant, &recorder.guards, &error};
  bool is_done =
      (request.stager ? executable_translate(variant->executable, &recorder.inspector, request,
                                             variant->attempt_arenas, &variant->translation, &error)
                      : translate(&recorder.inspector, &request, variant->attempt_arenas,
                                  &variant->translation, &error)) &&
      arena_run(&variant->arena, keep_translation, &made, &error);
  arena_free(&variant->attempt_arenas[0]);
  arena_free(&variant->attempt_arenas[1]);
  lua_settop(L, recorder.stack.constants);
  if (!is_done) raise_error(L, "%s", error.message);
  lua_setiuservalue(L, index, VARIANT_CONSTANTS);
  lua_settop(L, index);
  lua_remove(L, index - 1);
}

static void append_variant(lua_State *L, int variants) {
  lua_Integer count = (lua_Integer)lua_rawlen(L, variants);
  for (lua_Integer i = 1; count == MAX_VARIANTS && i < count; i++) {
    lua_rawgeti(L, variants, i + 1);
    lua_rawseti(L, variants, i);
  }
  lua_pushvalue(L, -1);
  lua_rawseti(L, variants, count < MAX_VARIANTS ? count + 1 : count);
}

static bool is_worth_translating(lua_State *L, int variants) {
  lua_rawgeti(L, variants, PROGRAM_MISSES);
  lua_Integer misses = lua_tointeger(L, -1) + 1;
  lua_pushinteger(L, misses);
  lua_rawseti(L, variants, PROGRAM_MISSES);
  lua_pop(L, 1);
  return misses <= EAGER_MISSES || misses % MISSES_PER_TRANSLATION == 0;
}

static void note_translation(lua_State *L, Profile *profile, const Search *search, double start) {
  const Variant *variant = lua_touserdata(L, -1);
  const char *note = lua_pushfstring(L, "a translation, since %s",
                                     search->miss ? search->miss : "this is the first call");
  Hooks *own = hooks_enter(L);
  if (!variant->refusal)
    profile_add(profile,
                (ProfileRow){COST_COMPILE,
                             .where = variant->executable ? variant->executable->where : NULL,
                             .note = note},
                start);
  own->caller = NULL;
  lua_pop(L, 1);
}

int variants_find(lua_State *L, Search *search, const Request *request) {
  check_stack(L, 2 * LUA_MINSTACK);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &CACHE_KEY);
  int cache = lua_gettop(L), variants = cache + 3, sites = cache + 4;
  search->random = &((Cache *)lua_touserdata(L, cache))->random;
  lua_getiuservalue(L, cache, CACHE_DUMPS);
  search->resized_count = 0;
  search->miss = NULL;
  search->stack.dumps = cache + 1;
  push_variants(L, cache, &search->stack);
  if (request->family) enter_family(L, request->family);
  if (lua_rawgeti(L, variants, DESPECIALISED_SITES) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_pushliteral(L, "");
    lua_pushvalue(L, -1);
    lua_rawseti(L, variants, DESPECIALISED_SITES);
  }
  for (lua_Integer i = (lua_Integer)lua_rawlen(L, variants); i > 0; i--) {
    lua_rawgeti(L, variants, i);
    if (fits(L, search, request, sites)) return sites + 1;
    lua_settop(L, sites);
  }
  lua_pushvalue(L, sites);
  lua_rawseti(L, variants, DESPECIALISED_SITES);
  if (request->stager && !is_worth_translating(L, variants)) return 0;
  Profile *profile = state_runtime(L)->profile;
  double start = profile ? profile_seconds(profile) : 0;
  push_new_variant(L, cache, search, *request, sites);
  if (profile) note_translation(L, profile, search, start);
  append_variant(L, variants);
  if (!fits(L, search, request, sites))
    raise_error(L,
                "the function's operands or captured values changed while it was being translated");
  return sites + 1;
}
