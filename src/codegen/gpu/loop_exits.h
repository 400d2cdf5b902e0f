/* Makes a warp reconverge after a loop. Threads that leave a loop at different times reconverge
 * only where all its exits meet. With `if hit then return shade(p) end` that is after `shade`,
 * which then runs once for each iteration in which some thread left. So all the exits of such a
 * loop are routed through one label, which then dispatches each thread to its real target. */
#ifndef GPUFUNC_CODEGEN_GPU_LOOP_EXITS_H
#define GPUFUNC_CODEGEN_GPU_LOOP_EXITS_H

#include "codegen/text.h"
#include "compiler/ir/ir.h"

typedef struct LoopExits LoopExits;

/* Chooses the loops, and declares the variable that holds a thread's target. Returns NULL if no
 * loop needs this; the functions below accept NULL. */
LoopExits *loop_exits_open(Text *out, const IrFunction *ir);

/* Returns a statement that jumps from block `from` to block `to`. It assigns no block
 * parameters. */
const char *loop_exits_goto(Text *out, LoopExits *exits, uint32_t from, uint32_t to);

void loop_exits_close(Text *out, LoopExits *exits); /* prints the labels, after the last block */

#endif
