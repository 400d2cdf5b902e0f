/* x:stencil. */
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/array/element.h"
#include "binding/function/function_value.h"
#include "binding/function/invoke.h"
#include "binding/function/run.h"

#include <string.h>

/* The arguments. The function's operands are then the array, the fill, and the further ones. */
enum { ARRAY = 1, FUNCTION, OPTIONS };

#define BOUNDARIES "\"periodic\", \"clamp\", \"reflect\" or a number"

static Boundary check_named_boundary(lua_State *L) {
  static const char *const NAMES[] = {
      [BOUNDARY_PERIODIC] = "periodic", [BOUNDARY_CLAMP] = "clamp", [BOUNDARY_REFLECT] = "reflect"};
  const char *name = check_string(L, -1, "the option 'boundary'");
  for (size_t i = 0; i < COUNT_OF(NAMES); i++)
    if (!strcmp(name, NAMES[i])) return (Boundary)i;
  raise_expected(L, -1, "the option 'boundary'", BOUNDARIES);
}

/* An integer array would change the number's value or subtype, so there it stays what it is. */
static void read_fill(lua_State *L, DType dtype, Stencil *stencil) {
  Argument fill;
  if (!scalar_test(L, -1, &fill) || (fill.dtype == DTYPE_BOOL && dtype != DTYPE_BOOL))
    raise_expected(L, -1, "the option 'boundary'", BOUNDARIES);
  fill = scalar_check(L, -1, dtype);
  if (dtype_is_integer(dtype) &&
      (fill.dtype != DTYPE_I64 || dtype_cast_integer(dtype, fill.value.i).i != fill.value.i)) {
    stencil->boundary = BOUNDARY_FOREIGN_FILL;
    return;
  }
  stencil->boundary = BOUNDARY_FILL;
  element_store(stencil->fill, dtype, &fill);
  lua_pop(L, 1);
  element_push(L, dtype, stencil->fill);
}

/* Replaces the options by the fill, as the function will see it. */
static Stencil read_boundary(lua_State *L, DType dtype) {
  Stencil stencil = {0};
  if (!lua_isnil(L, OPTIONS)) {
    if (!lua_istable(L, OPTIONS)) raise_expected(L, OPTIONS, "a stencil's options", "a table");
    check_option_names(L, OPTIONS, (const char *const[]){"boundary", NULL});
  }
  if (lua_isnil(L, OPTIONS) || lua_getfield(L, OPTIONS, "boundary") == LUA_TNIL)
    raise_error(L, "a stencil needs the option 'boundary': %s", BOUNDARIES);
  if (lua_type(L, -1) == LUA_TSTRING)
    stencil.boundary = check_named_boundary(L);
  else
    read_fill(L, dtype, &stencil);
  lua_replace(L, OPTIONS);
  return stencil;
}

static int apply_stencil(lua_State *L) {
  const Array *array = array_check(L, ARRAY);
  Shape shape = array->shape;
  if (shape.ndim < 1 || shape.ndim > MAX_STENCIL_RANK)
    raise_error(L, "a stencil takes an array of 1 to %d dimensions, got shape %s", MAX_STENCIL_RANK,
                shape_text(&shape).text);
  if (lua_gettop(L) < OPTIONS) lua_settop(L, OPTIONS);
  int top = lua_gettop(L);
  Stencil stencil = read_boundary(L, array->dtype);
  Request request = function_push_callee(L, FUNCTION, PURPOSE_STENCIL);
  request.operand_count = top - 1;
  request.index_count = shape.ndim;
  request.boundary = stencil.boundary;
  lua_pushvalue(L, FUNCTION);
  lua_copy(L, ARRAY, FUNCTION);
  Invocation invocation;
  invoke(L, &invocation, request, top + 1, FUNCTION, &shape, NULL);
  stencil.taps = &invocation.translation->taps;
  invocation_commit_outputs(L, &invocation);
  run_stencil(L, &invocation.call, &stencil);
  return invocation_arrange_results(L, &invocation);
}

void stencil_open(lua_State *L, Tables tables) {
  add_functions(L, tables.methods, (const luaL_Reg[]){{"stencil", apply_stencil}, {NULL, NULL}});
}
