/* Checks of the arguments that many functions take. Each raises an error that names the value. */
#ifndef GPUFUNC_BINDING_ARGUMENTS_H
#define GPUFUNC_BINDING_ARGUMENTS_H

#include "array/array.h"
#include "binding/errors.h"

int64_t check_integer(lua_State *L, int index, const char *what); /* takes 1e6 too */
const char *check_string(lua_State *L, int index, const char *what);

/* Whether a table of this length has an integer key outside 1..length, which a list would lose. */
bool has_stray_index(lua_State *L, int index, int64_t length);

/* Raises for such a key, and for a table that has only other keys. */
void check_is_list(lua_State *L, int index, const char *what);

/* A number or a list of up to MAX_DIMENSIONS integers, of any sign. */
Shape check_integers(lua_State *L, int index, const char *what);
Shape check_shape(lua_State *L, int index);
void check_shape_fits(lua_State *L, const Shape *shape);

/* Turn an axis among `ndim`, counted from 1 or back from -1, into one counted from 0. */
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

#endif
