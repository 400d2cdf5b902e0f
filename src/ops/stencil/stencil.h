/* A stencil is a map whose program also reads the neighbours of its first input. A tap is one such
 * read, at a constant offset. Elementwise work on the results runs in the same kernel. */
#ifndef GPUFUNC_OPS_STENCIL_STENCIL_H
#define GPUFUNC_OPS_STENCIL_STENCIL_H

#include "compiler/stencil.h"
#include "runtime/launch/launch.h"

typedef struct {
  const Taps *taps;
  Boundaries boundaries;
  int64_t fills[MAX_STENCIL_RANK][2]; /* the bytes of the element that lies outside each axis */
} Stencil;

/* Gives each blank array one of the outputs. */
bool stencil_run(Runtime *runtime, const Call *call, const Stencil *stencil, Array *const *results,
                 Error *error);

bool stencil_launch(Fusion *fusion, bool is_write);

#endif
