/* The methods that pick or count elements by indices or by a mask. */
#include "binding/array/array_value.h"
#include "binding/array/element.h"
#include "binding/array/reductions.h"
#include "binding/function/run.h"
#include "binding/state.h"
#include "ops/index/bincount.h"
#include "ops/transfer/transfer.h"

#include <inttypes.h>

/* Lua values are made into an array on the device of argument 1. */
static const Array *check_operand(lua_State *L, int index, const char *what) {
  Device *device = array_check(L, 1)->device;
  const Array *array = array_test(L, index);
  if (array) {
    ATTEMPT(L, array_check_on(array, device, &error));
    return array;
  }
  if (!lua_istable(L, index) && lua_type(L, index) != LUA_TNUMBER)
    raise_expected(L, index, what, "an array or a table");
  array = array_push_nested(L, index, (ArrayOptions){DTYPE_NONE, device});
  return shape_size(&array->shape) > 0 ? array : array_push_cast(L, array, DTYPE_I64);
}

static void check_holds_integers(lua_State *L, const Array *array, const char *what) {
  if (!dtype_is_integer(array->dtype))
    raise_error(L, "%s must be integers, got %s", what, dtypes[array->dtype].name);
}

/* Without an axis, argument 1 is taken in row-major order. */
static const Array *check_source(lua_State *L, int *axis) {
  const Array *array = array_check(L, 1);
  *axis = lua_isnil(L, 3) ? 0 : check_axis(L, 3, array->shape.ndim);
  return lua_isnil(L, 3) ? array_push_flat(L, array) : array;
}

static void push_taken(lua_State *L, const Array *array, const Array *indices, int axis) {
  if (array->shape.ndim - 1 + indices->shape.ndim > MAX_DIMENSIONS)
    raise_error(L, "taking indices of shape %s from shape %s gives more than %d dimensions",
                shape_text(&indices->shape).text, shape_text(&array->shape).text, MAX_DIMENSIONS);
  /* The error is met later, when the line that is running is another. */
  luaL_where(L, 1);
  const char *caller = lua_pushfstring(L, "%stake", lua_tostring(L, -1));
  Gather gather;
  ATTEMPT(L, gather_take(&gather, array, indices, axis, caller, &error));
  run_deferred(L, &gather.call);
  array_check(L, -1)->is_picked = true;
}

/* Indices that came from Lua are checked at once, so that the error can name the value. */
static void check_in_range(lua_State *L, const Array *indices, int64_t extent) {
  int64_t count = shape_size(&indices->shape);
  int64_t *values = scratch_push(L, (size_t)count * sizeof *values + 1);
  ATTEMPT(L, array_download(indices, values, &error));
  for (int64_t i = 0; i < count; i++)
    if (values[i] < 1 || values[i] > extent)
      raise_error(L, "take: index %" PRId64 " is out of range 1..%" PRId64, values[i], extent);
  scratch_free(L, -1);
}

static int take(lua_State *L) {
  lua_settop(L, 3);
  int axis;
  const Array *array = check_source(L, &axis), *indices = check_operand(L, 2, "the indices");
  check_holds_integers(L, indices, "the indices");
  if (!array_is(L, 2)) check_in_range(L, indices, array->shape.extent[axis]);
  push_taken(L, array, indices, axis);
  return 1;
}

static lua_Number read_last(lua_State *L, const Array *vector) {
  Array last = *vector;
  array_select(&last, 0, vector->shape.extent[0] - 1);
  element_push_item(L, &last);
  lua_Number number = lua_tonumber(L, -1);
  lua_pop(L, 1);
  return number;
}

/* Pushes a list for each axis, and returns the last. */
static Array *push_nonzero(lua_State *L, const Array *array) {
  check_stack(L, MAX_DIMENSIONS + LUA_MINSTACK);
  if (array->shape.ndim == 0) array = array_push_flat(L, array);
  Array *flags = array_push_cast(L, array, DTYPE_BOOL), *flat = array_push_flat(L, flags);
  Array *ranks = array_push_cumsum(L, flat, 0), *lists[MAX_DIMENSIONS] = {0};
  Shape shape = {1, {shape_size(&array->shape) > 0 ? (int64_t)read_last(L, ranks) : 0}};
  for (int axis = 0; axis < array->shape.ndim; axis++)
    lists[axis] = array_push_empty(L, array->device, DTYPE_I64, &shape);
  if (shape.extent[0] > 0) {
    Gather gather;
    array_reshape(ranks, &array->shape);
    ATTEMPT(L, gather_coordinates(&gather, flags, ranks, lists, &error));
    run_into(L, &gather.call, NULL);
  }
  array_release(flags);
  array_release(flat);
  array_release(ranks);
  return lists[array->shape.ndim - 1];
}

static int nonzero(lua_State *L) {
  const Array *array = array_check(L, 1);
  push_nonzero(L, array);
  return array->shape.ndim > 0 ? array->shape.ndim : 1;
}

static int compress(lua_State *L) {
  lua_settop(L, 3);
  int axis;
  const Array *array = check_source(L, &axis), *mask = check_operand(L, 2, "the mask");
  const Shape *whole = &array_check(L, 1)->shape;
  if (lua_isnil(L, 3) && shape_equal(&mask->shape, whole)) mask = array_push_flat(L, mask);
  if (mask->shape.ndim != 1 || mask->shape.extent[0] != array->shape.extent[axis])
    raise_error(L, "a mask of shape %s does not fit %s of shape %s", shape_text(&mask->shape).text,
                lua_isnil(L, 3) ? "an array" : lua_pushfstring(L, "axis %d", axis + 1),
                shape_text(whole).text);
  Array *indices = push_nonzero(L, mask);
  push_taken(L, array, indices, axis);
  array_release(indices);
  return 1;
}

/* Calls one of the array's methods, for an integer. */
static int64_t ask(lua_State *L, const Array *array, const char *method) {
  array_push_view(L, array);
  lua_getfield(L, -1, method);
  lua_insert(L, -2);
  lua_call(L, 1, 1);
  return lua_tointeger(L, -1);
}

static Array *push_weights(lua_State *L, const Shape *shape) {
  const Array *weights = check_operand(L, 3, "the weights");
  if (dtypes[weights->dtype].kind == KIND_COMPLEX)
    raise_error(L, "the weights must be real, got %s", dtypes[weights->dtype].name);
  if (!shape_broadcasts_to(&weights->shape, shape))
    raise_error(L, "weights of shape %s do not broadcast to %s", shape_text(&weights->shape).text,
                shape_text(shape).text);
  Array *spread = array_push_view(L, weights);
  array_broadcast(spread, shape);
  return array_push_flat(L, spread);
}

/* The inputs are asked first, so that a failed one is raised as itself, and not as a write's. */
static Array *push_totals(lua_State *L, const Bincount *counting) {
  ATTEMPT(L, array_settle(counting->bins, &error));
  if (counting->weights) ATTEMPT(L, array_settle(counting->weights, &error));
  Shape shape = bincount_shape(counting);
  check_shape_fits(L, &shape);
  Array *table = array_push_full(L, &shape, &(Argument){.dtype = DTYPE_I64},
                                 (ArrayOptions){bincount_dtype(counting), counting->bins->device});
  Gather gather;
  ATTEMPT(L, gather_bincount(&gather, counting, table, &error));
  run_into(L, &gather.call, NULL);
  Array *totals = array_push_sum(L, table, 1, &(Shape){1, {shape.extent[1]}});
  array_release(table);
  return totals;
}

static int bincount(lua_State *L) {
  lua_settop(L, 3);
  check_stack(L, LUA_MINSTACK);
  const Array *array = array_check(L, 1);
  check_holds_integers(L, array, "the bins to count");
  Bincount counting = {array_push_flat(L, array),
                       lua_isnil(L, 3) ? NULL : push_weights(L, &array->shape), 0};
  if (!lua_isnil(L, 2))
    counting.bin_count = check_integer(L, 2, "the number of bins");
  else if (shape_size(&array->shape) > 0)
    counting.bin_count = ask(L, array, "max");
  if (counting.bin_count < 0 || counting.bin_count >= MAX_ELEMENTS)
    raise_error(L, "there cannot be %" PRId64 " bins", counting.bin_count);
  Array *totals = push_totals(L, &counting);
  if (read_last(L, totals) > 0) {
    int64_t lowest = ask(L, array, "min");
    raise_error(L, "bincount: bin %" PRId64 " is out of range 1..%" PRId64,
                lowest < 1 ? lowest : ask(L, array, "max"), counting.bin_count);
  }
  array_slice(totals, 0, 0, counting.bin_count, 1);
  DType dtype = counting.weights ? counting.weights->dtype : DTYPE_I64;
  if ((dtype_is_inexact(dtype) || dtype == DTYPE_U64) && totals->dtype != dtype)
    array_push_cast(L, totals, dtype);
  return 1;
}

void selection_open(lua_State *L, Tables tables) {
  static const luaL_Reg METHODS[] = {{"take", take},
                                     {"compress", compress},
                                     {"nonzero", nonzero},
                                     {"bincount", bincount},
                                     {NULL, NULL}};
  add_functions(L, tables.methods, METHODS);
}
