/* Helpers that fill tables and make metatables and weak tables. */
#ifndef GPUFUNC_BINDING_TABLES_H
#define GPUFUNC_BINDING_TABLES_H

#include "binding/lua_api.h"

/* The absolute stack indices of the module, the arrays' methods and their metatable. */
typedef struct {
  int module, methods, metatable;
} Tables;

void add_functions(lua_State *L, int table, const luaL_Reg *functions);

/* Adds a closure of `function` for each name, with the name as its upvalue. `names` ends in NULL.
 */
void add_named(lua_State *L, int table, lua_CFunction function, const char *const *names);

/* Registers the metatable of a type of userdata. `call` may be NULL. */
void type_open(lua_State *L, const char *type, const luaL_Reg *methods, lua_CFunction to_string,
               lua_CFunction call);

void weak_table_push(lua_State *L, const char *mode);

/* These set a field of the table on top of the stack. */
void set_string(lua_State *L, const char *key, const char *value);
void set_integer(lua_State *L, const char *key, int64_t value);

#endif
