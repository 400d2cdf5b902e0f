/* The loops of a finished program, and how they nest. */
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
  VEC(Loop *) all;   /* inner ones first */
  bool is_reducible; /* if not, some loop has a second way in, and may lack some of its blocks */
} Loops;

Loops loops_find(Arena *arena, const IrFunction *ir);

static inline bool loop_contains(const Loops *loops, const Loop *loop, uint32_t block) {
  const Loop *enclosing = loops->innermost[block];
  while (enclosing && enclosing != loop) enclosing = enclosing->outer;
  return enclosing != NULL;
}

#endif
