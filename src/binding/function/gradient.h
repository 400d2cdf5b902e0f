/* The methods of runtime functions that differentiate. The function is argument 1. */
#ifndef GPUFUNC_BINDING_FUNCTION_GRADIENT_H
#define GPUFUNC_BINDING_FUNCTION_GRADIENT_H

#include "binding/lua_api.h"

void gradient_open(lua_State *L);

int gradient_grad(lua_State *L);
int gradient_vjp(lua_State *L);

/* Calls a function that grad made, on operands that hold no array. */
int gradient_call_on_numbers(lua_State *L);

#endif
