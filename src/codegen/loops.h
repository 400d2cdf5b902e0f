/* Finds the loops of an optimised program, and how they nest. */
#ifndef GPUFUNC_CODEGEN_LOOPS_H
#define GPUFUNC_CODEGEN_LOOPS_H

#include "compiler/ir/ir.h"

typedef struct Loop Loop;
struct Loop {
  Loop *outer;
  uint32_t header; /* its first block */
};

typedef struct {
  Loop **innermost;  /* by block; NULL outside all loops */
  VEC(Loop *) all;   /* an inner loop comes before those that enclose it */
  bool is_reducible; /* if false, some loop has a second entry, and may lack some of its blocks */
} Loops;

Loops loops_find(Arena *arena, const IrFunction *ir);

static inline bool loop_contains(const Loops *loops, const Loop *loop, uint32_t block) {
  const Loop *enclosing = loops->innermost[block];
  while (enclosing && enclosing != loop) enclosing = enclosing->outer;
  return enclosing != NULL;
}

#endif
