/* Implements f:grad. A gradient wraps a closure that passes f to `derivative`, a builtin that only
 * the compiler can evaluate. So even a call on plain numbers is translated, and then run on the
 * host. */
#include "binding/function/gradient.h"

#include "base/hash.h"
#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/array/element.h"
#include "binding/function/function_value.h"
#include "binding/function/invoke.h"
#include "binding/function/run.h"
#include "binding/guards/dumps.h"
#include "binding/names.h"
#include "binding/state.h"
#include "binding/tables.h"
#include "compiler/execute.h"

#include <string.h>

enum { MAX_POSITION = 4096 };

/* A weak table from runtime functions to their gradients, by position. */
static const char GRADIENTS_KEY = 0;
static const char DERIVATIVE_KEY = 0; /* of the one value of that function, which has a name */

static int derivative(lua_State *L) {
  raise_error(L, "a gradient can only be called as a runtime function");
}

void gradient_open(lua_State *L) {
  lua_newtable(L);
  lua_pushcfunction(L, derivative);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &DERIVATIVE_KEY);
  lua_setfield(L, -2, "derivative");
  names_add(L, lua_gettop(L), "gpufunc.");
  weak_table_push(L, "k");
  lua_rawsetp(L, LUA_REGISTRYINDEX, &GRADIENTS_KEY);
  lua_pop(L, 1);
}

static uint64_t hash_code(lua_State *L, int function) {
  if (guard_kind_of(L, function) != CONCRETE_CLOSURE) return (uintptr_t)lua_topointer(L, function);
  dumps_push_new(L);
  dumps_push_code(L, lua_gettop(L), function);
  size_t size;
  const char *dump = lua_tolstring(L, -1, &size);
  uint64_t hash = hash_bytes(0, dump, size);
  lua_pop(L, 2);
  return hash;
}

/* Replaces the function on top by its gradient's closure. Translations are looked up by dump, so a
 * hash of f goes into the chunk name to keep the gradients of different functions apart. */
static void wrap_in_derivative(lua_State *L, int position) {
  int function = lua_gettop(L);
  uint64_t hash = hash_code(L, function);
  const char *name = lua_pushfstring(L, "=gpufunc.grad %d.%d", (int)(hash >> 32), (int)hash);
  const char *text = lua_pushfstring(
      L, "local derivative, f = ... return function(...) return derivative(f, %d, ...) end",
      position);
  if (luaL_loadbufferx(L, text, strlen(text), name, "t") != LUA_OK) lua_error(L);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &DERIVATIVE_KEY);
  lua_pushvalue(L, function);
  lua_call(L, 2, 1);
  lua_replace(L, function);
  lua_settop(L, function);
}

static int check_position(lua_State *L) {
  if (lua_gettop(L) > 2) raise_error(L, "grad takes one position, got %d", lua_gettop(L) - 1);
  int64_t position = lua_isnoneornil(L, 2) ? 1 : check_integer(L, 2, "the position of an argument");
  if (position < 1 || position > MAX_POSITION)
    raise_error(L, "the position of an argument must be from 1 to %d, got %lld", MAX_POSITION,
                (long long)position);
  return (int)position;
}

int gradient_grad(lua_State *L) {
  RuntimeFunction options = *function_check_differentiable(L);
  int position = check_position(L);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &GRADIENTS_KEY);
  lua_pushvalue(L, 1);
  if (lua_rawget(L, -2) == LUA_TNIL) {
    lua_newtable(L);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, -2);
    lua_rawset(L, -5);
  }
  int known = lua_gettop(L);
  if (lua_rawgeti(L, known, position) != LUA_TNIL) return 1;
  options.is_gradient = true;
  if (options.name) options.name = lua_pushfstring(L, "%s:grad(%d)", options.name, position);
  function_push_inner(L, 1);
  wrap_in_derivative(L, position);
  function_wrap(L, &options);
  lua_pushvalue(L, -1);
  lua_rawseti(L, known, position);
  return 1;
}

static void push_from_host(lua_State *L, const Invocation *invocation) {
  const Translation *translation = invocation->translation;
  const Program *program = translation->program;
  Scalar *next = lua_newuserdatauv(L, 2 * sizeof *next * program->outputs.count, 0);
  Execution execution = {program, .params = invocation->search.buffers.params,
                         .tables = translation->uniforms.arrays.items,
                         .uniforms = invocation->search.buffers.values, .outputs = next};
  ATTEMPT(L, program_execute(&execution, &error));
  VEC_EACH (dtype, program->outputs) {
    Argument scalar = {.dtype = *dtype, .value = *next++};
    if (dtypes[*dtype].kind == KIND_COMPLEX) scalar.imaginary = *next++;
    scalar_push(L, &scalar);
  }
}

static void push_from_device(lua_State *L, const Call *call) {
  int first = lua_gettop(L) + 1;
  run_now(L, call);
  for (int i = first, end = lua_gettop(L); i <= end; i++) {
    element_push_item(L, array_check(L, i));
    lua_copy(L, -1, i);
    lua_settop(L, end);
  }
}

/* As in the interpreter, floats are f64, and the options for arrays do not apply. The call runs on
 * a device only if the function captures arrays. */
int gradient_call_on_numbers(lua_State *L) {
  int function = lua_gettop(L) + 1;
  Request request = function_push_callee(L, 1, PURPOSE_MAP);
  request.operand_count = function - 2;
  request.dtype = DTYPE_NONE;
  request.precision = TYPE_F64;
  request.math = MATH_EXACT;
  Invocation invocation;
  bool is_on_host = invoke_without_device(L, &invocation, request, function, 2);
  if (!is_on_host) invoke(L, &invocation, request, function, 2, NULL, NULL);
  int count = (int)invocation.translation->program->outputs.count;
  check_stack(L, count + LUA_MINSTACK);
  invocation_commit(&invocation);
  if (is_on_host)
    push_from_host(L, &invocation);
  else
    push_from_device(L, &invocation.call);
  return invocation_arrange_results(L, &invocation);
}
