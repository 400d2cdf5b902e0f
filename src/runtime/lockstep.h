/* How many of a kernel's elements a thread takes at once: see codegen/map_lockstep.c. */
#ifndef GPUFUNC_RUNTIME_LOCKSTEP_H
#define GPUFUNC_RUNTIME_LOCKSTEP_H

#include "runtime/fusion.h"

/* 1 for anything but a short kernel without branches. */
uint32_t lockstep_lanes(const Fusion *fusion);

#endif
