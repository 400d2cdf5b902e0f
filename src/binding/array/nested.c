/* Converts nested tables to arrays, and arrays to nested tables or bytes. */
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/array/element.h"
#include "binding/state.h"
#include "ops/transfer/transfer.h"

#include <limits.h>
#include <math.h>

/* Elements are transferred in chunks that fit in the CPU cache, which avoids a second full copy. */
enum { CHUNK_BYTES = 256 << 10 };

/* How many entries are pushed before they are popped together. */
enum { BATCH = 32 };

typedef struct {
  lua_State *L;
  const Array *array; /* contiguous, unless the chunk holds all of it */
  size_t size;        /* of an element */
  int64_t moved;      /* how many elements have gone through the chunk */
  char *chunk, *next, *end;
} Transfer;

/* Pushes the userdata that owns the chunk. */
static Transfer transfer_open(lua_State *L, const Array *array, size_t most_bytes) {
  size_t size = dtypes[array->dtype].size, bytes = (size_t)shape_size(&array->shape) * size;
  if (bytes > most_bytes) bytes = most_bytes;
  char *chunk = scratch_push(L, bytes);
  return (Transfer){L, array, size, 0, chunk, chunk, chunk + bytes};
}

static Array transfer_advance(Transfer *transfer, const char *end) {
  Array part = *transfer->array;
  int64_t count = (int64_t)((size_t)(end - transfer->chunk) / transfer->size);
  int64_t left = shape_size(&part.shape) - transfer->moved;
  part.shape = (Shape){1, {count < left ? count : left}};
  part.strides[0] = 1;
  part.offset += transfer->moved;
  transfer->moved += part.shape.extent[0];
  transfer->next = transfer->chunk;
  return part;
}

static void transfer_flush(Transfer *transfer) {
  Array part = transfer_advance(transfer, transfer->next);
  ATTEMPT(transfer->L, array_upload(&part, transfer->chunk, &error));
}

static void transfer_fill(Transfer *transfer) {
  Array part = transfer_advance(transfer, transfer->end);
  ATTEMPT(transfer->L, array_download(&part, transfer->chunk, &error));
}

typedef struct {
  lua_State *L;
  Shape shape;
  Shape index; /* of the entry being read, for messages */
  DType dtype;
  bool infers;             /* the dtype is inferred, and a later element may widen it */
  bool has_tried_integers; /* on LuaJIT, where a cdata turns whole numbers into integers */
  Argument (*check)(lua_State *L, int index, DType dtype); /* checks an element that needs a cast */
  Transfer transfer;
} Reader;

/* Finds the shape by following the first entry of each list. Returns the first element's dtype, or
 * f64 if there is none. */
static DType find_shape(lua_State *L, int index, Shape *shape) {
  Argument first = {.dtype = DTYPE_F64};
  int top = lua_gettop(L);
  *shape = (Shape){0};
  lua_pushvalue(L, index);
  while (!scalar_test(L, -1, &first) && lua_istable(L, -1)) {
    if (shape->ndim == MAX_DIMENSIONS)
      raise_error(L, "the tables nest too deeply: arrays have at most %d dimensions",
                  MAX_DIMENSIONS);
    check_is_list(L, -1, shape->ndim ? "a row (gpu.columns takes records)" : "an array's data");
    shape->extent[shape->ndim++] = luaL_len(L, -1);
    if (shape->extent[shape->ndim - 1] <= 0) break;
    lua_geti(L, -1, 1);
  }
  lua_settop(L, top);
  check_shape_fits(L, shape);
  return first.dtype;
}

static _Noreturn void raise_bad_entry(Reader *reader, int depth) {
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

/* Returns false if the element needs a wider dtype. It then sets reader->dtype, for a new attempt.
 */
static bool read_element(Reader *reader) {
  Argument scalar;
  if (!scalar_test(reader->L, -1, &scalar)) raise_bad_entry(reader, reader->shape.ndim);
  if (scalar.dtype != reader->dtype && reader->infers && !reader->has_tried_integers &&
      reader->dtype == DTYPE_F64 && dtype_is_integer(scalar.dtype)) {
    reader->has_tried_integers = true;
    return reader->dtype = scalar.dtype, false;
  }
  scalar = argument_beside(scalar, reader->dtype);
  if (scalar.dtype != reader->dtype && reader->infers) {
    DType wider =
        scalar.dtype == DTYPE_C128 || reader->dtype == DTYPE_C128 ? DTYPE_C128 : DTYPE_F64;
    if (wider != reader->dtype) return reader->dtype = wider, false;
  }
  if (scalar.dtype != reader->dtype) reader->check(reader->L, -1, reader->dtype);
  element_store(reader->transfer.next, reader->dtype, &scalar);
  return true;
}

/* The fast path for plain numbers, with few Lua API calls. Returns false if read_element is needed.
 */
static inline bool read_number(lua_State *L, DType dtype, void *next) {
  if (dtype == DTYPE_F64) {
    *(double *)next = lua_tonumber(L, -1);
    return true;
  }
  if (dtype == DTYPE_F32) {
    /* Only a large integer would round differently on its way through a double. */
    double number = lua_tonumber(L, -1);
    *(float *)next = (float)number;
    return fabs(number) < 0x1p53;
  }
  if (!dtype_is_integer(dtype) || !lua_isinteger(L, -1)) return false;
  lua_Integer integer = lua_tointeger(L, -1);
  switch (dtypes[dtype].size) {
  case 1: *(uint8_t *)next = (uint8_t)integer; break;
  case 2: *(uint16_t *)next = (uint16_t)integer; break;
  case 4: *(uint32_t *)next = (uint32_t)integer; break;
  default: *(int64_t *)next = integer; return true;
  }
  return dtype_holds_integer(dtype, integer);
}

static bool read_row(Reader *reader, int64_t extent) {
  lua_State *L = reader->L;
  Transfer *transfer = &reader->transfer;
  DType dtype = reader->dtype;
  int row = lua_gettop(L);
  bool is_raw = !lua_getmetatable(L, row);
  for (int64_t i = 1; i <= extent; i++) {
    if (transfer->next == transfer->end) transfer_flush(transfer);
    int type = is_raw ? lua_rawgeti(L, row, i) : lua_geti(L, row, i);
    if (type != LUA_TNUMBER || !read_number(L, dtype, transfer->next)) {
      reader->index.extent[reader->shape.ndim - 1] = i;
      if (!read_element(reader)) return false;
    }
    transfer->next += transfer->size;
    if ((i & (BATCH - 1)) == 0) lua_settop(L, row);
  }
  lua_settop(L, row);
  return true;
}

static bool read_entry(Reader *reader, int depth) {
  lua_State *L = reader->L;
  if (reader->shape.ndim == 0) {
    bool fits = read_element(reader);
    reader->transfer.next = reader->transfer.end;
    return fits;
  }
  int64_t extent = reader->shape.extent[depth];
  if (!lua_istable(L, -1) || luaL_len(L, -1) != extent) raise_bad_entry(reader, depth);
  if (depth > 0 && has_stray_index(L, -1, extent)) {
    reader->index.ndim = depth;
    const char *what = lua_pushfstring(L, "the row at %s", shape_text(&reader->index).text);
    check_is_list(L, -2, what);
    lua_pop(L, 1);
  }
  if (depth + 1 == reader->shape.ndim) return read_row(reader, extent);
  for (int64_t i = 1; i <= extent; i++) {
    reader->index.extent[depth] = i;
    lua_geti(L, -1, i);
    if (!read_entry(reader, depth + 1)) return false;
    lua_pop(L, 1);
  }
  return true;
}

typedef enum { AS_DATA, AS_WRITTEN, AS_INDICES } Use;

static Array *push_nested(lua_State *L, int index, ArrayOptions options, Use use) {
  check_stack(L, LUA_MINSTACK + MAX_DIMENSIONS + BATCH);
  index = lua_absindex(L, index);
  Reader reader = {.L = L,
                   .infers = options.dtype == DTYPE_NONE,
                   .check = use == AS_WRITTEN ? scalar_check_write : scalar_check_cast};
  DType first = find_shape(L, index, &reader.shape);
  if (HOST.has_only_doubles && use == AS_INDICES && first == DTYPE_F64) first = DTYPE_I64;
  reader.has_tried_integers = !HOST.has_only_doubles || dtype_is_integer(first);
  reader.dtype = reader.infers ? first : options.dtype;
  for (int top = lua_gettop(L);; lua_settop(L, top)) {
    Array *array = array_push_empty(L, options.device, reader.dtype, &reader.shape);
    reader.transfer = transfer_open(L, array, CHUNK_BYTES);
    lua_pushvalue(L, index);
    bool fits = read_entry(&reader, 0);
    if (fits) transfer_flush(&reader.transfer);
    scratch_free(L, top + 2);
    lua_settop(L, top + 1);
    if (fits) return array;
    array_release(array);
  }
}

Array *array_push_nested(lua_State *L, int index, ArrayOptions options) {
  return push_nested(L, index, options, AS_DATA);
}

Array *array_push_indices(lua_State *L, int index, Device *device) {
  return push_nested(L, index, (ArrayOptions){DTYPE_NONE, device}, AS_INDICES);
}

Array *array_push_assigned(lua_State *L, int index, const Array *target) {
  return push_nested(L, index, (ArrayOptions){target->dtype, target->device}, AS_WRITTEN);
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

static inline void push_element(lua_State *L, DType dtype, const void *element) {
  if (dtype == DTYPE_F64)
    lua_pushnumber(L, *(const double *)element);
  else if (dtype == DTYPE_F32)
    lua_pushnumber(L, *(const float *)element);
  else if (dtype == DTYPE_I64)
    lua_pushinteger(L, *(const int64_t *)element);
  else
    element_push(L, dtype, element);
}

static void fill_row(Transfer *transfer, int64_t extent) {
  lua_State *L = transfer->L;
  DType dtype = transfer->array->dtype;
  size_t size = transfer->size;
  int row = lua_gettop(L);
  for (int64_t i = 1; i <= extent;) {
    if (transfer->next == transfer->end) transfer_fill(transfer);
    char *next = transfer->next;
    for (const char *end = transfer->end; i <= extent && next < end; i++, next += size) {
      push_element(L, dtype, next);
      lua_rawseti(L, row, i);
    }
    transfer->next = next;
  }
}

static void push_list(Transfer *transfer, int depth) {
  const Shape *shape = &transfer->array->shape;
  lua_createtable(transfer->L, (int)shape->extent[depth], 0);
  if (depth + 1 == shape->ndim) {
    fill_row(transfer, shape->extent[depth]);
    return;
  }
  for (int64_t i = 1; i <= shape->extent[depth]; i++) {
    push_list(transfer, depth + 1);
    lua_rawseti(transfer->L, -2, i);
  }
}

static int to_table(lua_State *L) {
  Array *array = array_push_view(L, array_check(L, 1));
  for (int axis = 0; axis < array->shape.ndim; axis++)
    if (array->shape.extent[axis] > INT_MAX)
      raise_error(L, "shape %s is too large for Lua's tables", shape_text(&array->shape).text);
  check_stack(L, LUA_MINSTACK + MAX_DIMENSIONS);
  Transfer transfer = transfer_open(L, array, array_is_contiguous(array) ? CHUNK_BYTES : SIZE_MAX);
  if (array_is_contiguous(array))
    transfer_fill(&transfer);
  else
    ATTEMPT(L, array_download(array, transfer.chunk, &error));
  if (array->shape.ndim > 0)
    push_list(&transfer, 0);
  else
    push_element(L, array->dtype, transfer.next);
  scratch_free(L, -2);
  array_release(array);
  return 1;
}

static int to_bytes(lua_State *L) {
  const Array *array = array_check(L, 1);
  size_t size = (size_t)shape_size(&array->shape) * dtypes[array->dtype].size;
  char *bytes = scratch_push(L, size);
  ATTEMPT(L, array_download(array, bytes, &error));
  lua_pushlstring(L, bytes, size);
  scratch_free(L, -2);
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
