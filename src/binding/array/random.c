/* Makes random arrays, by mapping small functions of internal/prelude.lua that call math.random. */
#include "binding/arguments.h"
#include "binding/function/invoke.h"
#include "binding/function/libraries.h"
#include "binding/function/seed.h"
#include "binding/groups.h"

/* The operands are on top of the stack. */
static int draw(lua_State *L, const char *name, int operand_count, const Shape *shape,
                ArrayOptions options) {
  int operands = lua_gettop(L) - operand_count + 1;
  library_push(L, LIBRARY_PRELUDE);
  lua_getfield(L, -1, name);
  Request request = {.purpose = PURPOSE_MAP,
                     .operand_count = operand_count,
                     .dtype = options.dtype,
                     .precision = ir_type_of(options.dtype) == TYPE_F32 ? TYPE_F32 : TYPE_F64,
                     .math = MATH_EXACT};
  Invocation invocation;
  invoke(L, &invocation, request, lua_gettop(L), operands, shape, options.device);
  return invocation_push_results(L, &invocation, false);
}

static ArrayOptions check_float_options(lua_State *L, const char *name) {
  ArrayOptions options = check_array_options(L, 2);
  if (options.dtype == DTYPE_NONE) options.dtype = DTYPE_F64;
  if (dtypes[options.dtype].kind != KIND_FLOAT)
    raise_error(L, "%s makes floats, not %s", name, dtypes[options.dtype].name);
  return options;
}

static int uniform(lua_State *L) {
  Shape shape = check_shape(L, 1);
  ArrayOptions options = check_float_options(L, "rand");
  if (dtypes[options.dtype].size > 2) return draw(L, "uniform", 0, &shape, options);
  lua_pushnumber(L, options.dtype == DTYPE_F16 ? 2048 : 256); /* finer steps would round up to 1 */
  return draw(L, "coarse_uniform", 1, &shape, options);
}

static int normal(lua_State *L) {
  Shape shape = check_shape(L, 1);
  return draw(L, "normal", 0, &shape, check_float_options(L, "randn"));
}

static bool can_hold(DType dtype, int64_t number) {
  return dtype_holds_integer(dtype, number) && (number >= 0 || dtype != DTYPE_U64);
}

static int integers(lua_State *L) {
  int64_t low = check_integer(L, 1, "the lowest value"),
          high = check_integer(L, 2, "the highest value");
  Shape shape = check_shape(L, 3);
  ArrayOptions options = check_array_options(L, 4);
  if (options.dtype == DTYPE_NONE) options.dtype = DTYPE_I64;
  if (low > high)
    raise_error(L, "randint's interval %lld to %lld is empty", (long long)low, (long long)high);
  if (!can_hold(options.dtype, low) || !can_hold(options.dtype, high))
    raise_error(L, "%s cannot hold the integers %lld to %lld", dtypes[options.dtype].name,
                (long long)low, (long long)high);
  lua_pushinteger(L, low);
  lua_pushinteger(L, high);
  return draw(L, "between", 2, &shape, options);
}

static int seed(lua_State *L) {
  uint64_t number =
      (uint64_t)(lua_isinteger(L, 1) ? lua_tointeger(L, 1) : check_integer(L, 1, "the seed"));
  *variants_random_state(L) = (RandomState){.seed = number, .is_seeded = true};
  return 0;
}

void random_open(lua_State *L, Tables tables) {
  static const luaL_Reg FUNCTIONS[] = {
      {"rand", uniform}, {"randn", normal}, {"randint", integers}, {"seed", seed}, {NULL, NULL}};
  add_functions(L, tables.module, FUNCTIONS);
  seed_open(L);
}
