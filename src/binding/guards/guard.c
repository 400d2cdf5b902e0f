/* Performs the read of each guard, and compares the value with what is expected. */
#include "binding/guards/guard.h"

#include "binding/arguments.h"
#include "binding/array/adapt.h"
#include "binding/array/array_value.h"
#include "binding/function/libraries.h"
#include "binding/general/column.h"
#include "binding/gradients/tracked.h"
#include "binding/guards/column.h"
#include "binding/guards/dumps.h"
#include "runtime/graph/part.h"

#include <stdlib.h>

static void push_next_key(lua_State *L, const GuardStack *stack, int table) {
  if (lua_next(L, table)) {
    lua_replace(L, stack->cursor + 1);
    lua_copy(L, -1, stack->cursor);
  } else {
    lua_pushnil(L);
  }
}

void guard_read(lua_State *L, const GuardStack *stack, const Guard *guard) {
  int from = guard_object_index(stack, guard->from), argument = (int)guard->argument;
  switch ((Reading)guard->reading) {
  case READ_ROOT:
    lua_pushvalue(L, argument ? stack->operands + argument - 1 : stack->function);
    break;
  case READ_LIBRARY: library_push(L, (Library)argument); break;
  case READ_INTEGER_FIELD: lua_rawgeti(L, from, guard->argument); break;
  case READ_CONSTANT_FIELD:
    lua_rawgeti(L, stack->constants, argument);
    lua_rawget(L, from);
    break;
  case READ_OBJECT_FIELD:
    lua_pushvalue(L, guard_object_index(stack, (uint32_t)argument));
    lua_rawget(L, from);
    break;
  case READ_METATABLE:
    if (!lua_getmetatable(L, from)) lua_pushnil(L);
    break;
  case READ_LENGTH: lua_pushinteger(L, (lua_Integer)lua_rawlen(L, from)); break;
  case READ_FIRST_KEY:
    lua_pushnil(L);
    push_next_key(L, stack, from);
    break;
  case READ_NEXT_KEY:
    lua_pushvalue(L, stack->cursor);
    push_next_key(L, stack, from);
    break;
  case READ_VALUE: lua_pushvalue(L, stack->cursor + 1); break;
  case READ_CODE: dumps_push_code(L, stack->dumps, from); break;
  case READ_VARIABLE: lua_pushlightuserdata(L, lua_upvalueid(L, from, argument + 1)); break;
  case READ_UPVALUE: lua_getupvalue(L, from, argument + 1); break;
  case READ_WRAPPED: function_push_inner(L, from); break;
  case READ_ADAPTED: adapt_push_operand(L, from); break;
  case READ_IS_PLAIN_DATA: lua_pushboolean(L, column_is_plain_data(L, from)); break;
  default:
    lua_rawgeti(L, stack->constants, argument);
    if (guard->reading < READ_COLUMN)
      property_read(L, stack, (Property)(guard->reading - READ_PROPERTY), from);
    else
      column_gather(L, (Gathering)(guard->reading - READ_COLUMN), from);
  }
  if (HOST.has_only_doubles && guard->has_only_doubles && lua_type(L, -1) == LUA_TCDATA)
    library_show_stand_in(L);
}

ConcreteKind guard_kind_of(lua_State *L, int index) {
  switch (lua_type(L, index)) {
  case LUA_TNIL: return CONCRETE_NIL;
  case LUA_TBOOLEAN: return CONCRETE_BOOL;
  case LUA_TNUMBER: return lua_isinteger(L, index) ? CONCRETE_INTEGER : CONCRETE_FLOAT;
  case LUA_TCDATA: return lua_isinteger(L, index) ? CONCRETE_INTEGER : CONCRETE_CDATA;
  case LUA_TSTRING: return CONCRETE_STRING;
  case LUA_TTABLE: return CONCRETE_TABLE;
  case LUA_TFUNCTION: return lua_iscfunction(L, index) ? CONCRETE_NATIVE : CONCRETE_CLOSURE;
  case LUA_TTHREAD: return CONCRETE_THREAD;
  default:
    return array_is(L, index)        ? CONCRETE_ARRAY
           : function_test(L, index) ? CONCRETE_WRAPPED
           : tracked_test(L, index)  ? CONCRETE_TRACKED
           : strings_is(L, index)    ? CONCRETE_STRINGS
                                     : CONCRETE_USERDATA;
  }
}

DType guard_precision_of(const RuntimeFunction *function) {
  return function->precision == TYPE_F64 ? DTYPE_F64 : DTYPE_F32;
}

static bool is_expected_string(lua_State *L, const GuardStack *stack, const Guard *guard) {
  if (lua_topointer(L, -1) == guard->address) return true;
  lua_rawgeti(L, stack->constants, guard->expected.i);
  bool is_equal = lua_rawequal(L, -1, -2);
  lua_pop(L, 1);
  return is_equal;
}

static bool is_expected_array(lua_State *L, const GuardStack *stack, const Guard *guard,
                              Scalar *words) {
  const Array *array = array_test(L, -1);
  if (!array || array->dtype != guard->dtype || array->shape.ndim != guard->ndim) return false;
  if (stack->sees_parts && part_axis_count(array) != guard->spatial) return false;
  array_layout(array, guard->spatial, &words[guard->expected.i].i);
  return true;
}

static bool is_float(lua_State *L) {
  return lua_type(L, -1) == LUA_TNUMBER && !lua_isinteger(L, -1);
}

static bool is_expected(lua_State *L, const GuardStack *stack, const Guard *guard, Scalar *words) {
  int64_t expected = guard->expected.i;
  switch ((Expectation)guard->expectation) {
  case EXPECT_NIL: return lua_isnil(L, -1);
  case EXPECT_BOOL: return lua_isboolean(L, -1) && lua_toboolean(L, -1) == expected;
  case EXPECT_INTEGER: return lua_isinteger(L, -1) && lua_tointeger(L, -1) == expected;
  case EXPECT_FLOAT:
    return (HOST.has_only_doubles ? lua_type(L, -1) == LUA_TNUMBER : is_float(L)) &&
           lua_tonumber(L, -1) == guard->expected.f;
  case EXPECT_INTEGER_WORD:
    return lua_isinteger(L, -1) && (words[expected].i = lua_tointeger(L, -1), true);
  case EXPECT_FLOAT_WORD: return is_float(L) && (words[expected].f = lua_tonumber(L, -1), true);
  case EXPECT_HELD_WORD:
    return is_held_integer(L, -1) && (words[expected].i = lua_tointeger(L, -1), true);
  case EXPECT_NUMBER_WORD:
    return lua_type(L, -1) == LUA_TNUMBER && (words[expected].f = lua_tonumber(L, -1), true);
  case EXPECT_STRING: return is_expected_string(L, stack, guard);
  case EXPECT_NATIVE: return lua_topointer(L, -1) == guard->address;
  case EXPECT_OBJECT: return guard_kind_of(L, -1) == expected;
  case EXPECT_WRAPPED:
    return function_test(L, -1) && guard_precision_of(function_test(L, -1)) == guard->dtype;
  case EXPECT_TRACKED:
    return tracked_test(L, -1) && (words[expected].f = *tracked_test(L, -1), true);
  case EXPECT_ARRAY: return is_expected_array(L, stack, guard, words);
  default: return lua_rawequal(L, -1, guard_object_index(stack, (uint32_t)expected));
  }
}

/* An upvalue's identity is an address, so it is checked without the Lua stack. */
static bool is_expected_variable(lua_State *L, const GuardStack *stack, const Guard *guard,
                                 const void **variables) {
  const void *id =
      lua_upvalueid(L, guard_object_index(stack, guard->from), (int)guard->argument + 1);
  if (guard->expectation == EXPECT_VARIABLE) variables[guard->expected.i] = id;
  return variables[guard->expected.i] == id;
}

const Guard *guards_check(lua_State *L, const GuardStack *stack, const Guards *guards,
                          Scalar *words, const void **variables) {
  VEC_EACH (guard, guards->steps) {
    if (guard->reading == READ_VARIABLE) {
      if (!is_expected_variable(L, stack, guard, variables)) return guard;
      continue;
    }
    guard_read(L, stack, guard);
    if (!is_expected(L, stack, guard, words)) return guard;
    if (guard->expectation < EXPECT_NATIVE || guard->expectation > EXPECT_ARRAY) lua_pop(L, 1);
  }
  return NULL;
}

static int by_address(const void *a, const void *b) {
  uintptr_t x = (uintptr_t) * (const void *const *)a, y = (uintptr_t) * (const void *const *)b;
  return x < y ? -1 : x > y;
}

static bool are_distinct(const void **addresses, size_t count) {
  enum { FEW = 16 };
  if (count > FEW) qsort((void *)addresses, count, sizeof *addresses, by_address);
  for (size_t i = 1; i < count; i++)
    for (size_t other = count > FEW ? i - 1 : 0; other < i; other++)
      if (addresses[i] == addresses[other]) return false;
  return true;
}

bool guards_found_distinct(lua_State *L, const GuardStack *stack, const Guards *guards,
                           const void **addresses) {
  size_t count = guards->variable_count;
  for (uint32_t handle = 0; handle < guards->object_count; handle++)
    if (!array_is(L, guard_object_index(stack, handle)))
      addresses[count++] = lua_topointer(L, guard_object_index(stack, handle));
  return are_distinct(addresses, count);
}
