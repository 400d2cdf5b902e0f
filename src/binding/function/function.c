/* Implements map, apply, generate and calls of runtime functions. */
#include "binding/array/adapt.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/function/function_value.h"
#include "binding/function/gradient.h"
#include "binding/function/invoke.h"
#include "binding/function/libraries.h"
#include "binding/function/run.h"
#include "binding/general/column.h"
#include "binding/general/general.h"
#include "binding/gradients/recording.h"
#include "binding/groups.h"
#include "binding/names.h"
#include "binding/script.h"

#include <string.h>

enum { MAX_OPERAND_DEPTH = 17 };

/* The operands run from `first` to the top of the stack. */
static void invoke_at(lua_State *L, Invocation *invocation, Purpose purpose, int function,
                      int first, const Shape *indices) {
  int top = lua_gettop(L);
  Request request = function_push_callee(L, function, purpose);
  request.operand_count = top >= first ? top - first + 1 : 0;
  request.has_fallback = true;
  request.index_count = indices ? indices->ndim : 0;
  invoke(L, invocation, request, top + 1, first, indices, NULL);
}

static int new_function(lua_State *L) {
  function_push_new(L, FUNCTION_TYPE);
  return 1;
}

static int launch_map(lua_State *L, Invocation *invocation, bool now) {
  (void)now;
  return invocation_push_results(L, invocation, true);
}

static int map(lua_State *L) {
  Invocation invocation;
  invoke_at(L, &invocation, PURPOSE_MAP, 1, 2, NULL);
  return general_or_specialised(L, &invocation, launch_map);
}

static int launch_apply(lua_State *L, Invocation *invocation, bool now) {
  (void)now;
  const Program *program = invocation->call.program;
  check_targets_disjoint(L, invocation->targets, program->outputs.count);
  invocation_commit(invocation);
  if (program->outputs.count > 0 || program->failures.count > 0)
    run_into(L, &invocation->call, invocation->targets);
  return 0;
}

static int apply(lua_State *L) {
  Invocation invocation;
  if (lua_gettop(L) < 2) lua_settop(L, 2);
  invoke_at(L, &invocation, PURPOSE_APPLY, 1, 2, NULL);
  general_or_specialised(L, &invocation, launch_apply);
  lua_pushvalue(L, 2);
  return 1;
}

/* x:map(fn, ...) is gpu.map(fn, x, ...). */
static void put_function_first(lua_State *L) {
  array_check(L, 1);
  if (lua_gettop(L) < 2) lua_settop(L, 2);
  lua_pushvalue(L, 1);
  lua_copy(L, 2, 1);
  lua_replace(L, 2);
}

static int map_method(lua_State *L) {
  put_function_first(L);
  return map(L);
}

static int apply_method(lua_State *L) {
  put_function_first(L);
  return apply(L);
}

static int generate(lua_State *L) {
  Shape shape = check_shape(L, 1);
  Invocation invocation;
  invoke_at(L, &invocation, PURPOSE_MAP, 2, 3, &shape);
  return general_or_specialised(L, &invocation, invocation_push_results);
}

/* `visited` is the stack index of the set of tables already searched. It is nil until it is needed.
 */
static bool holds_array(lua_State *L, int index, int visited, int depth) {
  if (!lua_istable(L, index)) return array_is(L, index) || strings_is(L, index);
  if (depth > MAX_OPERAND_DEPTH) return false;
  check_stack(L, LUA_MINSTACK);
  if (depth > 0) {
    if (lua_isnil(L, visited)) {
      lua_newtable(L);
      lua_replace(L, visited);
    }
    bool is_known = lua_rawgetp(L, visited, lua_topointer(L, index)) != LUA_TNIL;
    lua_pushboolean(L, true);
    lua_rawsetp(L, visited, lua_topointer(L, index));
    lua_pop(L, 1);
    if (is_known) return false;
  }
  int top = lua_gettop(L);
  bool found = false;
  for (lua_pushnil(L); !found && lua_next(L, index); lua_pop(L, 1))
    found = holds_array(L, top + 2, visited, depth + 1);
  lua_settop(L, top);
  return found;
}

/* Whether any value from `first` to the top of the stack is an array, or a table with one in it. */
static bool operands_hold_array(lua_State *L, int first) {
  int top = lua_gettop(L);
  bool found = false;
  lua_pushnil(L);
  for (int i = first; i <= top && !found; i++) found = holds_array(L, i, top + 1, 0);
  lua_settop(L, top);
  return found;
}

/* Applies __adapt to the operands, and returns whether they now hold an array. A translation would
 * do that itself, but a call in the interpreter would not. */
static bool adapt_to_arrays(lua_State *L) {
  bool adapted = false;
  for (int i = 2; i <= lua_gettop(L); i++) adapted |= adapt_operand(L, i);
  return adapted && operands_hold_array(L, 2);
}

static int call_function(lua_State *L) {
  const RuntimeFunction *function = function_check_self(L, "a runtime function");
  if (operands_hold_array(L, 2) || adapt_to_arrays(L)) {
    Invocation invocation;
    invoke_at(L, &invocation, PURPOSE_MAP, 1, 2, NULL);
    return general_or_specialised(L, &invocation, invocation_push_results);
  }
  if (function->is_gradient) return gradient_call_on_numbers(L);
  function_push_inner(L, 1);
  lua_replace(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

static int source(lua_State *L) {
  Invocation invocation;
  function_check_self(L, "a runtime function");
  invoke_at(L, &invocation, PURPOSE_MAP, 1, 2, NULL);
  run_push_source(L, invocation_code(&invocation));
  return 1;
}

static int compile(lua_State *L) {
  Invocation invocation;
  function_check_self(L, "a runtime function");
  const char *target = check_string(L, 2, "the target");
  invoke_at(L, &invocation, PURPOSE_MAP, 1, 3, NULL);
  run_push_compiled(L, invocation_code(&invocation), target);
  return 1;
}

/* Runs a function of internal/prelude.lua, which translated code calls too. */
static int call_prelude(lua_State *L) {
  library_push(L, LIBRARY_PRELUDE);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_rawget(L, -2);
  lua_remove(L, -2);
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

void function_open(lua_State *L, Tables tables) {
  static const luaL_Reg FUNCTIONS[] = {
      {"func", new_function}, {"map", map}, {"apply", apply}, {"generate", generate}, {NULL, NULL}};
  static const luaL_Reg ARRAY_METHODS[] = {
      {"map", map_method}, {"apply", apply_method}, {NULL, NULL}};
  static const luaL_Reg METHODS[] = {{"source", source},
                                     {"compile", compile},
                                     {"grad", gradient_grad},
                                     {"vjp", gradient_vjp},
                                     {NULL, NULL}};
  static const char *const IN_PRELUDE[] = {"columns", "rows", "row", NULL};
  variants_open(L);
  gradient_open(L);
  add_functions(L, tables.module, FUNCTIONS);
  add_functions(L, tables.methods, ARRAY_METHODS);
  type_open(L, FUNCTION_TYPE, METHODS, function_describe, call_function);
  add_named(L, tables.module, call_prelude, IN_PRELUDE);
  recording_intercept(L, tables.methods, "x:");
  recording_intercept(L, tables.module, "gpu.");
  names_add(L, tables.metatable, "array.");
  names_add(L, tables.methods, "array.");
  names_add(L, tables.module, "gpufunc.");
  if (!HOST.has_only_doubles) return;
  library_push(L, LIBRARY_LUAJIT); /* which wraps gpu.band and the like */
  lua_pop(L, 1);
}
