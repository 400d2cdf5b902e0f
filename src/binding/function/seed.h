/* Seeds random streams from Lua's own generator, so that math.randomseed makes them repeat. */
#ifndef GPUFUNC_BINDING_FUNCTION_SEED_H
#define GPUFUNC_BINDING_FUNCTION_SEED_H

#include "binding/lua_api.h"

#include <stdbool.h>

/* Saves math.random now, so that a program may replace or remove it later. */
void seed_open(lua_State *L);

/* Draws 64 bits. Until gpu.seed is called, this seeds each call that uses random numbers. */
int64_t seed_draw(lua_State *L);

/* Copies the four words of the generator's state, for a kernel that draws the seeds itself. Fails
 * if the generator is not Lua's own. */
bool seed_copy_state(lua_State *L, int64_t state[4]);

#endif
