/* The schedule that reduces each row, perhaps several times, and then uses the results along the
 * same row, which meanwhile stays in registers or in the cache. A row runs along the last axis.
 *
 * Each reduction is a stage. Its input is one of the kernel's results, and its value is one of the
 * kernel's leaves, which the stage fills in, and stores unless rows are many and short. Every stage
 * calls the whole element function, and the compiler removes what that stage does not use. */
#ifndef GPUFUNC_OPS_REDUCE_PRINT_FUSED_ROWS_H
#define GPUFUNC_OPS_REDUCE_PRINT_FUSED_ROWS_H

#include "ops/reduce/schedule.h"

enum { MAX_ROW_STAGES = 8, ROW_WARP = 32 };

/* A block has this many threads if no row needs more than a warp. A state has at most this many
 * 64-bit words. */
enum { SHARED_THREADS = 128, MAX_STATE_WORDS = 2 };

/* On the CPU, a stage keeps ROW_LANES accumulators, and adds at most ROW_CHAIN elements to each
 * before combining it into a total. */
enum { ROW_LANES = 32, ROW_CHAIN = 32 };

typedef struct {
  StateForm state;
  uint32_t leaf;
  uint32_t original : 15; /* the leaf of the first stage that has the same value */
  /* If not 0, the leaf in which the stage keeps its input for later steps. Leaf 0 is never one. */
  uint32_t kept : 16;
  uint32_t is_stored : 1;
} RowStage;

/* The walk's addresses are the leaves, and then the results that are stored. The stages' inputs are
 * the kernel's further results. */
typedef struct {
  const Walk *walk;
  RowStage stages[MAX_ROW_STAGES];
  uint32_t stage_count;
  uint32_t threads;        /* the upper bound on a block's threads */
  uint32_t vector, unroll; /* as in ReduceForm */
  uint32_t first_word;     /* of ROW_WORDS */
  /* If rows do not run along memory, adjacent threads have adjacent rows, and this many threads
   * share a row. Otherwise it is 0. */
  uint32_t lanes_across;
  uint32_t is_full;    /* a row fills the tiles of those threads */
  uint8_t rows;        /* for each thread */
  uint8_t is_staged;   /* a block's results are contiguous, and leave through shared memory */
  uint16_t persistent; /* if blocks share rows, the buffer of tagged words; otherwise 0 */
} RowsPlan;

/* LANES threads share a row: a power of two up to ROW_WARP, or else a whole block. A block has
 * SLOTS rows at a time. A long row is cut into PARTS, with a block for each. ALIGNED_STRIDES says
 * that the strides and the length keep all vectors whole and aligned. */
#define ROW_WORDS(X) \
  X(LINES) X(LENGTH) X(LANES) X(LANE_BITS) X(SLOTS) X(ALIGNED_STRIDES) X(PARTS) X(EPOCH)
#define ROW_WORD_ENUMERATOR(name) ROW_WORD_##name,
enum { ROW_WORDS(ROW_WORD_ENUMERATOR) ROW_WORD_COUNT };

SchedulePrinter print_rows;

#endif
