/* Computing a call whose program reads its first input's neighbours. */
#ifndef GPUFUNC_OPS_STENCIL_STENCIL_H
#define GPUFUNC_OPS_STENCIL_STENCIL_H

#include "compiler/stencil.h"
#include "runtime/call.h"
#include "runtime/runtime.h"

typedef struct {
  const Taps *taps;
  Boundary boundary;
  int64_t fill[2]; /* an element, as it lies in memory */
} Stencil;

/* Launches now, and gives each blank array one of the outputs. */
bool stencil_run(Runtime *runtime, const Call *call, const Stencil *stencil, Array *const *results,
                 Error *error);

#endif
