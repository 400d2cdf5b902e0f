/* A loop in which all threads step through the same arrays together, as in an all-pairs sum, is
 * limited by its many narrow loads. It gets a head start: unrolled strips of iterations, with wide
 * loads, for as long as a whole strip is sure to run. The loop itself then does the rest. */
#ifndef GPUFUNC_CODEGEN_GPU_STRIP_H
#define GPUFUNC_CODEGEN_GPU_STRIP_H

#include "compiler/ir/program.h"

typedef struct {
  uint32_t header, latch;
  uint32_t exiting_block; /* the only block that leaves the loop: when its comparison is false */
  VEC(uint32_t) blocks;   /* in order */
  IrRefs loads;           /* of the next element in every iteration */
  IrRefs setup;           /* computes the loads' offsets and the comparison, for the first */
  uint32_t size;          /* of an iteration, in instructions */
  uint32_t length;        /* iterations in a strip */
} StripLoop;

enum { STRIP_LOAD_BYTES = 16 };

/* For each block, the loop that it belongs to if that is one of these, or else NULL. */
const StripLoop **strip_loops_find(Arena *arena, const Program *program);

bool program_has_strips(Arena *arena, const Program *program);

#endif
