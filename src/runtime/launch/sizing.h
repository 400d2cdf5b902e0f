/* What the plans of all schedules size their work with. Costs are in additions. */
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

/* The logarithm of the least power of two that is not below `count`. */
static inline int bits_for(int64_t count) {
  return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

/* Of one element; 0 for a place that is a position and has no memory. */
static inline uint32_t buffer_element_size(const Fusion *fusion, int32_t buffer) {
  return buffer == NO_BUFFER ? 0 : dtypes[fusion->kernel.buffers.items[buffer]].size;
}

#endif
