/* Reads and makes LuaJIT's FFI values. On other hosts, no value is one. */
#ifndef GPUFUNC_BINDING_CDATA_H
#define GPUFUNC_BINDING_CDATA_H

#include "array/array.h"
#include "binding/lua_api.h"

/* The memory behind a cdata pointer or array. */
typedef struct {
  void *data;
  const char *type; /* as C writes it; lives as long as the state */
  DType dtype;      /* DTYPE_NONE unless the elements are numbers or booleans */
  int64_t size;     /* in bytes, or -1 for a pointer */
  Shape shape;      /* if both the dtype and the size are known */
  bool is_const;
} CBuffer;

/* Returns DTYPE_I64 or DTYPE_U64 and sets `bits` for a 64-bit integer cdata, or else DTYPE_NONE. */
DType cdata_test_integer(lua_State *L, int index, int64_t *bits);

/* Pushes a cdata of DTYPE_I64 or DTYPE_U64, however small. Other hosts get an integer. */
void cdata_push_integer(lua_State *L, DType dtype, int64_t bits);

bool cdata_test_buffer(lua_State *L, int index, CBuffer *buffer);

#endif
