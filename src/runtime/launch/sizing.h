/* Helpers with which schedules size their work. Costs are in additions; see codegen/cost.h. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_SIZING_H
#define GPUFUNC_RUNTIME_LAUNCH_SIZING_H

#include "runtime/launch/fusion.h"

enum { VECTOR_BYTES = 16 }; /* the widest access of a thread */
enum { LOOP_COST = 2000 };  /* a guess, for a loop of unknown length */

static inline int64_t divide_up(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

static inline int64_t clamp(int64_t value, int64_t low, int64_t high) {
  return value < low ? low : value > high ? high : value;
}

/* Returns ceil(log2(count)), or 0 if `count` is at most 1. */
static inline int bits_for(int64_t count) {
  return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

/* The size of one element of a kernel's buffer, or 0 for NO_BUFFER. */
static inline uint32_t buffer_element_size(const Fusion *fusion, int32_t buffer) {
  return buffer == NO_BUFFER ? 0 : dtypes[fusion->kernel.buffers.items[buffer]].size;
}

#endif
