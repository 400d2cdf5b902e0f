/* Calls the __adapt metamethod of values that are passed to a function or an operator. */
#ifndef GPUFUNC_BINDING_ARRAY_ADAPT_H
#define GPUFUNC_BINDING_ARRAY_ADAPT_H

#include "binding/lua_api.h"

#include <stdbool.h>

/* Pushes the result of the value's __adapt, or the value itself if it has none. */
void adapt_push_operand(lua_State *L, int index);

/* Replaces the value at an absolute index by that result. Returns whether it had an __adapt. */
bool adapt_operand(lua_State *L, int index);

#endif
