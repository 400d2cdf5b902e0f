/* Checks the arguments of take, compress, nonzero and bincount, which ops/index implements. */
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/function/run.h"
#include "binding/gradients/recording.h"
#include "binding/state.h"
#include "ops/index/bincount.h"
#include "ops/index/compact.h"
#include "ops/index/gather.h"
#include "ops/transfer/transfer.h"

#include <inttypes.h>

static const Array *check_operand(lua_State *L, int index, const char *what, bool as_indices) {
  Device *device = array_check(L, 1)->device;
  const Array *array = array_test(L, index);
  if (array) {
    ATTEMPT(L, array_check_on(array, device, &error));
    return array;
  }
  if (!lua_istable(L, index) && !is_number(L, index))
    raise_expected(L, index, what, "an array or a table");
  array = as_indices ? array_push_indices(L, index, device)
                     : array_push_nested(L, index, (ArrayOptions){DTYPE_NONE, device});
  return shape_size(&array->shape) > 0 ? array : array_push_cast(L, array, DTYPE_I64);
}

const Array *array_check_operand(lua_State *L, int index, const char *what) {
  return check_operand(L, index, what, false);
}

const Array *array_push_whole(lua_State *L, const Array *floats) {
  OperatorCall cast;
  ATTEMPT(L, operator_call_whole(&cast, state_runtime(L), floats, &error));
  run_deferred(L, &cast.call);
  return array_check(L, -1);
}

const Array *array_check_indices(lua_State *L, int index, const char *what) {
  const Array *array = check_operand(L, index, what, true);
  if (dtype_is_integer(array->dtype)) return array;
  if (!HOST.has_only_doubles || dtypes[array->dtype].kind != KIND_FLOAT || !array_is(L, index))
    raise_error(L, "%s must be integers, got %s", what, dtypes[array->dtype].name);
  return array_push_whole(L, array);
}

/* Gives argument 1, flattened in row-major order if argument 3 names no axis. */
static const Array *check_source(lua_State *L, int *axis) {
  const Array *array = array_check(L, 1);
  *axis = lua_isnil(L, 3) ? 0 : check_axis(L, 3, array->shape.ndim);
  return lua_isnil(L, 3) ? array_push_flat(L, array) : array;
}

static void push_taken(lua_State *L, const Array *array, const Array *indices, int axis) {
  if (array->shape.ndim - 1 + indices->shape.ndim > MAX_DIMENSIONS)
    raise_error(L, "taking indices of shape %s from shape %s gives more than %d dimensions",
                shape_text(&indices->shape).text, shape_text(&array->shape).text, MAX_DIMENSIONS);
  /* An index error is raised later, from another line, so record the caller's line now. */
  int level = caller_level(L);
  luaL_where(L, level);
  const char *caller =
      lua_pushfstring(L, "%s%s", lua_tostring(L, -1), level == 1 ? "take" : "indexing");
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
  const Array *array = check_source(L, &axis), *indices = array_check_indices(L, 2, "the indices");
  if (!array_is(L, 2)) check_in_range(L, indices, array->shape.extent[axis]);
  push_taken(L, array, indices, axis);
  return 1;
}

static int nonzero(lua_State *L) {
  const Array *array = array_check(L, 1);
  int count = array->shape.ndim > 0 ? array->shape.ndim : 1;
  Array *lists[MAX_DIMENSIONS];
  array_push_blanks(L, state_runtime(L), lists, count);
  ATTEMPT(L, array_nonzero(lists, array, &error));
  return count;
}

static int compress(lua_State *L) {
  lua_settop(L, 3);
  int axis;
  const Array *array = check_source(L, &axis), *mask = array_check_operand(L, 2, "the mask");
  const Shape *whole = &array_check(L, 1)->shape;
  if (lua_isnil(L, 3) && shape_equal(&mask->shape, whole)) mask = array_push_flat(L, mask);
  if (mask->shape.ndim != 1 || mask->shape.extent[0] != array->shape.extent[axis])
    raise_error(L, "a mask of shape %s does not fit %s of shape %s", shape_text(&mask->shape).text,
                lua_isnil(L, 3) ? "an array" : lua_pushfstring(L, "axis %d", axis + 1),
                shape_text(whole).text);
  if (array->shape.ndim == 1 && !recording_is_on(L)) {
    Array *picked = array_push_blank(L);
    ATTEMPT(L, array_compact(picked, array, mask, &error));
    picked->is_picked = true;
    return 1;
  }
  Array *indices = array_push_blank(L);
  ATTEMPT(L, array_nonzero(&indices, mask, &error));
  push_taken(L, array, indices, axis);
  array_release(indices);
  return 1;
}

/* Calls a method of the array that returns an integer. */
static int64_t call_method(lua_State *L, const Array *array, const char *method) {
  array_push_view(L, array);
  lua_getfield(L, -1, method);
  lua_insert(L, -2);
  lua_call(L, 1, 1);
  return lua_tointeger(L, -1);
}

static Array *push_weights(lua_State *L, const Shape *shape) {
  const Array *weights = array_check_operand(L, 3, "the weights");
  if (dtypes[weights->dtype].kind == KIND_COMPLEX)
    raise_error(L, "the weights must be real, got %s", dtypes[weights->dtype].name);
  if (!shape_broadcasts_to(&weights->shape, shape))
    raise_error(L, "weights of shape %s do not broadcast to %s", shape_text(&weights->shape).text,
                shape_text(shape).text);
  Array *spread = array_push_view(L, weights);
  array_broadcast(spread, shape);
  return array_push_flat(L, spread);
}

static int bincount(lua_State *L) {
  lua_settop(L, 3);
  check_stack(L, LUA_MINSTACK);
  const Array *array = array_check_indices(L, 1, "the bins to count");
  Bincount counting = {array_push_flat(L, array),
                       lua_isnil(L, 3) ? NULL : push_weights(L, &array->shape), 0};
  if (!lua_isnil(L, 2))
    counting.bin_count = check_integer(L, 2, "the number of bins");
  else if (shape_size(&array->shape) > 0)
    counting.bin_count = call_method(L, array, "max");
  if (counting.bin_count < 0 || counting.bin_count >= MAX_ELEMENTS)
    raise_error(L, "there cannot be %" PRId64 " bins", counting.bin_count);
  Array *totals = array_push_blank(L);
  bool all_fit;
  ATTEMPT(L, array_bincount(totals, &counting, &all_fit, &error));
  if (!all_fit) {
    int64_t lowest = call_method(L, array, "min");
    raise_error(L, "bincount: bin %" PRId64 " is out of range 1..%" PRId64,
                lowest < 1 ? lowest : call_method(L, array, "max"), counting.bin_count);
  }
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
