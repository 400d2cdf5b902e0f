/* Reverse mode, for any control flow.
 *
 * The primal code stays in place, and the reverse code follows it. That visits the traces that ran
 * in the opposite order, and keeps adjoints in variables between them. A trace in a loop saves what
 * it starts from on a tape, and its reverse computes the rest again.
 *
 * A step is the code from one visit of a loop header to the next. The tape has a frame for each of
 * the latest steps only. When the reverse code needs an earlier one, replay.c runs the steps
 * again. */
#ifndef GPUFUNC_COMPILER_GRADIENT_REVERSE_H
#define GPUFUNC_COMPILER_GRADIENT_REVERSE_H

#include "compiler/gradient/modes.h"
#include "compiler/passes/passes.h"

/* How the adjoint of `to` reaches `from`. */
typedef struct {
  enum {
    LINK_FACTOR, /* multiplied by `by` */
    LINK_CHOICE, /* only where `by` holds */
    LINK_LOAD,   /* `to` is a load, at the index `by` */
    LINK_STORE,  /* `to` stores `from`, at the index `by` */
  } kind;
  IrRef to, from, by;
} Link;

/* A trace is a sequence of blocks that only checks separate. */
typedef struct {
  Blocks blocks;
  IrRefs code;
  VEC(Link) links;
  Numbers cuts; /* the first link of each segment */
  IrRef source; /* if it starts at a join, a parameter with the number of the trace before */
  bool is_cyclic, is_header;
  uint32_t reverse; /* the block where its reverse starts */
} Trace;

typedef struct {
  const Primal *primal;
  IrFunction *ir;
  VEC(Trace) traces;
  /* 1 plus the trace of each block and value. It is 0 for a block that can only fail, and for a
   * value that is available everywhere. */
  uint32_t *block_traces, *value_traces;
  uint8_t *value_segments;             /* within its trace */
  uint32_t *value_blocks, value_count; /* the primal values, and their partial derivatives */
  bool has_loops;
  /* These are variables: how many steps have started, and the current step's frame. */
  uint32_t steps, frame;
  Numbers tape; /* its locals, each with an entry for each frame */
} Traces;

/* ---- traces.c ---- */

/* Finds the traces, and emits their partial derivatives. */
Traces traces_find(const Primal *primal, const Activity *activity, const Derivatives *wanted);

static inline Trace *trace_of_block(const Traces *t, uint32_t block) {
  return t->block_traces[block] ? &t->traces.items[t->block_traces[block] - 1] : NULL;
}

static inline Trace *trace_of_value(const Traces *t, IrRef ref) {
  IrRef index = ref - t->primal->region.first_value;
  return index < t->value_count && t->value_traces[index]
             ? &t->traces.items[t->value_traces[index] - 1]
             : NULL;
}

static inline uint32_t trace_end(const Trace *trace) {
  return trace->blocks.items[trace->blocks.count - 1];
}

/* ---- segments.c ---- */

enum { ANY_SEGMENT = UINT8_MAX };

static inline bool value_floats(const Traces *t, IrRef ref) {
  return t->value_segments[ref - t->primal->region.first_value] == ANY_SEGMENT;
}

void trace_cut(const Traces *t, Trace *trace, uint32_t *uses); /* `uses` has a 0 for each value */

/* ---- replay.c ---- */

/* Gives the tape its length, and makes each header count a step. Then emits code that fills the
 * frame of the step before `position`, if that has been overwritten, and selects it. The code at
 * the end of block `setup` runs once, between the primal code and the reverse. */
void replay_emit(Traces *t, uint32_t setup, uint32_t position);

#endif
