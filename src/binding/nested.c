/* Arrays from nested tables, and back. */
#include "binding/array_value.h"
#include "binding/arrays.h"
#include "binding/element.h"
#include "binding/state.h"
#include "runtime/transfer.h"

#include <inttypes.h>
#include <limits.h>

typedef struct {
  lua_State *L;
  Shape shape;
  Shape index; /* of the entry being read, for messages */
  DType dtype;
  bool infers; /* the dtype is a guess, which an element may overturn */
  char *next;
} Reader;

/* Follows the first entries down. Returns the first element's dtype, or f64 if there is none. */
static DType find_shape(lua_State *L, int index, Shape *shape) {
  Argument first = {.dtype = DTYPE_F64};
  int top = lua_gettop(L);
  *shape = (Shape){0};
  lua_pushvalue(L, index);
  while (!scalar_test(L, -1, &first) && lua_istable(L, -1)) {
    if (shape->ndim == MAX_DIMENSIONS)
      raise_error(L, "the tables nest too deeply: arrays have at most %d dimensions",
                  MAX_DIMENSIONS);
    check_is_list(L, -1, "an array's data");
    shape->extent[shape->ndim++] = luaL_len(L, -1);
    if (shape->extent[shape->ndim - 1] <= 0) break;
    lua_geti(L, -1, 1);
  }
  lua_settop(L, top);
  check_shape_fits(L, shape);
  return first.dtype;
}

static _Noreturn void raise_misfit(Reader *reader, int depth) {
  lua_State *L = reader->L;
  Argument scalar;
  reader->index.ndim = depth;
  ShapeText place = shape_text(&reader->index), shape = shape_text(&reader->shape);
  bool is_scalar = scalar_test(L, -1, &scalar);
  if (!is_scalar && lua_istable(L, -1))
    raise_error(L, "ragged table: the entry at %s is a list of %lld, which does not fit shape %s",
                place.text, luaL_len(L, -1), shape.text);
  if (is_scalar)
    raise_error(L, "ragged table: the entry at %s is no list, which does not fit shape %s",
                place.text, shape.text);
  if (array_is(L, -1)) raise_error(L, "the entry at %s is an array: use gpu.stack", place.text);
  const char *what = depth ? lua_pushfstring(L, "the entry at %s", place.text) : "an array's data";
  raise_expected(L, depth ? -2 : -1, what, "a number, a boolean or a list");
}

/* Returns false if the element calls for a wider dtype, which it then sets. */
static bool read_element(Reader *reader) {
  Argument scalar;
  if (!scalar_test(reader->L, -1, &scalar)) raise_misfit(reader, reader->shape.ndim);
  if (scalar.dtype != reader->dtype && reader->infers) {
    DType wider =
        scalar.dtype == DTYPE_C128 || reader->dtype == DTYPE_C128 ? DTYPE_C128 : DTYPE_F64;
    if (wider != reader->dtype) return reader->dtype = wider, false;
  }
  if (scalar.dtype == DTYPE_C128) scalar_check(reader->L, -1, reader->dtype);
  element_store(reader->next, reader->dtype, &scalar);
  reader->next += dtypes[reader->dtype].size;
  return true;
}

static bool read_entry(Reader *reader, int depth) {
  lua_State *L = reader->L;
  if (depth == reader->shape.ndim) return read_element(reader);
  int64_t extent = reader->shape.extent[depth];
  if (!lua_istable(L, -1) || luaL_len(L, -1) != extent) raise_misfit(reader, depth);
  bool is_row = depth + 1 == reader->shape.ndim;
  for (int64_t i = 1; i <= extent; i++) {
    reader->index.extent[depth] = i;
    lua_geti(L, -1, i);
    if (!(is_row ? read_element(reader) : read_entry(reader, depth + 1))) return false;
    lua_pop(L, 1);
  }
  return true;
}

Array *array_push_nested(lua_State *L, int index, ArrayOptions options) {
  check_stack(L, LUA_MINSTACK + MAX_DIMENSIONS);
  index = lua_absindex(L, index);
  Reader reader = {.L = L, .infers = options.dtype == DTYPE_NONE};
  DType first = find_shape(L, index, &reader.shape);
  reader.dtype = reader.infers ? first : options.dtype;
  for (int scratch = lua_gettop(L) + 1;; lua_settop(L, scratch - 1)) {
    char *bytes = scratch_push(L, (size_t)shape_size(&reader.shape) * dtypes[reader.dtype].size);
    reader.next = bytes;
    lua_pushvalue(L, index);
    Array *array = NULL;
    if (read_entry(&reader, 0))
      array = array_push_bytes(L, options.device, reader.dtype, bytes, &reader.shape);
    scratch_free(L, scratch);
    if (!array) continue;
    lua_replace(L, scratch);
    lua_settop(L, scratch);
    return array;
  }
}

static int make_array(lua_State *L) {
  lua_settop(L, 2);
  ArrayOptions options = check_array_options(L, 2);
  const Array *array = array_test(L, 1);
  if (!array) {
    array_push_nested(L, 1, options);
    return 1;
  }
  if (options.dtype != DTYPE_NONE) array = array_push_cast(L, array, options.dtype);
  array_push_moved(L, array, options.device);
  return 1;
}

static const char *push_entry(lua_State *L, const Array *array, int depth, const char *next) {
  size_t size = dtypes[array->dtype].size;
  if (depth == array->shape.ndim) {
    element_push(L, array->dtype, next);
    return next + size;
  }
  int64_t extent = array->shape.extent[depth];
  lua_createtable(L, (int)extent, 0);
  for (int64_t i = 1; i <= extent; i++) {
    if (depth + 1 < array->shape.ndim) {
      next = push_entry(L, array, depth + 1, next);
    } else {
      element_push(L, array->dtype, next);
      next += size;
    }
    lua_rawseti(L, -2, i);
  }
  return next;
}

/* Leaves the owner of the bytes at index 2. */
static const char *download(lua_State *L, const Array *array, size_t *size) {
  lua_settop(L, 1);
  *size = (size_t)shape_size(&array->shape) * dtypes[array->dtype].size;
  char *bytes = scratch_push(L, *size);
  ATTEMPT(L, array_download(array, bytes, &error));
  return bytes;
}

static int to_table(lua_State *L) {
  const Array *array = array_check(L, 1);
  for (int axis = 0; axis < array->shape.ndim; axis++)
    if (array->shape.extent[axis] > INT_MAX)
      raise_error(L, "shape %s is too large for Lua's tables", shape_text(&array->shape).text);
  check_stack(L, LUA_MINSTACK + MAX_DIMENSIONS);
  size_t size;
  push_entry(L, array, 0, download(L, array, &size));
  scratch_free(L, 2);
  return 1;
}

static int to_bytes(lua_State *L) {
  size_t size;
  const char *bytes = download(L, array_check(L, 1), &size);
  lua_pushlstring(L, bytes, size);
  scratch_free(L, 2);
  return 1;
}

static int from_bytes(lua_State *L) {
  if (lua_type(L, 1) != LUA_TSTRING) raise_expected(L, 1, "the bytes", "a string");
  size_t size;
  const char *bytes = lua_tolstring(L, 1, &size);
  ArrayOptions options = check_array_options(L, 3);
  DType dtype = options.dtype == DTYPE_NONE ? DTYPE_F64 : options.dtype;
  Shape shape = check_shape(L, 2);
  size_t needed = (size_t)shape_size(&shape) * dtypes[dtype].size;
  if (size != needed)
    raise_error(L, "shape %s of %s takes %zu bytes, but the string has %zu",
                shape_text(&shape).text, dtypes[dtype].name, needed, size);
  array_push_bytes(L, options.device, dtype, bytes, &shape);
  return 1;
}

void nested_open(lua_State *L, Tables tables) {
  add_functions(L, tables.module,
                (const luaL_Reg[]){{"array", make_array}, {"frombytes", from_bytes}, {NULL, NULL}});
  add_functions(L, tables.methods,
                (const luaL_Reg[]){{"totable", to_table}, {"tobytes", to_bytes}, {NULL, NULL}});
}
