/* Implements operators, comparisons and elementwise functions. Each is a closure over its Operator.
 */
#include "binding/array/adapt.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/array/complex.h"
#include "binding/array/element.h"
#include "binding/function/run.h"
#include "binding/gradients/steps.h"
#include "binding/state.h"
#include "compiler/ir/elementwise.h"

static bool argument_test(lua_State *L, int index, Argument *argument) {
  *argument = (Argument){.array = array_test(L, index), .may_be_integer = HOST.has_only_doubles};
  return argument->array || scalar_test(L, index, argument) ||
         scalar_test_tracked(L, index, argument);
}

static bool adapted_argument_test(lua_State *L, int index, Argument *argument) {
  return adapt_operand(L, index) && argument_test(L, index, argument);
}

static _Noreturn void raise_bad_operand(lua_State *L, Operator op, int index) {
  raise_expected(L, index, lua_pushfstring(L, "an operand of '%s'", operator_symbol(op)),
                 "an array or a number");
}

/* The arguments are also on the stack, from index 1. */
static int operate(lua_State *L, Operator op, Argument *arguments, int count) {
  Runtime *runtime = NULL;
  bool has_array = false, has_complex = false, varies = false;
  for (int i = 0; i < count; i++) {
    const Array *array = arguments[i].array;
    has_array |= array != NULL;
    varies |= arguments[i].varies;
    if (array && array->storage) runtime = array_runtime(array);
    has_complex |= dtypes[argument_dtype(&arguments[i])].kind == KIND_COMPLEX;
  }
  if (has_complex && op != OPERATOR_WHERE) {
    complex_operate(L, operator_name(op), count, arguments_promote(arguments, count));
    return 1;
  }
  OperatorCall operation;
  if (!runtime) runtime = state_runtime(L);
  if (varies && !has_array && op == OPERATOR_POW) arguments[1].varies = true; /* Lua calls pow */
  ATTEMPT(L, operator_call_prepare(&operation, runtime, op, arguments, &error));
  if (varies) push_tracked_params(L, &operation, arguments, 1);
  if (has_array) {
    run_deferred(L, &operation.call);
  } else if (operation.call.program->failures.count >
             0) { /* on plain numbers, a failure is certain */
    raise_error(L, "%s", operation.call.program->failures.items[0]);
  } else if (!varies || operation.recipe.result != DTYPE_F64 ||
             !step_record(L, &operation.call, STEP_ON_HOST, NULL)) {
    Argument result = operator_call_fold(&operation);
    scalar_push(L, &result);
  }
  return 1;
}

static int call_function(lua_State *L) {
  Operator op = (Operator)lua_tointeger(L, lua_upvalueindex(1));
  int count = operator_arity(op);
  if (lua_gettop(L) != count)
    raise_error(L, "'%s' takes %d operand%s, got %d", operator_symbol(op), count,
                count == 1 ? "" : "s", lua_gettop(L));
  Argument arguments[MAX_ARGUMENTS];
  for (int i = 0; i < count; i++)
    if (!argument_test(L, i + 1, &arguments[i]) && !adapted_argument_test(L, i + 1, &arguments[i]))
      raise_bad_operand(L, op, i + 1);
  return operate(L, op, arguments, count);
}

/* Lua calls only the left operand's metamethod. If the right operand is an object with its own,
 * call that, since it may know how to combine itself with an array. */
static bool delegate_to_right_operand(lua_State *L, Operator op) {
  if (!lua_istable(L, 2) && lua_type(L, 2) != LUA_TUSERDATA) return false;
  if (luaL_getmetafield(L, 2, lua_pushfstring(L, "__%s", operator_name(op))) == LUA_TNIL)
    return false;
  lua_pushvalue(L, 1);
  lua_pushvalue(L, 2);
  lua_call(L, 2, 1);
  return true;
}

static int call_metamethod(lua_State *L) {
  Operator op = (Operator)lua_tointeger(L, lua_upvalueindex(1));
  int count = operator_arity(op);
  lua_settop(L, count);
  Argument arguments[MAX_ARGUMENTS];
  for (int i = 0; i < count; i++) {
    if (argument_test(L, i + 1, &arguments[i])) continue;
    if (i == 1 && delegate_to_right_operand(L, op)) return 1;
    if (!adapted_argument_test(L, i + 1, &arguments[i])) raise_bad_operand(L, op, i + 1);
  }
  return operate(L, op, arguments, count);
}

static int refuse_ordering(lua_State *L) {
  raise_error(L, "Lua's < <= > >= give one boolean, so they cannot compare arrays: "
                 "use x:lt(y), x:le(y), x:gt(y) or x:ge(y)");
}

static void add_operator(lua_State *L, int table, const char *prefix, Operator op,
                         lua_CFunction function) {
  lua_pushfstring(L, "%s%s", prefix, operator_name(op));
  lua_pushinteger(L, op);
  lua_pushcclosure(L, function, 1);
  lua_rawset(L, table);
}

void arithmetic_open(lua_State *L, Tables tables) {
  for (Operator op = OPERATOR_ADD; op <= OPERATOR_BNOT; op++)
    add_operator(L, tables.metatable, "__", op, call_metamethod);
  for (Operator op = OPERATOR_EQ; op <= OPERATOR_GE; op++)
    add_operator(L, tables.methods, "", op, call_function);
  add_operator(L, tables.module, "", OPERATOR_WHERE, call_function);
  add_operator(L, tables.methods, "", OPERATOR_WHERE, call_function);
  for (int i = 0; i < elementwise_function_count; i++) {
    add_operator(L, tables.module, "", OPERATOR_ELEMENTWISE + i, call_function);
    add_operator(L, tables.methods, "", OPERATOR_ELEMENTWISE + i, call_function);
  }
  add_functions(
      L, tables.metatable,
      (const luaL_Reg[]){{"__lt", refuse_ordering}, {"__le", refuse_ordering}, {NULL, NULL}});
}
