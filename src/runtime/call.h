/* A program with everything it is applied to. The runtime copies or retains what it keeps. */
#ifndef GPUFUNC_RUNTIME_CALL_H
#define GPUFUNC_RUNTIME_CALL_H

#include "array/array.h"
#include "compiler/program.h"

typedef struct {
  Program *program;
  Array *const *inputs; /* one for each of the program's; they broadcast together */
  const Scalar *params;
  Array *const *arrays; /* one for each of the program's */
  const Shape *shape;   /* if not NULL, the index space, to which the inputs must broadcast */
  Device *device;       /* if not NULL, where a call with no arrays runs */
} Call;

#endif
