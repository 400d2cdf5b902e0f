/* Checks Lua scalars, and packs and unpacks elements of every dtype. */
#include "binding/array/element.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/array/complex.h"
#include "binding/cdata.h"
#include "binding/gradients/recording.h"
#include "binding/gradients/tracked.h"
#include "binding/state.h"
#include "ops/transfer/transfer.h"

#include <string.h>

static bool scalar_test_cdata(lua_State *L, int index, Argument *scalar) {
  int64_t bits;
  DType dtype = cdata_test_integer(L, index, &bits);
  if (dtype != DTYPE_NONE) *scalar = (Argument){.dtype = dtype, .value.i = bits};
  return dtype != DTYPE_NONE;
}

bool scalar_test(lua_State *L, int index, Argument *scalar) {
  double parts[2];
  if (!HOST.has_only_doubles && lua_isinteger(L, index))
    *scalar = (Argument){.dtype = DTYPE_I64, .value.i = lua_tointeger(L, index)};
  else if (lua_type(L, index) == LUA_TNUMBER)
    *scalar = (Argument){.dtype = DTYPE_F64,
                         .value.f = lua_tonumber(L, index),
                         .may_be_integer = HOST.has_only_doubles};
  else if (lua_isboolean(L, index))
    *scalar = (Argument){.dtype = DTYPE_BOOL, .value.i = lua_toboolean(L, index)};
  else if (lua_istable(L, index) && complex_test(L, index, parts) == COMPLEX_PLAIN)
    *scalar = (Argument){.dtype = DTYPE_C128, .value.f = parts[0], .imaginary.f = parts[1]};
  else
    return scalar_test_cdata(L, index, scalar);
  return true;
}

bool scalar_test_tracked(lua_State *L, int index, Argument *scalar) {
  const double *value = tracked_test(L, index);
  double parts[2] = {value ? *value : 0, 0};
  if (!value && complex_test(L, index, parts) != COMPLEX_TRACKED) return false;
  *scalar = (Argument){
      NULL, value ? DTYPE_F64 : DTYPE_C128, {.f = parts[0]}, {.f = parts[1]}, .varies = true};
  return true;
}

void push_tracked_params(lua_State *L, OperatorCall *operation, const Argument *arguments,
                         int first) {
  if (!recording_is_on(L)) return;
  lua_newtable(L);
  operation->call.tracked_params = lua_gettop(L);
  for (int i = 0, param = 1; i < operator_arity(operation->recipe.op); i++) {
    if (arguments[i].array) continue;
    bool is_complex = dtypes[recipe_argument_dtype(&operation->recipe, i)].kind == KIND_COMPLEX;
    for (int part = 0; part <= is_complex; part++, param++) {
      if (lua_istable(L, first + i))
        lua_getfield(L, first + i, part ? "im" : "re");
      else if (part == 0)
        lua_pushvalue(L, first + i);
      else
        continue;
      lua_rawseti(L, -2, param);
    }
  }
}

Argument scalar_check(lua_State *L, int index, DType dtype) {
  Argument scalar;
  if (!scalar_test(L, index, &scalar))
    raise_expected(L, index, "an element", "a number or a boolean");
  if (scalar.dtype == DTYPE_C128 && dtype != DTYPE_NONE && dtypes[dtype].kind != KIND_COMPLEX)
    raise_error(L, "a complex number cannot be stored in an array of %s", dtypes[dtype].name);
  return argument_beside(scalar, dtype);
}

static void check_fits(lua_State *L, const Argument *scalar, DType dtype) {
  if (dtype != DTYPE_NONE && argument_is_outside(scalar, dtype))
    raise_error(L, "%s is out of range for %s", argument_integer_text(scalar).text,
                dtypes[dtype].name);
}

void check_integer_fits(lua_State *L, int64_t integer, DType dtype) {
  check_fits(L, &(Argument){.dtype = DTYPE_I64, .value.i = integer}, dtype);
}

Argument scalar_check_cast(lua_State *L, int index, DType dtype) {
  Argument scalar = scalar_check(L, index, dtype);
  check_fits(L, &scalar, dtype);
  return scalar;
}

Argument scalar_check_write(lua_State *L, int index, DType dtype) {
  Argument scalar = scalar_check_cast(L, index, dtype);
  int is_whole = true;
  if (dtype == DTYPE_I64 && scalar.dtype == DTYPE_F64) lua_tointegerx(L, index, &is_whole);
  if (!is_whole)
    raise_error(L, "%s has no integer representation, and " FRACTION_ADVICE,
                luaL_tolstring(L, index, NULL));
  return scalar;
}

/* Lua 5.4 gets the bits of a u64 as an integer. LuaJIT gets its value. */
static void push_unsigned(lua_State *L, int64_t bits) {
  if ((uint64_t)bits <= 1ULL << 53)
    lua_pushinteger(L, bits);
  else
    cdata_push_integer(L, DTYPE_U64, bits);
}

void scalar_push(lua_State *L, const Argument *scalar) {
  switch (dtypes[scalar->dtype].kind) {
  case KIND_BOOL: lua_pushboolean(L, scalar->value.i != 0); break;
  case KIND_FLOAT: lua_pushnumber(L, scalar->value.f); break;
  case KIND_COMPLEX: complex_push(L, scalar->value.f, scalar->imaginary.f); break;
  case KIND_UNSIGNED: push_unsigned(L, scalar->value.i); break;
  default: lua_pushinteger(L, scalar->value.i);
  }
}

#define STORE(Type, value) memcpy(element, &(Type){(Type)(value)}, sizeof(Type))
#define LOAD(Type) (*(Type *)memcpy(&(Type){0}, element, sizeof(Type)))

static void store_real(void *element, DType dtype, bool is_float, Scalar value) {
  if (dtype == DTYPE_F64) {
    STORE(double, is_float ? value.f : (double)value.i);
  } else if (dtype == DTYPE_F32) {
    STORE(float, is_float ? (float)value.f : (float)value.i);
  } else if (dtypes[dtype].kind == KIND_FLOAT) {
    STORE(uint16_t,
          dtype_pack_half(dtype, is_float ? value.f : dtype_cast_integer(dtype, value.i).f));
  } else {
    if (is_float) value = dtype_cast_float(dtype, value.f);
    switch (dtypes[dtype].size) {
    case 1: STORE(uint8_t, dtype == DTYPE_BOOL ? value.i != 0 : value.i); break;
    case 2: STORE(uint16_t, value.i); break;
    case 4: STORE(uint32_t, value.i); break;
    default: STORE(int64_t, value.i);
    }
  }
}

void element_store(void *element, DType dtype, const Argument *scalar) {
  bool is_float = dtypes[scalar->dtype].kind >= KIND_FLOAT;
  if (dtypes[dtype].kind == KIND_COMPLEX) {
    dtype = dtype_component(dtype);
    store_real((char *)element + dtypes[dtype].size, dtype, true, scalar->imaginary);
  }
  if (scalar->dtype == DTYPE_U64)
    store_real(element, dtype, dtype_is_inexact(dtype), argument_cast(scalar, dtype));
  else
    store_real(element, dtype, is_float, scalar->value);
}

void element_push(lua_State *L, DType dtype, const void *element) {
  float narrow[2];
  double wide[2];
  switch (dtype) {
  case DTYPE_BOOL: lua_pushboolean(L, LOAD(uint8_t)); break;
  case DTYPE_I8: lua_pushinteger(L, LOAD(int8_t)); break;
  case DTYPE_I16: lua_pushinteger(L, LOAD(int16_t)); break;
  case DTYPE_I32: lua_pushinteger(L, LOAD(int32_t)); break;
  case DTYPE_U8: lua_pushinteger(L, LOAD(uint8_t)); break;
  case DTYPE_U16: lua_pushinteger(L, LOAD(uint16_t)); break;
  case DTYPE_U32: lua_pushinteger(L, LOAD(uint32_t)); break;
  case DTYPE_U64: push_unsigned(L, LOAD(int64_t)); break;
  case DTYPE_F16:
  case DTYPE_BF16: lua_pushnumber(L, dtype_unpack_half(dtype, LOAD(uint16_t))); break;
  case DTYPE_F32: lua_pushnumber(L, LOAD(float)); break;
  case DTYPE_F64: lua_pushnumber(L, LOAD(double)); break;
  case DTYPE_C64:
    memcpy(narrow, element, sizeof narrow);
    complex_push(L, narrow[0], narrow[1]);
    break;
  case DTYPE_C128:
    memcpy(wide, element, sizeof wide);
    complex_push(L, wide[0], wide[1]);
    break;
  default: lua_pushinteger(L, LOAD(int64_t));
  }
}

void element_push_item(lua_State *L, const Array *array) {
  char element[MAX_ELEMENT_SIZE];
  ATTEMPT(L, array_download(array, element, &error));
  element_push(L, array->dtype, element);
  if (!recording_follows(L, array)) return;
  array_push_view(L, array);
  recording_tell(L, "read", 2, 1);
}
