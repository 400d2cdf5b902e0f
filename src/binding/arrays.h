/* The groups of functions and methods of arrays. Each `open` adds its own to the tables. */
#ifndef GPUFUNC_BINDING_ARRAYS_H
#define GPUFUNC_BINDING_ARRAYS_H

#include "binding/arguments.h"
#include "binding/tables.h"
#include "runtime/operators.h"

void make_open(lua_State *L, Tables tables);
void nested_open(lua_State *L, Tables tables);
void indexing_open(lua_State *L, Tables tables);
void views_open(lua_State *L, Tables tables);
void copies_open(lua_State *L, Tables tables);
void arithmetic_open(lua_State *L, Tables tables);
void reductions_open(lua_State *L, Tables tables);
void selection_open(lua_State *L, Tables tables);
void dlpack_open(lua_State *L, Tables tables);
void files_open(lua_State *L, Tables tables);

/* These push a new array, and return it. */
Array *array_push_nested(lua_State *L, int index, ArrayOptions options); /* as gpu.array */
Array *array_push_full(lua_State *L, const Shape *shape, const Argument *value,
                       ArrayOptions options);
Array *array_push_cast(lua_State *L, const Array *array, DType dtype); /* deferred */
Array *array_push_moved(lua_State *L, const Array *array, Device *device);
Array *array_push_reshaped(lua_State *L, const Array *array, const Shape *shape);

#endif
