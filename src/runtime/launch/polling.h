/* Chooses between a program and its copy that polls (see codegen/polls.h). A call whose loops are
 * known to end soon runs the original, and so pays nothing for being interruptible. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_POLLING_H
#define GPUFUNC_RUNTIME_LAUNCH_POLLING_H

#include "runtime/call.h"
#include "runtime/context.h"

/* Returns the program to run, for a call that has loops. The caller must retain it before calling
 * this again. */
Program *polling_choose(Context *context, const Call *call, const Shape *space, Error *error);

/* Fills in the parameters that a polling program has after the original's. */
void polling_set_params(const Context *context, Scalar *params);

void pollings_destroy(Pollings *pollings);

#endif
