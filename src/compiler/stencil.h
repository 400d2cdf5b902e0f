/* What the translation of a stencil and its schedules agree on. */
#ifndef GPUFUNC_COMPILER_STENCIL_H
#define GPUFUNC_COMPILER_STENCIL_H

#include "base/arena.h"

enum { MAX_STENCIL_RANK = 3, MAX_TAPS = 128, MAX_TAP_REACH = 1 << 12 };

typedef enum {
  BOUNDARY_PERIODIC,
  BOUNDARY_CLAMP,
  BOUNDARY_REFLECT,
  BOUNDARY_FILL,         /* a number that the array's dtype holds */
  BOUNDARY_FOREIGN_FILL, /* any other, which no tap but the centre can bring */
} Boundary;

/* A neighbour at a constant offset, which the schedule fetches as one of the program's inputs. The
 * first tap is the centre, and input 0. The program reads other neighbours for itself. */
typedef struct {
  uint32_t input;
  int32_t offset[MAX_STENCIL_RANK];
} Tap;

typedef VEC(Tap) Taps;

#endif
