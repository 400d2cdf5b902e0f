/* The __adapt metamethod, for values on their way into a function. */
#ifndef GPUFUNC_BINDING_ARRAY_ADAPT_H
#define GPUFUNC_BINDING_ARRAY_ADAPT_H

#include "binding/lua_api.h"

#include <stdbool.h>

/* Pushes what the value's __adapt gives, or else the value. */
void adapt_push_operand(lua_State *L, int index);

/* Replaces the value at an absolute index by the same. Returns whether it had an __adapt. */
bool adapt_operand(lua_State *L, int index);

#endif
