/* The helpers with which internal/steps.lua launches programs, and derives others from them. */
#ifndef GPUFUNC_BINDING_GRADIENTS_LAUNCHES_H
#define GPUFUNC_BINDING_GRADIENTS_LAUNCHES_H

#include "binding/lua_api.h"

int launch_step(lua_State *L);    /* takes a step, and returns its results */
int derive_program(lua_State *L); /* takes a program, a kind, and the Wishes as a string */

#endif
