#include "binding/guards/recorder.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/function/libraries.h"

#include <string.h>

static Recorder *recorder_of(Host *host) {
  return (Recorder *)host;
}

static void restart(Host *host, Arena *arena) {
  Recorder *r = recorder_of(host);
  lua_settop(r->L, r->stack.cursor + 1);
  lua_newtable(r->L);
  lua_replace(r->L, r->known);
  lua_newtable(r->L);
  lua_replace(r->L, r->stack.constants);
  r->arena = arena;
  r->guards = (Guards){.word_count = FIRST_FREE_WORD};
  r->objects.count = r->objects.capacity = 0;
  r->objects.items = NULL;
  r->constant_count = 0;
}

static int keep_top(Recorder *r) {
  lua_pushvalue(r->L, -1);
  lua_rawseti(r->L, r->stack.constants, ++r->constant_count);
  return r->constant_count;
}

/* The number that the top value has among its kind, which is `next` if it is new. */
static uint32_t number_top(Recorder *r, uint32_t next) {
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

static HostValue constant_at(Recorder *r, int index) {
  lua_State *L = r->L;
  HostValue value = {.kind = guard_kind_of(L, index), .word = NO_WORD};
  if (value.kind == HOST_BOOL) value.number.i = lua_toboolean(L, index);
  if (value.kind == HOST_INTEGER) value.number.i = lua_tointeger(L, index);
  if (value.kind == HOST_FLOAT) value.number.f = lua_tonumber(L, index);
  if (value.kind == HOST_STRING) value.bytes = copy_string(r, index);
  return value;
}

static void expect_array(Recorder *r, Guard *guard, HostValue *value) {
  const Array *array = array_check(r->L, -1);
  int ndim = array->shape.ndim;
  int64_t *layout = ARENA_NEW(r->arena, int64_t, 2 * (size_t)ndim);
  for (int axis = 0; axis < ndim; axis++) {
    layout[axis] = array->shape.extent[axis];
    layout[ndim + axis] = array->strides[axis];
  }
  value->dtype = array->dtype;
  value->ndim = ndim;
  value->layout = layout;
  value->word = (int)r->guards.word_count;
  r->guards.word_count += 2 * (uint32_t)ndim;
  guard->expectation = EXPECT_ARRAY;
  guard->dtype = (uint8_t)array->dtype;
  guard->ndim = (uint8_t)ndim;
  guard->expected.i = value->word;
}

/* Leaves a new object on the stack, where the guards will leave it. An array that was met before is
 * taken as new where it is an operand, so that f(x, x) and f(x, y) share a translation. */
static HostValue expect_object(Recorder *r, Guard *guard, HostValue value) {
  bool is_operand = guard->reading == READ_ROOT && value.kind == HOST_ARRAY;
  value.handle = is_operand ? r->objects.count : number_top(r, r->objects.count);
  if (value.handle < r->objects.count) {
    guard->expectation = EXPECT_KNOWN_OBJECT;
    guard->expected.i = value.handle;
    lua_pop(r->L, 1);
    return r->objects.items[value.handle];
  }
  value.identity = (uintptr_t)lua_topointer(r->L, -1);
  guard->expectation = EXPECT_OBJECT;
  guard->expected.i = value.kind;
  if (value.kind == HOST_ARRAY) expect_array(r, guard, &value);
  if (value.kind == HOST_WRAPPED) {
    guard->expectation = EXPECT_WRAPPED;
    value.dtype = guard_precision_of(function_test(r->L, -1));
    guard->dtype = (uint8_t)value.dtype;
  }
  if (value.kind == HOST_NATIVE) {
    guard->expectation = EXPECT_NATIVE;
    guard->address = lua_topointer(r->L, -1);
    keep_top(r);
    library_push_name(r->L, lua_gettop(r->L));
    value.bytes = copy_string(r, -1);
    lua_pop(r->L, 1);
  }
  VEC_PUSH(r->arena, r->objects, value);
  r->guards.object_count++;
  return value;
}

static void expect_constant(Recorder *r, Guard *guard, HostValue *value, bool may_vary) {
  static const Expectation EXACTLY[] = {[HOST_NIL] = EXPECT_NIL,
                                        [HOST_BOOL] = EXPECT_BOOL,
                                        [HOST_INTEGER] = EXPECT_INTEGER,
                                        [HOST_FLOAT] = EXPECT_FLOAT,
                                        [HOST_STRING] = EXPECT_STRING};
  guard->expectation = EXACTLY[value->kind];
  guard->expected = value->number;
  if (value->kind == HOST_STRING) {
    guard->address = lua_topointer(r->L, -1);
    guard->expected.i = keep_top(r);
  } else if (may_vary && (value->kind == HOST_INTEGER || value->kind == HOST_FLOAT)) {
    guard->expectation = value->kind == HOST_INTEGER ? EXPECT_INTEGER_WORD : EXPECT_FLOAT_WORD;
    guard->expected.i = value->word = (int)r->guards.word_count++;
  }
  lua_pop(r->L, 1);
}

static Guard read(Recorder *r, Reading reading, uint32_t from, int64_t argument) {
  Guard guard = {.reading = (uint8_t)reading, .from = from, .argument = argument};
  check_stack(r->L, 2 * LUA_MINSTACK);
  guard_read(r->L, &r->stack, &guard);
  return guard;
}

static HostValue record(Host *host, Reading reading, uint32_t from, int64_t argument) {
  Recorder *r = recorder_of(host);
  Guard guard = read(r, reading, from, argument);
  HostValue value = constant_at(r, -1);
  bool is_structure =
      reading == READ_LENGTH || reading == READ_FIRST_KEY || reading == READ_NEXT_KEY;
  if (value.kind > HOST_STRING)
    value = expect_object(r, &guard, value);
  else
    expect_constant(r, &guard, &value, !is_structure);
  VEC_PUSH(r->arena, r->guards.steps, guard);
  return value;
}

static HostValue root(Host *host, int index) {
  return record(host, READ_ROOT, 0, index);
}

static HostValue library(Host *host, Library which) {
  return record(host, READ_LIBRARY, 0, which);
}

void host_value_push(lua_State *L, const GuardStack *stack, const HostValue *value) {
  switch (value->kind) {
  case HOST_NIL: lua_pushnil(L); break;
  case HOST_BOOL: lua_pushboolean(L, (int)value->number.i); break;
  case HOST_INTEGER: lua_pushinteger(L, value->number.i); break;
  case HOST_FLOAT: lua_pushnumber(L, value->number.f); break;
  case HOST_STRING: lua_pushlstring(L, value->bytes.bytes, value->bytes.length); break;
  default: lua_pushvalue(L, guard_object_index(stack, value->handle));
  }
}

static HostValue field(Host *host, uint32_t table, const HostValue *key) {
  Recorder *r = recorder_of(host);
  if (key->kind == HOST_INTEGER) return record(host, READ_INTEGER_FIELD, table, key->number.i);
  if (key->kind > HOST_STRING) return record(host, READ_OBJECT_FIELD, table, key->handle);
  host_value_push(r->L, &r->stack, key);
  int constant = keep_top(r);
  lua_pop(r->L, 1);
  return record(host, READ_CONSTANT_FIELD, table, constant);
}

static HostValue metatable(Host *host, uint32_t table) {
  return record(host, READ_METATABLE, table, 0);
}

static int64_t length(Host *host, uint32_t table) {
  return record(host, READ_LENGTH, table, 0).number.i;
}

static bool entries(Host *host, uint32_t table, uint32_t limit, HostEntries *found) {
  if (lua_rawlen(recorder_of(host)->L, guard_object_index(&recorder_of(host)->stack, table)) >
      limit)
    return false;
  for (Reading reading = READ_FIRST_KEY; found->count <= limit; reading = READ_NEXT_KEY) {
    HostValue key = record(host, reading, table, 0);
    if (key.kind == HOST_NIL) return true;
    VEC_PUSH(recorder_of(host)->arena, *found,
             (HostEntry){key, record(host, READ_VALUE, table, 0)});
  }
  return false;
}

static HostValue gather(Host *host, Gathering how, uint32_t source, const HostValue *key) {
  Recorder *r = recorder_of(host);
  host_value_push(r->L, &r->stack, key);
  int constant = keep_top(r);
  lua_pop(r->L, 1);
  return record(host, READ_COLUMN + how, source, constant);
}

static bool is_plain_data(Host *host, uint32_t table) {
  return record(host, READ_IS_PLAIN_DATA, table, 0).number.i;
}

static int64_t weight(Host *host, uint32_t table) {
  lua_State *L = recorder_of(host)->L;
  int list = guard_object_index(&recorder_of(host)->stack, table);
  uint64_t row = lua_rawgeti(L, list, 1) == LUA_TTABLE ? lua_rawlen(L, -1) : 0;
  lua_pop(L, 1);
  return (int64_t)((lua_rawlen(L, list) & INT32_MAX) * (1 + (row & INT32_MAX)));
}

static bool is_running(Host *host, const char *chunk) {
  lua_State *L = recorder_of(host)->L;
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame) && lua_getinfo(L, "S", &frame); level++) {
    bool is_named = frame.source[0] == '@' || frame.source[0] == '=';
    if (!strcmp(is_named ? frame.source + 1 : frame.short_src, chunk)) return true;
  }
  return false;
}

static Bytes dump(Host *host, uint32_t closure) {
  Recorder *r = recorder_of(host);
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
  expect_constant(r, &guard, &(HostValue){.kind = HOST_STRING}, false);
  VEC_PUSH(r->arena, r->guards.steps, guard);
  return bytes;
}

static uint32_t variable(Host *host, uint32_t closure, int upvalue) {
  Recorder *r = recorder_of(host);
  Guard guard = read(r, READ_VARIABLE, closure, upvalue);
  uint32_t number = number_top(r, r->guards.variable_count);
  lua_pop(r->L, 1);
  guard.expected.i = number;
  guard.expectation = number < r->guards.variable_count ? EXPECT_KNOWN_VARIABLE : EXPECT_VARIABLE;
  if (guard.expectation == EXPECT_VARIABLE) r->guards.variable_count++;
  VEC_PUSH(r->arena, r->guards.steps, guard);
  return number;
}

static HostValue upvalue(Host *host, uint32_t closure, int number) {
  return record(host, READ_UPVALUE, closure, number);
}

static HostValue unwrap(Host *host, uint32_t wrapped) {
  return record(host, READ_WRAPPED, wrapped, 0);
}

static HostValue adapt(Host *host, uint32_t object) {
  return record(host, READ_ADAPTED, object, 0);
}

static const char *call_pure(Host *host, const char *name, HostValues args, HostValues *results) {
  Recorder *r = recorder_of(host);
  lua_State *L = r->L;
  int top = lua_gettop(L);
  check_stack(L, (int)args.count + LUA_MINSTACK);
  library_push_function(L, name);
  VEC_EACH (arg, args) host_value_push(L, &r->stack, arg);
  int status = lua_pcall(L, (int)args.count, LUA_MULTRET, 0);
  if (status == LUA_ERRMEM) lua_error(L);
  for (int i = top + 1; i <= lua_gettop(L); i++) VEC_PUSH(r->arena, *results, constant_at(r, i));
  lua_settop(L, top);
  return status == LUA_OK ? NULL : results->items[--results->count].bytes.bytes;
}

void recorder_open(Recorder *recorder, lua_State *L, GuardStack stack) {
  static const Host HOST = {.restart = restart,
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
                            .call_pure = call_pure};
  int top = lua_gettop(L);
  stack.constants = top + 2;
  stack.cursor = top + 3;
  *recorder = (Recorder){.host = HOST, .L = L, .stack = stack, .known = top + 1};
  library_push_function(L, "math.pow"); /* which comes with the same build option */
  recorder->host.le_falls_back_to_lt = !lua_isnil(L, -1);
  lua_settop(L, stack.cursor + 1);
}
