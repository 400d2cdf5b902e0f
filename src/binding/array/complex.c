/* Runs the operations of internal/complex.lua on scalars and arrays. */
#include "binding/array/complex.h"

#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/function/invoke.h"
#include "binding/function/libraries.h"
#include "binding/gradients/tracked.h"

#include <string.h>

static void push_field(lua_State *L, const char *name) {
  check_stack(L, LUA_MINSTACK);
  library_push(L, LIBRARY_COMPLEX);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

ComplexKind complex_test(lua_State *L, int index, double parts[2]) {
  int top = lua_gettop(L);
  index = lua_absindex(L, index);
  if (!lua_istable(L, index) || !lua_getmetatable(L, index)) return NOT_COMPLEX;
  push_field(L, "metatable");
  ComplexKind found = lua_rawequal(L, -1, -2) ? COMPLEX_PLAIN : NOT_COMPLEX;
  for (int i = 0; found && i < 2; i++) {
    lua_getfield(L, index, i ? "im" : "re");
    if (tracked_push_plain(L, -1)) found = COMPLEX_TRACKED;
    if (lua_type(L, -1) != LUA_TNUMBER)
      raise_expected(L, -1, "a part of a complex number", "a number");
    parts[i] = lua_tonumber(L, -1);
  }
  lua_settop(L, top);
  return found;
}

void complex_push(lua_State *L, double re, double im) {
  lua_createtable(L, 0, 2);
  lua_pushnumber(L, re);
  lua_setfield(L, -2, "re");
  lua_pushnumber(L, im);
  lua_setfield(L, -2, "im");
  push_field(L, "metatable");
  lua_setmetatable(L, -2);
}

/* Converts boolean operands to numbers, which complex.lua needs. Returns whether any is an array.
 */
static bool prepare_operands(lua_State *L, int first, int count, const char *name) {
  bool has_array = false;
  for (int i = first; i < first + count; i++) {
    const Array *array = array_test(L, i);
    double parts[2];
    has_array |= array != NULL;
    if (array && array->dtype == DTYPE_BOOL) {
      array_push_cast(L, array, DTYPE_U8);
      lua_replace(L, i);
    } else if (lua_isboolean(L, i)) {
      lua_pushinteger(L, lua_toboolean(L, i));
      lua_replace(L, i);
    } else if (lua_type(L, i) == LUA_TCDATA && is_number(L, i)) {
      lua_pushnumber(L, lua_tonumber(L, i));
      lua_replace(L, i);
    } else if (!array && lua_type(L, i) != LUA_TNUMBER && !tracked_test(L, i) &&
               !complex_test(L, i, parts)) {
      raise_expected(L, i, lua_pushfstring(L, "an operand of '%s'", name), "a number or an array");
    }
  }
  return has_array;
}

static void operate(lua_State *L, const char *name, int count, DType promoted, DType result) {
  int first = lua_gettop(L) - count + 1;
  bool has_array = prepare_operands(L, first, count, name);
  push_field(L, "functions");
  if (lua_getfield(L, -1, name) == LUA_TNIL)
    raise_error(L, "'%s' is not defined for complex numbers", name);
  lua_remove(L, -2);
  if (!has_array) {
    lua_insert(L, first);
    lua_call(L, count, 1);
    return;
  }
  Request request = {.purpose = PURPOSE_MAP,
                     .operand_count = count,
                     .dtype = result,
                     .precision = ir_type_of(promoted),
                     .math = complex_math(name)};
  Invocation invocation;
  invoke(L, &invocation, request, first + count, first, NULL, NULL);
  invocation_push_results(L, &invocation, false);
  lua_replace(L, first);
  lua_settop(L, first);
}

void complex_operate(lua_State *L, const char *name, int count, DType promoted) {
  operate(L, name, count, promoted, DTYPE_NONE);
}

static int call_named(lua_State *L) {
  const char *name = lua_tostring(L, lua_upvalueindex(1));
  int count = strcmp(name, "complex") ? 1 : 2;
  lua_settop(L, count);
  if (count == 2 && lua_isnil(L, 2)) {
    lua_pushinteger(L, 0);
    lua_replace(L, 2);
  }
  DType promoted = DTYPE_BOOL;
  for (int i = 1; i <= count; i++)
    if (array_test(L, i)) promoted = dtype_promote(promoted, array_test(L, i)->dtype);
  bool keeps_dtype = count == 1 && dtype_is_integer(promoted) && strcmp(name, "angle") != 0;
  operate(L, name, count, dtype_is_inexact(promoted) ? promoted : DTYPE_F64,
          keeps_dtype ? promoted : DTYPE_NONE);
  return 1;
}

void complex_open(lua_State *L, Tables tables) {
  static const char *const NAMES[] = {"complex", "real", "imag", "conj", "angle", NULL};
  add_named(L, tables.module, call_named, NAMES);
  add_named(L, tables.methods, call_named, NAMES);
}
