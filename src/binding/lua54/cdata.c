/* Lua 5.4 and 5.5 have no cdata. */
#include "binding/cdata.h"

DType cdata_test_integer(lua_State *L, int index, int64_t *bits) {
  (void)L, (void)index;
  *bits = 0;
  return DTYPE_NONE;
}

void cdata_push_integer(lua_State *L, DType dtype, int64_t bits) {
  (void)dtype;
  lua_pushinteger(L, bits);
}

bool cdata_test_buffer(lua_State *L, int index, CBuffer *buffer) {
  (void)L, (void)index, (void)buffer;
  return false;
}
