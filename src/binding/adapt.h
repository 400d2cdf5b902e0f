/* The __adapt metamethod, for values on their way into a function. */
#ifndef GPUFUNC_BINDING_ADAPT_H
#define GPUFUNC_BINDING_ADAPT_H

#include "binding/lua_api.h"

/* Pushes what the value's __adapt gives, or else the value. */
void adapt_push_operand(lua_State *L, int index);

#endif
