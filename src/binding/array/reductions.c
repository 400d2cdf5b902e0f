/* The methods that reduce and scan. */
#include "binding/array/reductions.h"

#include "binding/array/array_value.h"
#include "binding/array/custom_reductions.h"
#include "binding/array/element.h"
#include "binding/state.h"
#include "ops/map/map.h"

#include <math.h>

typedef enum { SUM, PROD, MIN, MAX, MEAN, VAR, STD, ARGMIN, ARGMAX, ANY, ALL, METHOD_COUNT } Method;

static const struct {
  const char *name;
  ReduceKind kind;
} METHODS[METHOD_COUNT] = {
    [SUM] = {"sum", REDUCE_SUM},          [PROD] = {"prod", REDUCE_PRODUCT},
    [MIN] = {"min", REDUCE_MIN},          [MAX] = {"max", REDUCE_MAX},
    [MEAN] = {"mean", REDUCE_SUM},        [VAR] = {"var", REDUCE_SQUARES},
    [STD] = {"std", REDUCE_SQUARES},      [ARGMIN] = {"argmin", REDUCE_ARGMIN},
    [ARGMAX] = {"argmax", REDUCE_ARGMAX}, [ANY] = {"any", REDUCE_MAX},
    [ALL] = {"all", REDUCE_MIN},
};

/* Which axes to reduce, and what to make of the result. */
typedef struct {
  unsigned axes;
  bool keeps_axes, gives_value;
  double ddof;
} Request;

static DType widened(DType dtype) {
  return dtype_is_half(dtype) ? DTYPE_F32 : dtype;
}

static Scalar extreme(DType dtype, bool highest) {
  if (dtype == DTYPE_BOOL) return (Scalar){.i = highest};
  return dtype_cast_float(dtype, highest ? INFINITY : -INFINITY);
}

static int64_t line_length(const Shape *shape, unsigned axes) {
  int64_t length = 1;
  for (int axis = 0; axis < shape->ndim; axis++)
    if (axes >> axis & 1) length *= shape->extent[axis];
  return length;
}

static Shape reduced_shape(const Shape *shape, unsigned axes, bool keeps_axes) {
  Shape reduced = {0};
  for (int axis = 0; axis < shape->ndim; axis++)
    if (!(axes >> axis & 1) || keeps_axes)
      reduced.extent[reduced.ndim++] = axes >> axis & 1 ? 1 : shape->extent[axis];
  return reduced;
}

static Reduction reduce_for(Method method, const Array *array, unsigned axes) {
  DType dtype = array->dtype;
  if (method == ANY || method == ALL) dtype = DTYPE_BOOL;
  if (!dtype_is_inexact(dtype) && dtype != DTYPE_U64 && (method == SUM || method == PROD))
    dtype = DTYPE_I64;
  if (!dtype_is_inexact(dtype) && method >= MEAN && method <= STD) dtype = DTYPE_F64;
  Reduction reduction = {METHODS[method].kind, widened(dtype), dtype, .axes = axes};
  if (reduction.kind == REDUCE_PRODUCT)
    reduction.identity[0] = dtype_cast_integer(dtype_component(reduction.operand), 1);
  if (reduction.kind >= REDUCE_MIN)
    reduction.identity[0] =
        extreme(reduction.operand, reduction.kind == REDUCE_MIN || reduction.kind == REDUCE_ARGMIN);
  if (reduction.kind >= REDUCE_ARGMIN) reduction.result = DTYPE_I64;
  if (reduction.kind == REDUCE_SQUARES) reduction.result = dtype_component(dtype);
  /* The square of any deviation above 256 is beyond the range of f16. */
  if (method == VAR && dtype == DTYPE_F16) reduction.result = DTYPE_F32;
  if (method >= MEAN && method <= STD) {
    reduction.ending = method == STD ? ENDING_DIVIDE_AND_ROOT : ENDING_DIVIDE;
    reduction.divisor = (double)line_length(&array->shape, axes);
  }
  return reduction;
}

static Array *push_reduction_of_nothing(lua_State *L, const Array *array,
                                        const Reduction *reduction, const Shape *shape) {
  Argument value = {NULL, reduction->result, reduction->identity[0], reduction->identity[1]};
  if (reduction->ending != ENDING_NONE) value.value.f = value.imaginary.f = NAN;
  if (dtypes[reduction->result].kind != KIND_BOOL)
    value.dtype = dtype_is_inexact(reduction->result) ? dtype_promote(reduction->result, DTYPE_F64)
                                                      : DTYPE_I64;
  return array_push_full(L, shape, &value, (ArrayOptions){reduction->result, array->device});
}

Array *array_push_reduced(lua_State *L, const Array *array, const Reduction *reduction,
                          const Call *combiner, const Shape *shape) {
  if (shape_size(&array->shape) == 0) return push_reduction_of_nothing(L, array, reduction, shape);
  Array *result = array_push_blank(L);
  Reduction shaped = *reduction;
  shaped.shape = *shape;
  ATTEMPT(L, array_reduce(result, array, &shaped, combiner, &error));
  return result;
}

Array *array_push_scanned(lua_State *L, const Array *array, const Reduction *reduction,
                          const Call *combiner) {
  if (shape_size(&array->shape) == 0)
    return array_push_empty(L, array->device, reduction->result, &array->shape);
  Array *result = array_push_blank(L);
  ATTEMPT(L, array_scan(result, array, reduction, combiner, &error));
  return result;
}

Array *array_push_sum(lua_State *L, const Array *array, unsigned axes, const Shape *shape) {
  Reduction reduction = reduce_for(SUM, array, axes);
  return array_push_reduced(L, array, &reduction, NULL, shape);
}

Array *array_push_cumsum(lua_State *L, const Array *array, int axis) {
  Reduction reduction = reduce_for(SUM, array, 1U << axis);
  return array_push_scanned(L, array, &reduction, NULL);
}

static Array *array_push_sum_to(lua_State *L, const Array *array, const Shape *shape) {
  if (!shape_broadcasts_to(shape, &array->shape))
    raise_error(L, "cannot sum shape %s to %s, which does not broadcast to it",
                shape_text(&array->shape).text, shape_text(shape).text);
  int added = array->shape.ndim - shape->ndim;
  unsigned axes = 0;
  for (int axis = 0; axis < array->shape.ndim; axis++)
    if (axis < added || shape->extent[axis - added] == 1) axes |= 1U << axis;
  return array_push_sum(L, array, axes, shape);
}

static unsigned check_axes(lua_State *L, int index, int ndim) {
  Shape list = check_integers(L, index, "the axes");
  unsigned axes = 0;
  for (int i = 0; i < list.ndim; i++) {
    int axis = resolve_axis(L, list.extent[i], ndim);
    if (axes >> axis & 1)
      raise_error(L, "axis %d is repeated in %s", axis + 1, shape_text(&list).text);
    axes |= 1U << axis;
  }
  return axes;
}

static void check_options(lua_State *L, int index, bool takes_ddof, Request *request) {
  if (lua_isnil(L, index)) return;
  if (!lua_istable(L, index)) raise_expected(L, index, "the options", "a table");
  check_option_names(L, index, (const char *const[]){"keepdims", takes_ddof ? "ddof" : NULL, NULL});
  if (lua_getfield(L, index, "keepdims") != LUA_TNIL && !lua_isboolean(L, -1))
    raise_expected(L, -1, "keepdims", "a boolean");
  request->keeps_axes = lua_toboolean(L, -1);
  int type = lua_getfield(L, index, "ddof");
  request->ddof = lua_tonumber(L, -1);
  if (type != LUA_TNIL && (type != LUA_TNUMBER || !(request->ddof >= 0)))
    raise_expected(L, -1, "ddof", "a number that is not negative");
  lua_pop(L, 2);
}

static bool has_named_field(lua_State *L, int index) {
  if (!lua_istable(L, index) || lua_rawlen(L, index) > 0) return false;
  lua_pushnil(L);
  if (!lua_next(L, index)) return false;
  lua_pop(L, 2);
  return true;
}

/* The axes are at `index`, and then the options, which may also stand in their place. */
static Request check_request(lua_State *L, int index, int ndim, bool takes_ddof) {
  lua_settop(L, index + 1);
  if (lua_isnil(L, index + 1) && has_named_field(L, index)) lua_insert(L, index);
  Request request = {.axes = lua_isnil(L, index) ? (1U << ndim) - 1 : check_axes(L, index, ndim)};
  check_options(L, index + 1, takes_ddof, &request);
  request.gives_value = lua_isnil(L, index) && !request.keeps_axes;
  return request;
}

/* The result is on top of the stack. */
static int deliver(lua_State *L, Array *result, const Request *request) {
  if (!request->gives_value) return 1;
  element_push_item(L, result);
  array_release(result);
  return 1;
}

static int answer(lua_State *L, const Array *array, Reduction reduction, const Request *request) {
  Shape shape = reduced_shape(&array->shape, request->axes, request->keeps_axes);
  if (request->gives_value) reduction.result = widened(reduction.result);
  return deliver(L, array_push_reduced(L, array, &reduction, NULL, &shape), request);
}

/* Subtracting the mean first keeps the variance of large, close numbers. */
static Array *push_deviations(lua_State *L, const Array *array, unsigned axes) {
  Reduction reduction = reduce_for(MEAN, array, axes);
  reduction.result = reduction.operand;
  reduction.may_wait = true;
  Shape shape = reduced_shape(&array->shape, axes, true);
  array_push_view(L, array);
  Array *mean = array_push_reduced(L, array, &reduction, NULL, &shape);
  lua_pushvalue(L, -2);
  lua_pushvalue(L, -2);
  lua_arith(L, LUA_OPSUB);
  array_release(mean);
  array_release(array_check(L, -3));
  return array_check(L, -1);
}

static void check_has_order(lua_State *L, Method method, const Array *array, unsigned axes) {
  if (dtypes[array->dtype].kind == KIND_COMPLEX)
    raise_error(L, "'%s' does not take %s operands: complex numbers have no order",
                METHODS[method].name, dtypes[array->dtype].name);
  if (line_length(&array->shape, axes) == 0)
    raise_error(L, "'%s' of an empty array has no value: the shape is %s", METHODS[method].name,
                shape_text(&array->shape).text);
}

static int reduce_builtin(lua_State *L) {
  Method method = (Method)lua_tointeger(L, lua_upvalueindex(1));
  const Array *array = array_check(L, 1);
  bool is_spread = method == VAR || method == STD;
  Request request = check_request(L, 2, array->shape.ndim, is_spread);
  if (METHODS[method].kind >= REDUCE_MIN && method != ANY && method != ALL)
    check_has_order(L, method, array, request.axes);
  Reduction reduction = reduce_for(method, array, request.axes);
  reduction.may_wait = request.keeps_axes;
  if (!is_spread) return answer(L, array, reduction, &request);
  reduction.divisor = fmax(reduction.divisor - request.ddof, 0);
  Array *deviations = push_deviations(L, array, request.axes);
  answer(L, deviations, reduction, &request);
  array_release(deviations);
  return 1;
}

static int sum_to(lua_State *L) {
  const Array *array = array_check(L, 1);
  Shape shape = check_shape(L, 2);
  array_push_sum_to(L, array, &shape);
  return 1;
}

/* Without an axis, a scan runs over all the elements in row-major order. */
static const Array *check_scanned(lua_State *L, int index, int *axis) {
  const Array *array = array_check(L, 1);
  *axis = lua_isnoneornil(L, index) ? -1 : check_axis(L, index, array->shape.ndim);
  if (*axis >= 0) return array;
  *axis = 0;
  return array->shape.ndim == 1 ? array : array_push_flat(L, array);
}

static int cumsum(lua_State *L) {
  int axis;
  const Array *array = check_scanned(L, 2, &axis);
  array_push_cumsum(L, array, axis);
  return 1;
}

static int reduce_custom(lua_State *L) {
  const Array *array = array_check(L, 1);
  Request request = check_request(L, 4, array->shape.ndim, false);
  Shape shape = reduced_shape(&array->shape, request.axes, request.keeps_axes);
  return deliver(L,
                 array_push_custom_reduction(L, array, request.axes, &shape, request.gives_value),
                 &request);
}

static int scan_custom(lua_State *L) {
  lua_settop(L, 4);
  int axis;
  const Array *array = check_scanned(L, 4, &axis);
  array_push_custom_reduction(L, array, 1U << axis, NULL, false);
  return 1;
}

void reductions_open(lua_State *L, Tables tables) {
  static const luaL_Reg OTHERS[] = {{"sum_to", sum_to},
                                    {"cumsum", cumsum},
                                    {"reduce", reduce_custom},
                                    {"scan", scan_custom},
                                    {NULL, NULL}};
  add_functions(L, tables.methods, OTHERS);
  for (Method method = 0; method < METHOD_COUNT; method++) {
    lua_pushinteger(L, method);
    lua_pushcclosure(L, reduce_builtin, 1);
    lua_setfield(L, tables.methods, METHODS[method].name);
  }
}
