/* Answers the compiler's questions about Lua values, and emits a guard for each. */
#include "binding/guards/recorder.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/errors.h"
#include "binding/function/libraries.h"
#include "binding/gradients/tracked.h"
#include "runtime/graph/part.h"

#include <string.h>

static Recorder *recorder_of(Inspector *inspector) {
  return (Recorder *)inspector;
}

static void restart(Inspector *inspector, Arena *arena) {
  Recorder *r = recorder_of(inspector);
  lua_settop(r->L, r->stack.cursor + 1);
  lua_newtable(r->L);
  lua_replace(r->L, r->known);
  lua_newtable(r->L);
  lua_replace(r->L, r->stack.constants);
  r->arena = arena;
  r->guards = (Guards){.word_count = FIRST_FREE_WORD, .first_array = -1};
  r->objects.count = r->objects.capacity = 0;
  r->objects.items = NULL;
  r->constant_count = 0;
}

static int add_constant(Recorder *r) {
  lua_pushvalue(r->L, -1);
  lua_rawseti(r->L, r->stack.constants, ++r->constant_count);
  return r->constant_count;
}

/* Returns the number given to the object or upvalue on top. One that is new gets `next`. */
static uint32_t number_of_top(Recorder *r, uint32_t next) {
  lua_State *L = r->L;
  lua_pushlightuserdata(L, (void *)lua_topointer(L, -1));
  if (lua_rawget(L, r->known) == LUA_TNUMBER) next = (uint32_t)lua_tointeger(L, -1);
  lua_pop(L, 1);
  lua_pushinteger(L, next);
  lua_rawsetp(L, r->known, lua_topointer(L, -2));
  return next;
}

static Bytes copy_string(Recorder *r, int index) {
  size_t length;
  const char *bytes = lua_tolstring(r->L, index, &length);
  return (Bytes){arena_copy(r->arena, bytes, length), length};
}

static Concrete constant_at(Recorder *r, int index, bool has_only_doubles) {
  lua_State *L = r->L;
  Concrete value = {.kind = guard_kind_of(L, index), .word = NO_WORD};
  if (value.kind == CONCRETE_CLOSURE && is_native_function(L, index)) value.kind = CONCRETE_NATIVE;
  if (value.kind == CONCRETE_INTEGER && has_only_doubles && !is_held_integer(L, index))
    value.kind = CONCRETE_FLOAT;
  if (value.kind == CONCRETE_BOOL) value.number.i = lua_toboolean(L, index);
  if (value.kind == CONCRETE_INTEGER) value.number.i = lua_tointeger(L, index);
  if (value.kind == CONCRETE_FLOAT) value.number.f = lua_tonumber(L, index);
  if (value.kind == CONCRETE_STRING) value.bytes = copy_string(r, index);
  return value;
}

static void expect_array(Recorder *r, Guard *guard, Concrete *value) {
  const Array *array = array_check(r->L, -1);
  int ndim = array->shape.ndim, spatial = r->stack.sees_parts ? part_axis_count(array) : 0;
  int64_t *layout = ARENA_NEW(r->arena, int64_t, (size_t)layout_size(ndim, spatial));
  array_layout(array, spatial, layout);
  value->spatial = spatial;
  value->dtype = array->dtype;
  value->ndim = ndim;
  value->layout = layout;
  value->word = (int)r->guards.word_count;
  r->guards.word_count += (uint32_t)layout_size(ndim, spatial);
  if (r->guards.first_array < 0) r->guards.first_array = value->handle;
  guard->expectation = EXPECT_ARRAY;
  guard->dtype = (uint8_t)array->dtype;
  guard->ndim = (uint8_t)ndim;
  guard->spatial = (int8_t)spatial;
  guard->expected.i = value->word;
}

/* Leaves a new object on the stack, where the guards will leave it too. An array operand always
 * gets a new handle, so that f(x, x) and f(x, y) share a translation. */
static Concrete expect_object(Recorder *r, Guard *guard, Concrete value) {
  bool is_operand = guard->reading == READ_ROOT && value.kind == CONCRETE_ARRAY;
  value.handle = is_operand ? r->objects.count : number_of_top(r, r->objects.count);
  if (value.handle < r->objects.count) {
    guard->expectation = EXPECT_KNOWN_OBJECT;
    guard->expected.i = value.handle;
    lua_pop(r->L, 1);
    return r->objects.items[value.handle];
  }
  value.identity = (uintptr_t)lua_topointer(r->L, -1);
  guard->expectation = EXPECT_OBJECT;
  guard->expected.i = value.kind;
  if (value.kind == CONCRETE_ARRAY) expect_array(r, guard, &value);
  if (value.kind == CONCRETE_WRAPPED) {
    guard->expectation = EXPECT_WRAPPED;
    value.dtype = guard_precision_of(function_test(r->L, -1));
    guard->dtype = (uint8_t)value.dtype;
  }
  if (value.kind == CONCRETE_TRACKED) {
    guard->expectation = EXPECT_TRACKED;
    guard->expected.i = value.word = (int)r->guards.word_count++;
    value.number.f = *tracked_test(r->L, -1);
    VEC_PUSH(r->arena, r->guards.tracked, (TrackedWord){value.handle, value.word});
  }
  if (value.kind == CONCRETE_NATIVE) {
    guard->expectation = EXPECT_NATIVE;
    guard->address = lua_topointer(r->L, -1);
    add_constant(r);
    library_push_name(r->L, lua_gettop(r->L));
    value.bytes = copy_string(r, -1);
    lua_pop(r->L, 1);
  }
  VEC_PUSH(r->arena, r->objects, value);
  r->guards.object_count++;
  return value;
}

static void expect_constant(Recorder *r, Guard *guard, Concrete *value, bool may_vary) {
  static const Expectation EXACTLY[] = {[CONCRETE_NIL] = EXPECT_NIL,
                                        [CONCRETE_BOOL] = EXPECT_BOOL,
                                        [CONCRETE_INTEGER] = EXPECT_INTEGER,
                                        [CONCRETE_FLOAT] = EXPECT_FLOAT,
                                        [CONCRETE_STRING] = EXPECT_STRING};
  guard->expectation = EXACTLY[value->kind];
  guard->expected = value->number;
  if (value->kind == CONCRETE_STRING) {
    guard->address = lua_topointer(r->L, -1);
    guard->expected.i = add_constant(r);
  } else if (may_vary && (value->kind == CONCRETE_INTEGER || value->kind == CONCRETE_FLOAT)) {
    guard->expectation = value->kind == CONCRETE_INTEGER ? EXPECT_INTEGER_WORD : EXPECT_FLOAT_WORD;
    if (guard->has_only_doubles)
      guard->expectation = value->kind == CONCRETE_INTEGER ? EXPECT_HELD_WORD : EXPECT_NUMBER_WORD;
    guard->expected.i = value->word = (int)r->guards.word_count++;
  }
  lua_pop(r->L, 1);
}

static bool is_own_code(lua_State *L, int function) {
  lua_Debug about;
  if (!lua_isfunction(L, function)) return false;
  lua_pushvalue(L, function);
  lua_getinfo(L, ">S", &about);
  return is_own_script(about.source);
}

static Guard read(Recorder *r, Reading reading, uint32_t from, int64_t argument) {
  Guard guard = {.reading = (uint8_t)reading, .from = from, .argument = argument};
  check_stack(r->L, 2 * LUA_MINSTACK);
  int owner = reading == READ_UPVALUE ? guard_object_index(&r->stack, from) : r->stack.function;
  guard.has_only_doubles =
      HOST.has_only_doubles && reading < READ_PROPERTY && !is_own_code(r->L, owner);
  guard_read(r->L, &r->stack, &guard);
  return guard;
}

static Concrete record(Inspector *inspector, Reading reading, uint32_t from, int64_t argument) {
  Recorder *r = recorder_of(inspector);
  Guard guard = read(r, reading, from, argument);
  Concrete value = constant_at(r, -1, guard.has_only_doubles);
  bool is_structure =
      reading == READ_LENGTH || reading == READ_FIRST_KEY || reading == READ_NEXT_KEY ||
      (reading >= READ_PROPERTY && reading < READ_COLUMN &&
       reading != READ_PROPERTY + PROPERTY_STORAGE && reading != READ_PROPERTY + PROPERTY_LENGTH);
  if (value.kind > CONCRETE_STRING)
    value = expect_object(r, &guard, value);
  else
    expect_constant(r, &guard, &value, !is_structure);
  VEC_PUSH(r->arena, r->guards.steps, guard);
  return value;
}

static Concrete root(Inspector *inspector, int index) {
  return record(inspector, READ_ROOT, 0, index);
}

static Concrete library(Inspector *inspector, Library which) {
  return record(inspector, READ_LIBRARY, 0, which);
}

void concrete_push(lua_State *L, const GuardStack *stack, const Concrete *value) {
  switch (value->kind) {
  case CONCRETE_NIL: lua_pushnil(L); break;
  case CONCRETE_BOOL: lua_pushboolean(L, (int)value->number.i); break;
  case CONCRETE_INTEGER: lua_pushinteger(L, value->number.i); break;
  case CONCRETE_FLOAT: lua_pushnumber(L, value->number.f); break;
  case CONCRETE_STRING: lua_pushlstring(L, value->bytes.bytes, value->bytes.length); break;
  default: lua_pushvalue(L, guard_object_index(stack, value->handle));
  }
}

static Concrete field(Inspector *inspector, uint32_t table, const Concrete *key) {
  Recorder *r = recorder_of(inspector);
  if (key->kind == CONCRETE_INTEGER)
    return record(inspector, READ_INTEGER_FIELD, table, key->number.i);
  if (key->kind > CONCRETE_STRING) return record(inspector, READ_OBJECT_FIELD, table, key->handle);
  concrete_push(r->L, &r->stack, key);
  int constant = add_constant(r);
  lua_pop(r->L, 1);
  return record(inspector, READ_CONSTANT_FIELD, table, constant);
}

static Concrete metatable(Inspector *inspector, uint32_t table) {
  return record(inspector, READ_METATABLE, table, 0);
}

static int64_t length(Inspector *inspector, uint32_t table) {
  return record(inspector, READ_LENGTH, table, 0).number.i;
}

static bool entries(Inspector *inspector, uint32_t table, uint32_t limit, ConcreteEntries *found) {
  if (lua_rawlen(recorder_of(inspector)->L,
                 guard_object_index(&recorder_of(inspector)->stack, table)) > limit)
    return false;
  for (Reading reading = READ_FIRST_KEY; found->count <= limit; reading = READ_NEXT_KEY) {
    Concrete key = record(inspector, reading, table, 0);
    if (key.kind == CONCRETE_NIL) return true;
    VEC_PUSH(recorder_of(inspector)->arena, *found,
             (ConcreteEntry){key, record(inspector, READ_VALUE, table, 0)});
  }
  return false;
}

static Concrete record_with(Inspector *inspector, Reading reading, uint32_t from,
                            const Concrete *argument) {
  Recorder *r = recorder_of(inspector);
  if (!argument) return record(inspector, reading, from, 0);
  concrete_push(r->L, &r->stack, argument);
  int constant = add_constant(r);
  lua_pop(r->L, 1);
  return record(inspector, reading, from, constant);
}

static Concrete gather(Inspector *inspector, Gathering how, uint32_t source, const Concrete *key) {
  return record_with(inspector, READ_COLUMN + how, source, key);
}

static Concrete property(Inspector *inspector, Property which, uint32_t object,
                         const Concrete *argument) {
  return record_with(inspector, READ_PROPERTY + which, object, argument);
}

static bool is_plain_data(Inspector *inspector, uint32_t table) {
  return record(inspector, READ_IS_PLAIN_DATA, table, 0).number.i;
}

static int64_t weight(Inspector *inspector, uint32_t table) {
  lua_State *L = recorder_of(inspector)->L;
  int list = guard_object_index(&recorder_of(inspector)->stack, table);
  uint64_t row = lua_rawgeti(L, list, 1) == LUA_TTABLE ? lua_rawlen(L, -1) : 0;
  lua_pop(L, 1);
  return (int64_t)((lua_rawlen(L, list) & INT32_MAX) * (1 + (row & INT32_MAX)));
}

static bool is_running(Inspector *inspector, const char *chunk) {
  lua_State *L = recorder_of(inspector)->L;
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame) && lua_getinfo(L, "S", &frame); level++) {
    bool is_named = frame.source[0] == '@' || frame.source[0] == '=';
    if (!strcmp(is_named ? frame.source + 1 : frame.short_src, chunk)) return true;
  }
  return false;
}

static Bytes dump(Inspector *inspector, uint32_t closure) {
  Recorder *r = recorder_of(inspector);
  lua_State *L = r->L;
  Guard guard = read(r, READ_CODE, closure, 0);
  lua_pushvalue(L, -1);
  if (lua_rawget(L, r->known) == LUA_TNIL) {
    lua_copy(L, -2, -1);
    lua_pushvalue(L, -1);
    lua_pushvalue(L, -1);
    lua_rawset(L, r->known);
  }
  Bytes bytes;
  bytes.bytes = lua_tolstring(L, -1, &bytes.length);
  lua_pop(L, 1);
  expect_constant(r, &guard, &(Concrete){.kind = CONCRETE_STRING}, false);
  /* The called function needs no such guard, since its variants are looked up by its dump. */
  if (!lua_rawequal(L, guard_object_index(&r->stack, closure), r->stack.function))
    VEC_PUSH(r->arena, r->guards.steps, guard);
  return bytes;
}

static uint32_t variable(Inspector *inspector, uint32_t closure, int upvalue) {
  Recorder *r = recorder_of(inspector);
  Guard guard = read(r, READ_VARIABLE, closure, upvalue);
  uint32_t number = number_of_top(r, r->guards.variable_count);
  lua_pop(r->L, 1);
  guard.expected.i = number;
  guard.expectation = number < r->guards.variable_count ? EXPECT_KNOWN_VARIABLE : EXPECT_VARIABLE;
  if (guard.expectation == EXPECT_VARIABLE) r->guards.variable_count++;
  VEC_PUSH(r->arena, r->guards.steps, guard);
  return number;
}

static Concrete upvalue(Inspector *inspector, uint32_t closure, int number) {
  return record(inspector, READ_UPVALUE, closure, number);
}

static Concrete unwrap(Inspector *inspector, uint32_t wrapped) {
  return record(inspector, READ_WRAPPED, wrapped, 0);
}

static Concrete adapt(Inspector *inspector, uint32_t object) {
  return record(inspector, READ_ADAPTED, object, 0);
}

static const char *call_pure(Inspector *inspector, const char *name, ConcreteList args,
                             ConcreteList *results) {
  Recorder *r = recorder_of(inspector);
  lua_State *L = r->L;
  int top = lua_gettop(L);
  check_stack(L, (int)args.count + LUA_MINSTACK);
  library_push_function(L, name);
  VEC_EACH (arg, args) concrete_push(L, &r->stack, arg);
  int status = lua_pcall(L, (int)args.count, LUA_MULTRET, 0);
  if (status == LUA_ERRMEM) lua_error(L);
  for (int i = top + 1; i <= lua_gettop(L); i++)
    VEC_PUSH(r->arena, *results, constant_at(r, i, HOST.has_only_doubles));
  lua_settop(L, top);
  return status == LUA_OK ? NULL : results->items[--results->count].bytes.bytes;
}

/* A build's option for compatibility brings a function along with the rule. */
static bool has_function(lua_State *L, const char *name) {
  library_push_function(L, name);
  return !lua_isnil(L, -1);
}

static HostRules rules_of_host(lua_State *L) {
  bool is_plain_51 = HOST.follows_51 && !has_function(L, "rawlen");
  return (HostRules){&HOST, .le_falls_back_to_lt = has_function(L, "math.pow"),
                     .ignores_len_and_pairs = is_plain_51,
                     .honours_ipairs = HOST.follows_51 && !is_plain_51};
}

void recorder_open(Recorder *recorder, lua_State *L, GuardStack stack) {
  static const Inspector INSPECTOR = {.restart = restart,
                                      .root = root,
                                      .library = library,
                                      .field = field,
                                      .metatable = metatable,
                                      .length = length,
                                      .entries = entries,
                                      .gather = gather,
                                      .is_plain_data = is_plain_data,
                                      .weight = weight,
                                      .is_running = is_running,
                                      .dump = dump,
                                      .variable = variable,
                                      .upvalue = upvalue,
                                      .unwrap = unwrap,
                                      .adapt = adapt,
                                      .property = property,
                                      .call_pure = call_pure};
  int top = lua_gettop(L);
  stack.constants = top + 2;
  stack.cursor = top + 3;
  *recorder = (Recorder){.inspector = INSPECTOR, .L = L, .stack = stack, .known = top + 1};
  recorder->inspector.host = rules_of_host(L);
  lua_settop(L, stack.cursor + 1);
}
