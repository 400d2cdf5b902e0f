/* The machine that runs general code: an interpreter of Lua, with a collected heap for each thread.
 * Start at device/layout.h. */
#ifndef GPUFUNC_OPS_GENERAL_MACHINE_H
#define GPUFUNC_OPS_GENERAL_MACHINE_H

#include "runtime/launch/fixed.h"

enum { MACHINE_BLOCK_THREADS = 64, MACHINE_RESIDENT_BLOCKS = 8 };

extern const FixedKernel general_machine;

#endif
