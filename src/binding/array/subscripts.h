/* Checks positions and ranges along an axis, and the subscripts that are made of them. */
#ifndef GPUFUNC_BINDING_ARRAY_SUBSCRIPTS_H
#define GPUFUNC_BINDING_ARRAY_SUBSCRIPTS_H

#include "binding/arguments.h"

/* Reads a position that counts from 1, or back from -1, and returns it counted from 0. */
int64_t check_position(lua_State *L, int index, const Shape *shape, int axis);

typedef struct {
  int64_t first, count, step;
} AxisRange;

/* Reads the first, the last and the step, any of which may be nil, from `index` on. */
AxisRange check_range(lua_State *L, int index, const Shape *shape, int axis);

typedef struct {
  Array *view; /* with the subscript's numbers and ranges applied */
  /* How many values above the view on the stack describe what is left to do. There are none, or a
   * mask, or a list of index arrays and a list of their axes in the view. */
  int rest;
} Subscript;

/* Reads the subscript, a table or an array, at index 2, of the array at index 1. */
Subscript subscript_push(lua_State *L);

#endif
