/* Implements gpu.kernel and the methods that launch a kernel. */
#include "binding/function/kernels.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/function/function_value.h"
#include "binding/function/invoke.h"
#include "binding/function/run.h"
#include "binding/general/general.h"
#include "binding/groups.h"

static int new_kernel(lua_State *L) {
  function_push_new(L, KERNEL_TYPE);
  return 1;
}

/* The elements of a cooperative kernel's launch are its blocks. */
static void divide_into_blocks(lua_State *L, Shape *shape, const BlockShape *given) {
  Shape block = {.ndim = given->ndim}, whole = *shape;
  for (int axis = 0; axis < block.ndim; axis++) block.extent[axis] = given->extent[axis];
  if (shape_size(&block) > MAX_BLOCK_SIZE)
    raise_error(L, "a block of shape %s is too large: the limit is %d calls",
                shape_text(&block).text, MAX_BLOCK_SIZE);
  if (block.ndim != whole.ndim)
    raise_error(L, "a block of shape %s needs a launch of as many axes, got %s",
                shape_text(&block).text, shape_text(&whole).text);
  for (int axis = 0; axis < block.ndim; axis++) {
    if (whole.extent[axis] % block.extent[axis] != 0)
      raise_error(L, "the launch's shape %s is not a multiple of the block's, %s",
                  shape_text(&whole).text, shape_text(&block).text);
    shape->extent[axis] /= block.extent[axis];
  }
}

void kernel_invoke(lua_State *L, Invocation *invocation, Shape *shape, Indexing indexing,
                   int first) {
  int top = lua_gettop(L);
  Request request = function_push_callee(L, 1, PURPOSE_KERNEL);
  if (request.block.ndim > 0 && indexing_is_of_part(indexing))
    raise_error(L, "a kernel with a block cannot run on a distributed grid");
  if (request.block.ndim > 0) divide_into_blocks(L, shape, &request.block);
  request.operand_count = top - first + 1;
  request.index_count = shape->ndim;
  request.indexing = indexing;
  request.has_fallback = request.block.ndim == 0; /* general code has no barriers */
  invoke(L, invocation, request, top + 1, first, shape, NULL);
}

static int launch_specialised(lua_State *L, Invocation *invocation, bool now) {
  (void)now;
  invocation_commit(invocation);
  run_into(L, &invocation->call, NULL);
  return 0;
}

void kernel_run(lua_State *L, Invocation *invocation) {
  if (invocation->request.has_fallback)
    general_or_specialised(L, invocation, launch_specialised);
  else
    launch_specialised(L, invocation, false);
}

static int launch_over(lua_State *L, Shape *shape, Indexing indexing, int first) {
  Invocation invocation;
  kernel_invoke(L, &invocation, shape, indexing, first);
  kernel_run(L, &invocation);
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
  if (HOST.has_only_doubles && dtypes[list->dtype].kind == KIND_FLOAT) {
    list = array_push_whole(L, list);
    lua_replace(L, 2);
  }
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
  kernel_invoke(L, &invocation, &shape, INDICES_FROM_ONE, 3);
  run_push_source(L, invocation_code(&invocation));
  return 1;
}

static int compile(lua_State *L) {
  Invocation invocation;
  function_check_self(L, "a kernel");
  const char *target = check_string(L, 2, "the target");
  Shape shape = check_shape(L, 3);
  kernel_invoke(L, &invocation, &shape, INDICES_FROM_ONE, 4);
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
  static const char *const INNER[] = {
      "atomic_add", "atomic_min", "atomic_max", "atomic_cas", "thread",       "block", "shared",
      "barrier",    "block_sum",  "block_min",  "block_max",  "block_cumsum", NULL};
  add_functions(L, tables.module, (const luaL_Reg[]){{"kernel", new_kernel}, {NULL, NULL}});
  add_named(L, tables.module, only_in_kernels, INNER);
  type_open(L, KERNEL_TYPE, METHODS, function_describe, NULL);
}
