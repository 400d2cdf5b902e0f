/* Makes arrays of constants and of evenly spaced numbers. */
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/array/element.h"
#include "binding/function/run.h"
#include "binding/state.h"

#include <inttypes.h>
#include <math.h>

static DType dtype_or(ArrayOptions options, DType otherwise) {
  return options.dtype == DTYPE_NONE ? otherwise : options.dtype;
}

static Array *push_computed(lua_State *L, OperatorCall *operation, const Shape *shape,
                            Device *device) {
  operation->call.shape = shape;
  operation->call.device = device;
  run_now(L, &operation->call);
  return array_check(L, -1);
}

Array *array_push_full(lua_State *L, const Shape *shape, const Argument *value,
                       ArrayOptions options) {
  OperatorCall fill;
  DType dtype = dtype_or(options, value->dtype);
  ATTEMPT(L, operator_call_cast(&fill, state_runtime(L), value, dtype, &error));
  return push_computed(L, &fill, shape, options.device);
}

static int make_constant(lua_State *L, double value) {
  Shape shape = check_shape(L, 1);
  array_push_full(L, &shape, &(Argument){.dtype = DTYPE_F64, .value.f = value},
                  check_array_options(L, 2));
  return 1;
}

static int make_zeros(lua_State *L) {
  return make_constant(L, 0);
}

static int make_ones(lua_State *L) {
  return make_constant(L, 1);
}

static int make_full(lua_State *L) {
  Shape shape = check_shape(L, 1);
  ArrayOptions options = check_array_options(L, 3);
  Argument value = scalar_check_cast(L, 2, options.dtype);
  array_push_full(L, &shape, &value, options);
  return 1;
}

static int make_empty(lua_State *L) {
  Shape shape = check_shape(L, 1);
  ArrayOptions options = check_array_options(L, 2);
  array_push_empty(L, options.device, dtype_or(options, DTYPE_F64), &shape);
  return 1;
}

static int push_range(lua_State *L, const Range *range, int64_t count, ArrayOptions options) {
  Shape shape = {1, {count}};
  check_shape_fits(L, &shape);
  OperatorCall operation;
  DType dtype = dtype_or(options, range->dtype);
  ATTEMPT(L, operator_call_range(&operation, state_runtime(L), range, dtype, &error));
  if (range->dtype != DTYPE_F64 || options.device->target.has_f64) {
    push_computed(L, &operation, &shape, options.device);
    return 1;
  }
  lua_pushliteral(L, HOST_DEVICE_NAME); /* the device lacks f64, which every float range needs */
  array_push_moved(L, push_computed(L, &operation, &shape, check_device(L, -1)), options.device);
  return 1;
}

static double check_finite(lua_State *L, int index, const char *what) {
  if (!is_number(L, index) || !isfinite(lua_tonumber(L, index)))
    raise_expected(L, index, what, "a finite number");
  return lua_tonumber(L, index);
}

/* Returns MAX_ELEMENTS + 1 if the count is too large for an array. */
static int64_t count_integers(int64_t first, int64_t last, int64_t step) {
  if (step > 0 ? last < first : first < last) return 0;
  uint64_t steps = step > 0 ? ((uint64_t)last - (uint64_t)first) / (uint64_t)step
                            : ((uint64_t)first - (uint64_t)last) / (0 - (uint64_t)step);
  return (int64_t)(steps < MAX_ELEMENTS ? steps : MAX_ELEMENTS) + 1;
}

static bool is_whole(lua_State *L, int index) {
  return dtype_is_integer(scalar_check_cast(L, index, DTYPE_I64).dtype);
}

static int make_arange(lua_State *L) {
  lua_settop(L, 4);
  if (lua_isnil(L, 2)) raise_error(L, "arange takes a first and a last number, as in arange(1, n)");
  if (lua_isnil(L, 4) && (lua_istable(L, 3) || lua_type(L, 3) == LUA_TSTRING)) lua_insert(L, 3);
  if (lua_isnil(L, 3)) {
    lua_pushinteger(L, 1);
    lua_replace(L, 3);
  }
  Range range = {.dtype = DTYPE_F64, .last_position = -1};
  range.first.f = check_finite(L, 1, "arange's first");
  range.last.f = check_finite(L, 2, "arange's last");
  range.step.f = check_finite(L, 3, "arange's step");
  if (range.step.f == 0) raise_error(L, "arange's step is zero");
  ArrayOptions options = check_array_options(L, 4);
  if (!is_whole(L, 1) || !is_whole(L, 2) || !is_whole(L, 3))
    return push_range(L, &range, range_count_floats(&range), options);
  range = (Range){DTYPE_I64, {lua_tointeger(L, 1)}, {lua_tointeger(L, 3)}, {0}, -1};
  int64_t count = count_integers(range.first.i, lua_tointeger(L, 2), range.step.i);
  if (count > 0) {
    uint64_t distance = (uint64_t)(count - 1) * (uint64_t)range.step.i;
    check_integer_fits(L, range.first.i, options.dtype);
    check_integer_fits(L, (int64_t)((uint64_t)range.first.i + distance), options.dtype);
  }
  return push_range(L, &range, count, options);
}

static int make_linspace(lua_State *L) {
  double first = check_finite(L, 1, "linspace's first");
  double last = check_finite(L, 2, "linspace's last");
  int64_t count = check_integer(L, 3, "linspace's count");
  if (count < 0) raise_error(L, "linspace's count is negative: %" PRId64, count);
  Range range = {.dtype = DTYPE_F64, .first.f = first, .last.f = last, .last_position = -1};
  if (count > 1) {
    if (!isfinite(last - first)) raise_error(L, "linspace's ends are too far apart for a float");
    range.step.f = (last - first) / (double)(count - 1);
    range.last_position = count - 1;
  }
  ArrayOptions options = check_array_options(L, 4);
  for (int end = 1; end <= 2 && end <= count; end++) scalar_check_cast(L, end, options.dtype);
  return push_range(L, &range, count, options);
}

void make_open(lua_State *L, Tables tables) {
  static const luaL_Reg FUNCTIONS[] = {
      {"zeros", make_zeros}, {"ones", make_ones},     {"full", make_full},
      {"empty", make_empty}, {"arange", make_arange}, {"linspace", make_linspace},
      {NULL, NULL}};
  add_functions(L, tables.module, FUNCTIONS);
}
