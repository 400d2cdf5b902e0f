/* The process's worker threads. They start on first use, and again in a forked child. */
#ifndef GPUFUNC_DEVICE_WORKERS_H
#define GPUFUNC_DEVICE_WORKERS_H

#include <stddef.h>
#include <stdint.h>

typedef void RangeFunction(const void *context, int64_t first, int64_t end);

/* Covers 0 .. count with ranges that start at multiples of `grain`, and returns when all are done.
 * The caller works too, and works alone while another thread has the workers. */
void workers_run(RangeFunction *function, const void *context, int64_t count, int64_t grain);

/* memmove, shared out when it is large: one core cannot use all of the memory's bandwidth. */
void workers_copy(void *to, const void *from, size_t size);

#endif
