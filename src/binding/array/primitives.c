/* Each function takes the arguments of the operation that it calls, in the same order. */
#include "binding/array/primitives.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/gradients/recording.h"
#include "binding/names.h"
#include "binding/state.h"
#include "ops/external/factor.h"
#include "ops/external/fourier.h"
#include "ops/index/bincount.h"
#include "ops/sort/select.h"
#include "ops/sort/sort.h"
#include "ops/sort/top.h"

static int sort(lua_State *L) {
  const Array *matrix = array_check(L, 1);
  SortRequest request = {lua_toboolean(L, 2), lua_toboolean(L, 3), lua_toboolean(L, 4),
                         (int)lua_tointeger(L, 5)};
  int count = request.wants_values + request.wants_places;
  Array *results[2];
  array_push_blanks(L, state_runtime(L), results, count);
  ATTEMPT(L, array_sort(results, matrix, request, &error));
  return count;
}

static int top(lua_State *L) {
  const Array *matrix = array_check(L, 1);
  int count = (int)lua_tointeger(L, 2);
  bool descends = lua_toboolean(L, 3);
  Array *results[2];
  array_push_blanks(L, state_runtime(L), results, 2);
  ATTEMPT(L, array_top(results, matrix, count, descends, &error));
  return 2;
}

static int select_ranks(lua_State *L) {
  const Array *matrix = array_check(L, 1), *ranks = array_check(L, 2);
  Array *result = array_push_blank(L);
  ATTEMPT(L, array_select_ranks(result, matrix, ranks, &error));
  return 1;
}

/* Leaves out the bins that are out of range, and so need not wait for the device. */
static int count(lua_State *L) {
  Bincount counting = {array_check(L, 1), NULL, lua_tointeger(L, 2)};
  Array *result = array_push_blank(L);
  ATTEMPT(L, array_bincount(result, &counting, NULL, &error));
  return 1;
}

static int factor(lua_State *L) {
  static const char *const NAMES[FACTOR_ROUTINES + 1] = {
      "lu", "solve lu", "solve lower", "solve upper", "cholesky", "qr", "svd", "eigh"};
  FactorRoutine routine = (FactorRoutine)luaL_checkoption(L, 1, NULL, NAMES);
  const Array *operands[] = {array_check(L, 2), array_test(L, 3), array_test(L, 4), NULL};
  Array *results[MAX_WHOLE_RESULTS];
  array_push_blanks(L, state_runtime(L), results, factor_result_count(routine));
  ATTEMPT(L, array_factor(results, routine, operands, &error));
  return factor_result_count(routine);
}

static int fourier(lua_State *L) {
  static const char *const NAMES[] = {"fft", "ifft", "rfft", "irfft", NULL};
  FourierKind kind = (FourierKind)luaL_checkoption(L, 1, NULL, NAMES);
  const Array *array = array_check(L, 2);
  int rank = (int)lua_tointeger(L, 3);
  int64_t length = lua_tointeger(L, 4);
  Array *result = array_push_blank(L);
  ATTEMPT(L, array_fourier(result, array, kind, rank, length, &error));
  return 1;
}

/* Gives the dtype to which arrays, or the names of dtypes, promote. */
static int promote(lua_State *L) {
  DType dtype = DTYPE_BOOL;
  for (int i = 1; i <= lua_gettop(L); i++)
    dtype = dtype_promote(dtype, array_is(L, i) ? array_check(L, i)->dtype : check_dtype(L, i));
  lua_pushstring(L, dtypes[dtype].name);
  return 1;
}

/* Whether the array's device has the libraries for `factor` and `fourier`. */
static int has_solvers(lua_State *L) {
  lua_pushboolean(L, array_check(L, 1)->device->numerics->factor != NULL);
  return 1;
}

int primitives_table(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {
      {"sort", sort},       {"top", top},         {"select", select_ranks},     {"factor", factor},
      {"fourier", fourier}, {"promote", promote}, {"has_solvers", has_solvers}, {"count", count},
      {NULL, NULL}};
  lua_newtable(L);
  luaL_setfuncs(L, FUNCTIONS, 0);
  recording_intercept(L, lua_gettop(L), "primitive.");
  names_add(L, lua_gettop(L), "helper.");
  lua_pushinteger(L, MAX_TOP_COUNT);
  lua_setfield(L, -2, "MAX_TOP_COUNT");
  return 1;
}
