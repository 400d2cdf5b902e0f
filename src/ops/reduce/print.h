/* Prints the kernel of a reduction or a scan. */
#ifndef GPUFUNC_OPS_REDUCE_PRINT_H
#define GPUFUNC_OPS_REDUCE_PRINT_H

#include "ops/reduce/schedule.h"

/* The size of the accumulator, State. */
uint32_t reduce_state_bytes(const ReduceForm *form, const Kernel *kernel);

SchedulePrinter print_reduction;

#endif
