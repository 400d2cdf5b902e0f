/* The schedule that reduces each row, perhaps several times, and goes on to use the results along
 * the same row, which stays in registers or in the cache meanwhile. A row is the last axis.
 *
 * Each reduction is a stage. To the kernel, its input is a result and its value is a leaf, which
 * the stage fills in and stores. Every stage calls the whole element function; the compiler drops
 * what the stage does not use. */
#ifndef GPUFUNC_OPS_REDUCE_PRINT_FUSED_ROWS_H
#define GPUFUNC_OPS_REDUCE_PRINT_FUSED_ROWS_H

#include "ops/reduce/schedule.h"

enum { MAX_ROW_STAGES = 8, ROW_WARP = 32 };

/* Without blocks, a stage keeps ROW_LANES states, and adds to each in chains of ROW_CHAIN. */
enum { ROW_LANES = 32, ROW_CHAIN = 32 };

typedef struct {
  StateForm state;
  uint32_t leaf;
  uint32_t original; /* the leaf of the first stage that has the same value */
} RowStage;

/* The walk's addresses are the leaves, and then the results that are stored. The stages' inputs are
 * the kernel's further results. */
typedef struct {
  const Walk *walk;
  RowStage stages[MAX_ROW_STAGES];
  uint32_t stage_count;
  uint32_t threads;        /* the most in a block */
  uint32_t vector, unroll; /* as in ReduceForm */
  uint64_t first_word;     /* of ROW_WORDS */
} RowsPlan;

/* LANES threads share a row: a power of two up to ROW_WARP, or else a whole block of teams. A block
 * has SLOTS rows. EVEN says that the strides and the length keep vectors whole and aligned. */
#define ROW_WORDS(X) X(LINES) X(LENGTH) X(LANES) X(LANE_BITS) X(SLOTS) X(ALIGNED_STRIDES)
#define ROW_WORD_ENUMERATOR(name) ROW_WORD_##name,
enum { ROW_WORDS(ROW_WORD_ENUMERATOR) ROW_WORD_COUNT };

SchedulePrinter print_rows;

#endif
