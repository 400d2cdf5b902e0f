/* The types and limits that a stencil's translation shares with its schedules. */
#ifndef GPUFUNC_COMPILER_STENCIL_H
#define GPUFUNC_COMPILER_STENCIL_H

#include "base/arena.h"
#include "base/dtype.h"

enum { MAX_STENCIL_RANK = 3, MAX_TAPS = 128, MAX_TAP_REACH = 1 << 12 };

typedef enum {
  BOUNDARY_PERIODIC,
  BOUNDARY_CLAMP,
  BOUNDARY_REFLECT,
  BOUNDARY_FILL,         /* the fill is a number that the array's dtype can hold */
  BOUNDARY_FOREIGN_FILL, /* the dtype cannot hold the fill, so only the centre is a tap */
} Boundary;

/* A Boundary for each axis. It fills a word, so that it can be part of a plan. */
typedef struct {
  uint8_t along[MAX_STENCIL_RANK + 1];
} Boundaries;

static inline bool boundaries_fill(Boundaries boundaries, int axis) {
  return boundaries.along[axis] >= BOUNDARY_FILL;
}

/* A stencil's first operands. SOURCE is the array, or a record of arrays, that `at` reads. The
 * first of them with the dtype of SAMPLE has taps. FILLS is a table, whose keys are from
 * stencil_fill_key. */
enum { STENCIL_SAMPLE = 1, STENCIL_FILLS, STENCIL_SOURCE };

static inline int64_t stencil_fill_key(DType dtype, int axis) {
  return (int64_t)dtype * MAX_STENCIL_RANK + axis;
}

/* A tap is a neighbour at a constant offset, which the schedule fetches as one of the program's
 * inputs. The first tap is the centre, and is input 0. The program loads any other neighbour
 * itself. */
typedef struct {
  uint32_t input;
  int32_t offset[MAX_STENCIL_RANK];
} Tap;

typedef VEC(Tap) Taps;

#endif
