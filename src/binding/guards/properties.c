/* The reads that only the guards of whole programs make: see Property. */
#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/guards/variants.h"

#include <string.h>

static lua_Integer packed_options(const RuntimeFunction *function, bool is_kernel) {
  FunctionOptions options = {function->dtype,
                             function->precision,
                             function->math,
                             is_kernel,
                             function->is_gradient,
                             .limits_trips = function->max_trips > 0,
                             .is_cooperative = function->block.ndim > 0};
  lua_Integer bits;
  memcpy(&bits, &options, sizeof bits);
  return bits;
}

static lua_Integer length_without_gaps(lua_State *L, int table) {
  lua_Integer length = (lua_Integer)lua_rawlen(L, table), found = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    lua_Integer key = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if (key > 0) found += key <= length ? 1 : length + 1;
  }
  return found == length ? length : -(INT64_C(1) << 40);
}

/* Puts a marker in the upvalue for a moment, and looks for it among the frame's variables. */
static lua_Integer holding_register(lua_State *L, lua_Debug *frame, int closure, int upvalue) {
  int found = -1;
  lua_getupvalue(L, closure, upvalue + 1);
  lua_pushlightuserdata(L, &found);
  lua_setupvalue(L, closure, upvalue + 1);
  for (int i = 0; found < 0 && lua_getlocal(L, frame, i + 1); i++, lua_pop(L, 1))
    if (lua_touserdata(L, -1) == &found) found = i;
  lua_setupvalue(L, closure, upvalue + 1);
  return found;
}

void property_read(lua_State *L, const GuardStack *stack, Property property, int object) {
  int argument = lua_gettop(L);
  switch (property) {
  case PROPERTY_DEVICE: lua_pushinteger(L, (intptr_t)array_check_again(L, object)->device); break;
  case PROPERTY_DEFAULT_DEVICE: lua_pushinteger(L, (intptr_t)default_device(L)); break;
  case PROPERTY_STORAGE: lua_pushinteger(L, (intptr_t)array_check_again(L, object)->storage); break;
  case PROPERTY_OPTIONS:
    lua_pushinteger(
        L, packed_options(function_test(L, object), luaL_testudata(L, object, KERNEL_TYPE)));
    break;
  case PROPERTY_LENGTH: lua_pushinteger(L, length_without_gaps(L, object)); break;
  case PROPERTY_SOURCE: function_push_callee(L, argument, PURPOSE_MAP); break;
  case PROPERTY_REGISTER:
    lua_pushinteger(L, holding_register(L, stack->frame, object, (int)lua_tointeger(L, argument)));
    break;
  default: lua_pushboolean(L, variants_random_state(L)->is_seeded);
  }
  lua_replace(L, argument);
}
