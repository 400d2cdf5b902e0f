/* Implements gpu.kernel and the methods that launch a kernel. */
#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/function/function_value.h"
#include "binding/function/invoke.h"
#include "binding/function/run.h"
#include "binding/general/general.h"
#include "binding/groups.h"

static int new_kernel(lua_State *L) {
  function_push_new(L, KERNEL_TYPE);
  return 1;
}

/* The operands run from `first` to the top of the stack. */
static void invoke_over(lua_State *L, Invocation *invocation, const Shape *shape, Indexing indexing,
                        int first) {
  int top = lua_gettop(L);
  Request request = function_push_callee(L, 1, PURPOSE_KERNEL);
  request.operand_count = top - first + 1;
  request.index_count = shape->ndim;
  request.indexing = indexing;
  request.has_fallback = true;
  invoke(L, invocation, request, top + 1, first, shape, NULL);
}

static int launch_specialised(lua_State *L, Invocation *invocation, bool now) {
  (void)now;
  invocation_commit(invocation);
  run_into(L, &invocation->call, NULL);
  return 0;
}

static int launch_over(lua_State *L, const Shape *shape, Indexing indexing, int first) {
  Invocation invocation;
  invoke_over(L, &invocation, shape, indexing, first);
  general_or_specialised(L, &invocation, launch_specialised);
  return 0;
}

static int launch(lua_State *L) {
  function_check_self(L, "a kernel");
  Shape shape = check_shape(L, 2);
  return launch_over(L, &shape, INDICES_FROM_ONE, 3);
}

static int launch_from(lua_State *L) {
  function_check_self(L, "a kernel");
  int64_t first = check_integer(L, 2, "the first index");
  Shape shape = check_shape(L, 3);
  lua_pushinteger(L, first);
  lua_replace(L, 3);
  return launch_over(L, &shape, INDICES_FROM_OPERAND, 3);
}

static int launch_at(lua_State *L) {
  function_check_self(L, "a kernel");
  const Array *list = array_test(L, 2);
  if (!list) raise_expected(L, 2, "the index list", "an array");
  const Shape *shape = &list->shape;
  if (!dtype_is_integer(list->dtype) || shape->ndim < 1 || shape->ndim > 2 ||
      (shape->ndim == 2 && shape->extent[1] > MAX_DIMENSIONS))
    raise_error(L, "an index list holds integers, with a row for each point; got %s of shape %s",
                dtypes[list->dtype].name, shape_text(shape).text);
  return launch_over(L, &(Shape){1, {shape->extent[0]}}, INDICES_LISTED, 2);
}

static int source(lua_State *L) {
  Invocation invocation;
  function_check_self(L, "a kernel");
  Shape shape = check_shape(L, 2);
  invoke_over(L, &invocation, &shape, INDICES_FROM_ONE, 3);
  run_push_source(L, invocation_code(&invocation));
  return 1;
}

static int compile(lua_State *L) {
  Invocation invocation;
  function_check_self(L, "a kernel");
  const char *target = check_string(L, 2, "the target");
  Shape shape = check_shape(L, 3);
  invoke_over(L, &invocation, &shape, INDICES_FROM_ONE, 4);
  run_push_compiled(L, invocation_code(&invocation), target);
  return 1;
}

static int only_in_kernels(lua_State *L) {
  raise_error(L, "%s works only inside a kernel", lua_tostring(L, lua_upvalueindex(1)));
}

void kernels_open(lua_State *L, Tables tables) {
  static const luaL_Reg METHODS[] = {{"launch", launch},       {"launch_from", launch_from},
                                     {"launch_at", launch_at}, {"source", source},
                                     {"compile", compile},     {NULL, NULL}};
  static const char *const ATOMICS[] = {"atomic_add", "atomic_min", "atomic_max", "atomic_cas",
                                        NULL};
  add_functions(L, tables.module, (const luaL_Reg[]){{"kernel", new_kernel}, {NULL, NULL}});
  add_named(L, tables.module, only_in_kernels, ATOMICS);
  type_open(L, KERNEL_TYPE, METHODS, function_describe, NULL);
}
