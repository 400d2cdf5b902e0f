/* Finds loops to strip-mine. A loop in which all threads step through the same arrays together, as
 * in an all-pairs sum, is limited by its many narrow loads. So an unrolled copy with wide loads is
 * put before it. The copy runs strips of iterations for as long as a whole strip remains, and the
 * original loop runs the remainder. */
#ifndef GPUFUNC_CODEGEN_GPU_STRIP_H
#define GPUFUNC_CODEGEN_GPU_STRIP_H

#include "compiler/ir/program.h"

typedef struct {
  uint32_t header, latch;
  uint32_t exiting_block; /* the only block that leaves the loop, when its comparison is false */
  VEC(uint32_t) blocks;   /* in order */
  IrRefs loads;           /* the loads that advance by one element in each iteration */
  IrRefs setup;           /* computes the first iteration's load offsets and tested counter */
  uint32_t size;          /* of an iteration, in instructions */
  uint32_t length;        /* iterations in a strip */
} StripLoop;

enum { STRIP_LOAD_BYTES = 16 };

/* Returns, for each block, the strip-mined loop that contains it, or NULL. */
const StripLoop **strip_loops_find(Arena *arena, const Program *program);

bool program_has_strips(Arena *arena, const Program *program);

#endif
