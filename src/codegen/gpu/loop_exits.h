/* Threads that leave a loop at different times wait for each other only where all its exits meet.
 * After `if hit then return shade(p) end` they meet too late, and the costly code runs once for
 * each iteration in which some thread left. So the exits of such a loop lead to one label, which
 * then sends each thread on its way. */
#ifndef GPUFUNC_CODEGEN_GPU_LOOP_EXITS_H
#define GPUFUNC_CODEGEN_GPU_LOOP_EXITS_H

#include "codegen/text.h"
#include "compiler/ir/ir.h"

typedef struct LoopExits LoopExits;

/* Declares what the others print. Gives NULL if no loop needs it; the others take that too. */
LoopExits *loop_exits_open(Text *out, const IrFunction *ir);

/* A statement that goes from one block to another, which has no parameters. */
const char *loop_exits_goto(Text *out, LoopExits *exits, uint32_t from, uint32_t to);

void loop_exits_close(Text *out, LoopExits *exits); /* after the last block */

#endif
