/* The IR's interpreter as a fixed kernel. */
#ifndef GPUFUNC_RUNTIME_INTERPRETER_KERNEL_H
#define GPUFUNC_RUNTIME_INTERPRETER_KERNEL_H

#include "runtime/launch/fixed.h"

extern const FixedKernel interpreter_kernel;

#endif
