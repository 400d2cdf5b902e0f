/* The schedules of a stencil: a map in which some leaves are the neighbours of another. */
#ifndef GPUFUNC_OPS_STENCIL_SCHEDULE_H
#define GPUFUNC_OPS_STENCIL_SCHEDULE_H

#include "codegen/address.h"
#include "compiler/stencil.h"

/* The plan's own words: one, and then these for each axis. A fill takes two, which hold an
 * element's bytes. */
enum { STENCIL_ALIGNED_STRIDES, STENCIL_AXES };
enum { STENCIL_STRIDE, STENCIL_FILL, STENCIL_AXIS_WORDS = 3 };

typedef struct {
  const Walk *walk; /* its addresses are the leaves before `neighbours`, then the results */
  const Taps *taps;
  Walk patches;
  uint32_t centre, neighbours; /* the leaves of the first tap, and of the second and later ones */
  Boundaries boundaries;
  uint32_t word;
  uint32_t is_dense; /* the array is contiguous along its last axis */
  /* On a GPU, a thread computes a patch of `rows` by `vector` elements, and `patches` is the index
   * space of those. STENCIL_ALIGNED_STRIDES says that every row stride is a multiple of
   * `vector`. */
  uint32_t rows, vector;
  uint16_t threads;
  uint16_t planes; /* that a block spans, so that they find each other's elements in its cache */
} StencilPlan;

/* For CPUs: the interior of each row is a loop that the compiler can vectorise. */
SchedulePrinter print_stencil_loops;

/* For GPUs: a thread loads each element that its patch needs once, with wide accesses where it
 * can. */
SchedulePrinter print_stencil_patches;

#endif
