/* Implements gpu.frombuffer and x:tobuffer, which copy the memory of LuaJIT's FFI. */
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/cdata.h"
#include "binding/state.h"
#include "ops/transfer/transfer.h"

#include <inttypes.h>

static CBuffer check_buffer(lua_State *L, int index) {
  CBuffer buffer;
  if (!cdata_test_buffer(L, index, &buffer))
    raise_expected(L, index, "the buffer", "a pointer or an array of LuaJIT's FFI");
  return buffer;
}

/* Raises if what is known of the buffer says that it cannot hold such an array. */
static void check_holds(lua_State *L, const CBuffer *buffer, DType dtype, const Shape *shape) {
  int64_t needed = shape_size(shape) * dtypes[dtype].size;
  if (buffer->dtype != DTYPE_NONE && buffer->dtype != dtype)
    raise_error(L,
                "the buffer is a %s, which holds %s and not %s: convert the array with astype, or "
                "cast the buffer to void * to copy bytes",
                buffer->type, dtypes[buffer->dtype].name, dtypes[dtype].name);
  if (!buffer->data && needed > 0) raise_error(L, "the buffer is a NULL pointer");
  if (buffer->size >= 0 && buffer->size < needed)
    raise_error(L, "shape %s of %s takes %" PRId64 " bytes, but the buffer has %" PRId64,
                shape_text(shape).text, dtypes[dtype].name, needed, buffer->size);
}

static int from_buffer(lua_State *L) {
  lua_settop(L, 3);
  CBuffer buffer = check_buffer(L, 1);
  ArrayOptions options = check_array_options(L, 3);
  DType dtype = options.dtype == DTYPE_NONE ? buffer.dtype : options.dtype;
  if (dtype == DTYPE_NONE) raise_error(L, "a buffer of type %s needs a dtype", buffer.type);
  if (lua_isnil(L, 2) && (buffer.dtype == DTYPE_NONE || buffer.size < 0))
    raise_error(L, "a buffer of type %s needs a shape", buffer.type);
  Shape shape = lua_isnil(L, 2) ? buffer.shape : check_shape(L, 2);
  check_holds(L, &buffer, dtype, &shape);
  array_push_bytes(L, options.device, dtype, buffer.data ? buffer.data : "", &shape);
  return 1;
}

static int to_buffer(lua_State *L) {
  lua_settop(L, 3);
  const Array *array = array_check(L, 1);
  CBuffer buffer = check_buffer(L, 2);
  if (buffer.is_const) raise_error(L, "the buffer is a %s, which is read-only", buffer.type);
  if (!lua_isnil(L, 3)) {
    int64_t size = check_integer(L, 3, "the buffer's size");
    if (size < 0) raise_expected(L, 3, "the buffer's size", "0 or more");
    if (buffer.size < 0 || size < buffer.size) buffer.size = size;
  }
  check_holds(L, &buffer, array->dtype, &array->shape);
  ATTEMPT(L, array_download(array, buffer.data ? buffer.data : &(char){0}, &error));
  lua_settop(L, 2);
  return 1;
}

void buffers_open(lua_State *L, Tables tables) {
  add_functions(L, tables.module, (const luaL_Reg[]){{"frombuffer", from_buffer}, {NULL, NULL}});
  add_functions(L, tables.methods, (const luaL_Reg[]){{"tobuffer", to_buffer}, {NULL, NULL}});
}
