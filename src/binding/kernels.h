/* What simulations need beyond map. Each `open` adds its own to the tables. */
#ifndef GPUFUNC_BINDING_KERNELS_H
#define GPUFUNC_BINDING_KERNELS_H

#include "binding/arrays.h"

void kernels_open(lua_State *L, Tables tables);
void stencil_open(lua_State *L, Tables tables);
void adapt_open(lua_State *L, Tables tables);
void raw_kernels_open(lua_State *L, Tables tables);

#endif
