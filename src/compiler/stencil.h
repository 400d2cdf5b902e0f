/* The types and limits that a stencil's translation shares with its schedules. */
#ifndef GPUFUNC_COMPILER_STENCIL_H
#define GPUFUNC_COMPILER_STENCIL_H

#include "base/arena.h"

enum { MAX_STENCIL_RANK = 3, MAX_TAPS = 128, MAX_TAP_REACH = 1 << 12 };

typedef enum {
  BOUNDARY_PERIODIC,
  BOUNDARY_CLAMP,
  BOUNDARY_REFLECT,
  BOUNDARY_FILL,         /* the fill is a number that the array's dtype can hold */
  BOUNDARY_FOREIGN_FILL, /* the dtype cannot hold the fill, so only the centre is a tap */
} Boundary;

/* A tap is a neighbour at a constant offset, which the schedule fetches as one of the program's
 * inputs. The first tap is the centre, and is input 0. The program loads any other neighbour
 * itself. */
typedef struct {
  uint32_t input;
  int32_t offset[MAX_STENCIL_RANK];
} Tap;

typedef VEC(Tap) Taps;

#endif
