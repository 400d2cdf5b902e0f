/* The helpers through which the tape sees an array's storage. */
#ifndef GPUFUNC_BINDING_GRADIENTS_LAYOUTS_H
#define GPUFUNC_BINDING_GRADIENTS_LAYOUTS_H

#include "binding/lua_api.h"

int layout_serial(lua_State *L);
int layout_describe(lua_State *L);
int layout_view(lua_State *L);
int layout_snapshot(lua_State *L);
int layout_span(lua_State *L);
int layout_anchor(lua_State *L);

#endif
