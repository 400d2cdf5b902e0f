/* Keeps the table from C functions to the names by which the compiler knows them. */
#ifndef GPUFUNC_BINDING_NAMES_H
#define GPUFUNC_BINDING_NAMES_H

#include "binding/lua_api.h"

#include <stdbool.h>

void names_push(lua_State *L);

/* Names each C function that is now in the table by its key, after the prefix. */
void names_add(lua_State *L, int table, const char *prefix);

/* math.random is a different closure in each copy of the library, so standard functions are
 * identified by their code (host_push_code). */
void names_add_to(lua_State *L, int names, int table, const char *prefix, bool by_code);

#endif
