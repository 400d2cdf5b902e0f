/* Copies the Lua values that a call can reach into an image. */
#ifndef GPUFUNC_BINDING_GENERAL_SNAPSHOT_H
#define GPUFUNC_BINDING_GENERAL_SNAPSHOT_H

#include "binding/lua_api.h"
#include "ops/general/image.h"

/* Takes a base image or nil, a table of roots by name, and a function that gives what stands for a
 * C function, a userdata, a thread or cdata, and whether later images must ask again. For a base,
 * the library follows. For any other, nil follows, then whether to count trips, and the mapped
 * function. Returns the image, which can be closed. */
int snapshot_take(lua_State *L);

const Image *snapshot_check(lua_State *L, int index);

/* Takes an image, and returns a table of the tables and closures that it has, by their Refs. */
int snapshot_objects(lua_State *L);

/* Returns the table of natives: an empty table stands for each, by its name. */
int snapshot_natives(lua_State *L);

#endif
