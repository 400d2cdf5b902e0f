/* Checks the arguments that many functions share. Each check raises an error that names the value.
 */
#ifndef GPUFUNC_BINDING_ARGUMENTS_H
#define GPUFUNC_BINDING_ARGUMENTS_H

#include "array/array.h"
#include "binding/errors.h"

#include <math.h>

/* Whether the value is a number, or one of LuaJIT's 64-bit integers. */
static inline bool is_number(lua_State *L, int index) {
  return lua_type(L, index) == LUA_TNUMBER || (HOST.has_only_doubles && lua_isinteger(L, index));
}

int64_t check_integer(lua_State *L, int index, const char *what); /* accepts 1e6 too */
const char *check_string(lua_State *L, int index, const char *what);

/* Whether the table has an integer key outside 1..length, which reading it as a list would drop. */
bool has_stray_index(lua_State *L, int index, int64_t length);

/* Raises if the table has such a key, or has keys but no list entries. */
void check_is_list(lua_State *L, int index, const char *what);

/* Reads one integer, or a list of up to MAX_DIMENSIONS integers, of any sign. */
Shape check_integers(lua_State *L, int index, const char *what);
Shape check_shape(lua_State *L, int index);
void check_shape_fits(lua_State *L, const Shape *shape);
void push_shape(lua_State *L, const Shape *shape);

/* These convert an axis that counts from 1, or back from -1, to one that counts from 0. */
int resolve_axis(lua_State *L, int64_t axis, int ndim);
int check_axis(lua_State *L, int index, int ndim);
int check_axis_or_first(lua_State *L, int index, int ndim);

DType check_dtype(lua_State *L, int index);
Device *check_device(lua_State *L, int index);
Device *default_device(lua_State *L);

/* Raises if the table has a key that is not among `names`, which ends in NULL. */
void check_option_names(lua_State *L, int index, const char *const *names);

typedef struct {
  DType dtype;    /* DTYPE_NONE if absent */
  Device *device; /* the default if absent */
} ArrayOptions;

ArrayOptions check_array_options(lua_State *L, int index);

/* Whether a function gets this number as an integer. */
static inline bool is_held_integer(lua_State *L, int index) {
  return lua_type(L, index) == LUA_TNUMBER && lua_isinteger(L, index) &&
         (!HOST.has_only_doubles || fabs(lua_tonumber(L, index)) <= LARGEST_HELD_INTEGER);
}

#endif
