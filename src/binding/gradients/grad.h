#ifndef GPUFUNC_BINDING_GRADIENTS_GRAD_H
#define GPUFUNC_BINDING_GRADIENTS_GRAD_H

#include "binding/lua_api.h"

/* Pushes the table of internal/gradients/grad.lua. */
void grad_push_script(lua_State *L);

#endif
