/* gpu.adapt. It keeps a list of unfinished tables, so that no nest is too deep. */
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/state.h"
#include "ops/map/map.h"

#include <string.h>

enum { MOST_PADDING_SHARE = 16 };

/* What stays on the stack. An __adapt that calls gpu.adapt with the same `to` shares the last
 * three with its caller, which is what keeps shared references shared through it. */
enum {
  VALUE = 1,
  TO,
  DONE,       /* from each original to its result, or to the address UNDER_WAY */
  UNFINISHED, /* a list of tables whose copies are still empty */
  LOOSE,      /* a list of (copy, key, value) that can be set only when all else is done */
};

static const char UNDER_WAY = 0;
static const char RUNNING_KEY = 0; /* of a table from each `to` in use to its three tables */

typedef struct {
  Device *device; /* or NULL */
  DType floats;   /* or DTYPE_NONE */
} Wish;

static Wish check_wish(lua_State *L) {
  Wish wish = {NULL, DTYPE_NONE};
  check_option_names(L, TO, (const char *const[]){"device", "float", "kernel", NULL});
  if (lua_getfield(L, TO, "device") != LUA_TNIL) wish.device = check_device(L, -1);
  if (lua_getfield(L, TO, "float") != LUA_TNIL) {
    wish.floats = check_dtype(L, -1);
    if (dtypes[wish.floats].kind != KIND_FLOAT)
      raise_expected(L, -1, "the option 'float'", "\"f16\", \"bf16\", \"f32\" or \"f64\"");
  }
  lua_pop(L, 2);
  return wish;
}

static void append(lua_State *L, int list, int value) {
  lua_pushvalue(L, value);
  lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
}

static void remember_top(lua_State *L, int original) {
  lua_pushvalue(L, original);
  lua_pushvalue(L, -2);
  lua_rawset(L, DONE);
}

static const Array *push_cast(lua_State *L, const Array *array, DType dtype) {
  array = array_push_cast(L, array, dtype);
  ATTEMPT(L, buffer_evaluate(array_buffer(array), &error));
  return array;
}

/* The narrower dtype is the one that travels. */
static void push_converted(lua_State *L, const Array *array, DType dtype, Device *device) {
  if (dtypes[dtype].size < dtypes[array->dtype].size) array = push_cast(L, array, dtype);
  if (device != array->device) array = array_push_moved(L, array, device);
  if (dtype != array->dtype) push_cast(L, array, dtype);
}

/* As in a grid's field, where the gaps align the rows. */
static bool has_padded_rows(const Array *array) {
  const Buffer *buffer = array_buffer(array);
  int last = array->shape.ndim - 1;
  if (last < 1 || array->readonly || buffer->pinned || array->strides[last] != 1) return false;
  int64_t size = shape_size(&array->shape);
  return array->strides[last - 1] > array->shape.extent[last] &&
         buffer->count - size <= size / MOST_PADDING_SHARE;
}

static void convert_with_padding(lua_State *L, const Array *array, DType dtype, Device *device) {
  Array *whole = array_push_view(L, array), layout = *whole;
  whole->shape = (Shape){1, {array_buffer(whole)->count}};
  whole->strides[0] = 1;
  whole->offset = 0;
  push_converted(L, whole, dtype, device);
  Array *result = array_check(L, -1);
  result->shape = layout.shape;
  result->offset = layout.offset;
  memcpy(result->strides, layout.strides, sizeof layout.strides);
}

/* Leaves the result on top. */
static void push_array(lua_State *L, Wish wish, int index) {
  const Array *array = array_check(L, index);
  Device *device = wish.device ? wish.device : array->device;
  DType dtype = array->dtype;
  if (wish.floats != DTYPE_NONE && dtypes[dtype].kind == KIND_FLOAT) dtype = wish.floats;
  if (wish.floats != DTYPE_NONE && dtypes[dtype].kind == KIND_COMPLEX)
    dtype = wish.floats == DTYPE_F64 ? DTYPE_C128 : DTYPE_C64;
  if (dtype == array->dtype && device == array->device)
    lua_pushvalue(L, index);
  else if (has_padded_rows(array))
    convert_with_padding(L, array, dtype, device);
  else
    push_converted(L, array, dtype, device);
}

static void push_new_result(lua_State *L, Wish wish, int index) {
  if (array_is(L, index)) {
    push_array(L, wish, index);
  } else if (luaL_getmetafield(L, index, "__adapt") != LUA_TNIL) {
    lua_pushlightuserdata(L, (void *)&UNDER_WAY);
    remember_top(L, index);
    lua_copy(L, index, -1);
    lua_pushvalue(L, TO);
    lua_call(L, 2, 1);
  } else if (lua_istable(L, index)) {
    append(L, UNFINISHED, index);
    lua_newtable(L);
    if (lua_getmetatable(L, index)) lua_setmetatable(L, -2);
  } else {
    lua_pushvalue(L, index);
  }
}

static bool is_object(lua_State *L, int index) {
  return lua_istable(L, index) || lua_type(L, index) == LUA_TUSERDATA;
}

/* Returns false if the value's own __adapt has yet to return. */
static bool push_result(lua_State *L, Wish wish, int index) {
  int result = lua_gettop(L) + 1;
  lua_pushvalue(L, index);
  if (!is_object(L, index)) return true;
  if (lua_rawget(L, DONE) != LUA_TNIL) return lua_touserdata(L, -1) != &UNDER_WAY;
  push_new_result(L, wish, index);
  lua_replace(L, result);
  lua_settop(L, result);
  remember_top(L, index);
  return true;
}

static void fill_copy(lua_State *L, Wish wish, int original) {
  int copy = original + 1, key = original + 2, value = original + 3;
  lua_pushvalue(L, original);
  lua_rawget(L, DONE);
  for (lua_pushnil(L); lua_next(L, original); lua_settop(L, key)) {
    bool is_ready = push_result(L, wish, value);
    if (!is_ready || is_object(L, key))
      for (int i = copy; i <= value; i++) append(L, LOOSE, i);
    if (!is_ready) continue;
    lua_pushvalue(L, key);
    lua_insert(L, -2);
    lua_rawset(L, copy);
  }
}

/* A key changes only if the nest has it as a value too: any other is a name, known by identity. */
static void tie_loose_ends(lua_State *L, Wish wish) {
  int top = lua_gettop(L), copy = top + 1, key = top + 2, value = top + 3;
  for (lua_Integer i = 0; i < (lua_Integer)lua_rawlen(L, LOOSE); i += 3) {
    for (int part = 1; part <= 3; part++) lua_rawgeti(L, LOOSE, i + part);
    lua_pushvalue(L, key);
    lua_pushnil(L);
    lua_rawset(L, copy);
    lua_pushvalue(L, key);
    if (lua_rawget(L, DONE) == LUA_TNIL) lua_copy(L, key, -1);
    push_result(L, wish, value);
    lua_rawset(L, copy);
    lua_settop(L, top);
  }
}

static int rebuild(lua_State *L) {
  Wish wish = check_wish(L);
  check_stack(L, 2 * LUA_MINSTACK);
  if (!push_result(L, wish, VALUE))
    raise_error(L, "an __adapt cannot adapt its own value, or one whose __adapt called it");
  int result = lua_gettop(L);
  for (lua_Integer count; (count = (lua_Integer)lua_rawlen(L, UNFINISHED)) > 0;) {
    lua_rawgeti(L, UNFINISHED, count);
    lua_pushnil(L);
    lua_rawseti(L, UNFINISHED, count);
    fill_copy(L, wish, result + 1);
    lua_settop(L, result);
  }
  return 1;
}

static int rebuild_all(lua_State *L) {
  rebuild(L);
  tie_loose_ends(L, check_wish(L));
  return 1;
}

/* Pops a list of the three tables, or nil. */
static void set_running(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &RUNNING_KEY);
  lua_insert(L, -2);
  lua_rawsetp(L, -2, lua_topointer(L, TO));
  lua_pop(L, 1);
}

static int adapt(lua_State *L) {
  lua_settop(L, TO);
  if (!lua_istable(L, TO))
    raise_expected(L, TO, "what to adapt to",
                   "a table such as {device = \"cpu\", float = \"f32\"}");
  check_wish(L);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &RUNNING_KEY);
  bool is_nested = lua_rawgetp(L, -1, lua_topointer(L, TO)) != LUA_TNIL;
  if (!is_nested) lua_newtable(L);
  int shared = lua_gettop(L);
  lua_pushcfunction(L, is_nested ? rebuild : rebuild_all);
  lua_pushvalue(L, VALUE);
  lua_pushvalue(L, TO);
  for (int i = DONE; i <= LOOSE; i++) {
    if (!is_nested) {
      lua_newtable(L);
      lua_rawseti(L, shared, i);
    }
    lua_rawgeti(L, shared, i);
  }
  lua_pushvalue(L, shared);
  set_running(L);
  int status = lua_pcall(L, LOOSE, 1, 0);
  if (!is_nested) {
    lua_pushnil(L);
    set_running(L);
  }
  return status == LUA_OK ? 1 : lua_error(L);
}

void adapt_open(lua_State *L, Tables tables) {
  add_functions(L, tables.module, (const luaL_Reg[]){{"adapt", adapt}, {NULL, NULL}});
  lua_newtable(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &RUNNING_KEY);
}
