/* The schedules of a stencil: a map in which some leaves are the neighbours of another. */
#ifndef GPUFUNC_OPS_STENCIL_SCHEDULE_H
#define GPUFUNC_OPS_STENCIL_SCHEDULE_H

#include "codegen/address.h"
#include "compiler/stencil.h"

/* The plan's own words. The fill is an element, as it lies in memory. */
enum { STENCIL_FILL, STENCIL_ALIGNED_STRIDES = 2, STENCIL_STRIDES };

typedef struct {
  const Walk *walk; /* its addresses are the leaves before `neighbours`, then the results */
  const Taps *taps;
  Walk patches;
  uint32_t centre, neighbours; /* the leaves of the first tap, and of the second and later ones */
  Boundary boundary;
  uint32_t word;
  uint32_t is_dense; /* the array is contiguous along its last axis */
  /* With blocks, a thread takes a patch of `rows` by `vector` elements, and `patches` walks those.
   * STENCIL_ALIGNED_STRIDES says that every row of every array starts a whole number of vectors in.
   */
  uint32_t threads, rows, vector;
} StencilPlan;

/* Without blocks: the inside of each row is a loop that the compiler can vectorise. */
SchedulePrinter print_stencil_loops;

/* A thread loads each element that its patch needs once, with wide accesses where it can. */
SchedulePrinter print_stencil_patches;

#endif
