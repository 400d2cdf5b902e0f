/* The schedules of reductions and scans. Each is written as device code in device/, which print.c
 * precedes with functions that fetch and combine elements.
 *
 * The axes of the index space form two groups, the kept and the reduced. A line is all the elements
 * at one position of the kept axes, and a long line is split into parts. The last group, the inner
 * one, is that along which the operands are contiguous. A state is an accumulator. */
#ifndef GPUFUNC_OPS_REDUCE_SCHEDULE_H
#define GPUFUNC_OPS_REDUCE_SCHEDULE_H

#include "codegen/address.h"

/* A custom reduction's combiner is the step of its own node, whose first input is the element. */
typedef enum {
  REDUCE_SUM,
  REDUCE_SQUARES, /* the sum of the squared magnitudes */
  REDUCE_MOMENTS, /* the same, of the deviations from the mean, in one pass; only for GPUs */
  REDUCE_PRODUCT,
  REDUCE_MIN,
  REDUCE_MAX,
  REDUCE_ARGMIN,
  REDUCE_ARGMAX,
  REDUCE_CUSTOM,
} ReduceKind;

typedef enum {
  SCHEDULE_REDUCE_BLOCKS,
  SCHEDULE_REDUCE_LOOPS,
  SCHEDULE_SCAN_TILES,
  SCHEDULE_SCAN_ROWS,
  SCHEDULE_SCAN_LINES, /* from here on, threads do not cooperate */
  SCHEDULE_SEQUENTIAL, /* these two serve both custom reductions and custom scans */
  SCHEDULE_CHECKED_TREE,
} ReduceSchedule;

/* Which elements a custom reduction's init is combined with, as they are fetched. */
typedef enum { START_NOWHERE, START_IN_FIRST, START_IN_EACH } ReduceStart;

/* The words that the device code uses under these names. SCHEDULE_WORDS follow STATE_WORDS. */
#define STATE_WORDS(X) \
  X(IDENTITY) \
  X(IDENTITY_IMAG) \
  X(DIVISOR) /* of a sum, if ENDING is above 0 */ \
  X(ENDING)  /* 2 takes the quotient's square root */

#define SCHEDULE_WORDS(X) \
  X(LINES)  /* how many */ \
  X(LENGTH) /* of a line */ \
  X(PARTS)  /* that a line is cut into */ \
  X(PART_LENGTH) \
  X(GROUPS)          /* of lines that are worked on together */ \
  X(LANE_BITS)       /* the logarithm of the number of threads that share a part */ \
  X(COLUMN_BITS)     /* and of those that lie side by side, before the next lane */ \
  X(PER_CHUNK)       /* 2^64 over the number of such groups in a row, rounded up */ \
  X(STACKED)         /* short rows that a loop, or a warp, takes as one */ \
  X(ALIGNED_STRIDES) /* whether the strides keep vectors aligned */ \
  X(PASS)            /* counts the launches */ \
  X(LEVELS)          /* of a scan's totals */ \
  X(EPOCH)           /* marks what this launch has posted */ \
  X(INIT)            /* see ReduceStart */

#define WORD_NAME(name) #name,
#define WORD_ENUMERATOR(name) WORD_##name,
enum { STATE_WORDS(WORD_ENUMERATOR) STATE_WORD_COUNT };
enum { SCHEDULE_WORDS(WORD_ENUMERATOR) SCHEDULE_WORD_COUNT };

/* Describes the accumulator. Its bytes are part of the kernel's key. */
typedef struct {
  uint8_t kind;
  uint8_t value, total, result; /* the dtypes of an element, the accumulator and the result */
  uint32_t first_word : 24;
  uint32_t sums : 8; /* if above 1, each is a struct of this many floats, summed separately */
} StateForm;

enum { INTERLEAVED_GAP = 32 };

/* The most accumulators that a CPU keeps for a row. */
enum { LOOP_LANES = 64 };

/* The totals of a scan's parts form a tree, whose radix is 2 to this power. */
enum { SCAN_RADIX_BITS = 5 };

/* Everything that decides the code, apart from the kernel and the walk. Its bytes are part of the
 * key. */
typedef struct {
  StateForm state;
  uint8_t schedule;
  uint8_t outer_rank; /* the number of axes in the first group */
  uint8_t by_columns; /* the inner group is the kept one */
  uint8_t is_short;   /* a line is at most one vector for each thread */
  uint8_t is_scan;
  uint8_t start;    /* a ReduceStart */
  uint16_t threads; /* in a block */
  uint16_t vector;  /* the number of elements that are fetched together */
  /* Those are columns that lie INTERLEAVED_GAP apart, and not side by side. */
  uint16_t is_interleaved;
  /* A scan's epilogue is the steps that use its result. They read it as `scanned_leaf`, which has
   * no memory. */
  uint16_t has_epilogue, scanned_leaf;
  uint32_t own_step; /* the step of the reduction's own node */
  uint32_t unroll;   /* the number of vectors that are fetched before any is used */
} ReduceForm;

/* The kernel's results are the values to accumulate, followed by the epilogue's result or by the
 * side outputs. Those are stored for each element, and their addresses follow the leaves'. The
 * walk's last address is that of the reduction's result. The two buffers after the result's are
 * PARTIALS, for the states of parts, and PERSISTENT. */
typedef struct {
  ReduceForm form;
  const Walk *walk;
} ReducePlan;

static inline uint32_t reduce_side_count(const ReduceForm *form, const Kernel *kernel) {
  return kernel->results.count - form->state.sums - form->has_epilogue;
}

/* Whether the result depends on the order of a line's elements, apart from rounding. */
static inline bool reduce_depends_on_order(ReduceKind kind) {
  return kind >= REDUCE_ARGMIN;
}

#endif
