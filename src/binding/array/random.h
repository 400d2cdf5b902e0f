/* Where random streams come from. */
#ifndef GPUFUNC_BINDING_ARRAY_RANDOM_H
#define GPUFUNC_BINDING_ARRAY_RANDOM_H

#include "binding/lua_api.h"

#include <stdint.h>

/* Draws 64 bits from Lua's own generator. Until gpu.seed, each call that draws is seeded so. */
int64_t random_seed_from_lua(lua_State *L);

#endif
