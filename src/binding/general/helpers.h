/* Loads the scripts of internal/general/, and gives them their helpers. */
#ifndef GPUFUNC_BINDING_GENERAL_HELPERS_H
#define GPUFUNC_BINDING_GENERAL_HELPERS_H

#include "binding/lua_api.h"

void general_push_script(lua_State *L, const char *name);

#endif
