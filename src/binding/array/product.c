/* gpu.matmul. */
#include "ops/product/product.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/state.h"

#include <string.h>

static bool check_allows_tf32(lua_State *L, int options) {
  if (lua_isnoneornil(L, options)) return false;
  if (!lua_istable(L, options)) raise_expected(L, options, "the options", "a table");
  check_option_names(L, options, (const char *const[]){"math", NULL});
  if (lua_getfield(L, options, "math") == LUA_TNIL) return false;
  const char *mode = check_string(L, -1, "the option 'math'");
  if (strcmp(mode, "fast") != 0 && strcmp(mode, "default") != 0)
    raise_expected(L, -1, "the option 'math' of a product", "\"default\" or \"fast\"");
  return strcmp(mode, "fast") == 0;
}

static const Array *check_factor(lua_State *L, int index) {
  if (!array_is(L, index)) raise_expected(L, index, "each operand of matmul", "an array");
  return array_check(L, index);
}

static int matmul(lua_State *L) {
  const Array *a = check_factor(L, 1), *b = check_factor(L, 2);
  bool allows_tf32 = check_allows_tf32(L, 3);
  Array *result = array_push_blank(L);
  ATTEMPT(L, array_matmul(result, a, b, allows_tf32, &error));
  return 1;
}

void product_open(lua_State *L, Tables tables) {
  static const luaL_Reg FUNCTIONS[] = {{"matmul", matmul}, {NULL, NULL}};
  add_functions(L, tables.module, FUNCTIONS);
  add_functions(L, tables.methods, FUNCTIONS);
}
