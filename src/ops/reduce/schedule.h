/* The schedules that combine elements: reductions and scans. Each is a file of device code in
 * device/, which is printed after the means to fetch and to combine elements.
 *
 * The axes of the space come in two groups, the kept and the reduced. A line is all the elements at
 * one position of the kept axes. The group that is last, or inner, is the one along which the
 * operands lie in memory. */
#ifndef GPUFUNC_OPS_REDUCE_SCHEDULE_H
#define GPUFUNC_OPS_REDUCE_SCHEDULE_H

#include "codegen/address.h"

/* A custom reduction combines with the step of its own node, whose first input is the element. */
typedef enum {
  REDUCE_SUM,
  REDUCE_SQUARES, /* the sum of the squared magnitudes */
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
  SCHEDULE_SCAN_LINES, /* from here on, threads work alone */
  SCHEDULE_SEQUENTIAL, /* these two are for custom reductions and scans alike */
  SCHEDULE_CHECKED_TREE,
} ReduceSchedule;

/* Where a custom reduction's init is combined with an element, as that is fetched. */
typedef enum { START_NOWHERE, START_IN_FIRST, START_IN_EACH } ReduceStart;

/* The words that the device code knows by these names. A schedule's follow a state's. */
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
  X(STACKED)         /* short rows that a loop takes as one */ \
  X(ALIGNED_STRIDES) /* whether the strides keep vectors aligned */ \
  X(PASS)            /* counts the launches */ \
  X(LEVELS)          /* of a scan's totals */ \
  X(EPOCH)           /* marks what this launch has posted */ \
  X(INIT)            /* see ReduceStart */

#define WORD_NAME(name) #name,
#define WORD_ENUMERATOR(name) WORD_##name,
enum { STATE_WORDS(WORD_ENUMERATOR) STATE_WORD_COUNT };
enum { SCHEDULE_WORDS(WORD_ENUMERATOR) SCHEDULE_WORD_COUNT };

/* What is accumulated, and how. Its bytes are a key. */
typedef struct {
  uint8_t kind;
  uint8_t value, total, result; /* the dtypes of an element, of what is accumulated, of the end */
  uint32_t first_word : 24;
  uint32_t sums : 8; /* above 1, each of those is a struct of so many floats, summed side by side */
} StateForm;

/* A scan's totals form a tree, with 2 to this power branches at each level. */
enum { SCAN_RADIX_BITS = 5 };

/* All that decides the code, beside the kernel and the walk. Its bytes are a key. */
typedef struct {
  StateForm state;
  uint8_t schedule;
  uint8_t outer_rank; /* the number of axes in the first group */
  uint8_t by_columns; /* the inner group is the kept one */
  uint8_t is_short;   /* a line takes each thread one vector at most */
  uint8_t is_scan;
  uint8_t start;    /* a ReduceStart */
  uint16_t threads; /* in a block */
  uint32_t vector;  /* the neighbours that are fetched together */
  /* A scan's epilogue is the steps that use its result. They read that as a leaf with no memory. */
  uint16_t has_epilogue, scanned_leaf;
  uint32_t own_step; /* the step of the reduction's own node */
  uint32_t unroll;   /* the vectors that are fetched before any is used */
} ReduceForm;

/* The kernel's results are the state's values, and then the epilogue's result or any that are kept:
 * stored for each element. Their addresses follow the leaves'. The walk's last address is the
 * result's. Its buffer is followed by one for the states of parts, and by one that lasts from
 * launch to launch. */
typedef struct {
  ReduceForm form;
  const Walk *walk;
} ReducePlan;

static inline uint32_t reduce_side_count(const ReduceForm *form, const Kernel *kernel) {
  return kernel->results.count - form->state.sums - form->has_epilogue;
}

/* Whether the order of a line's elements can be told from the result, rounding aside. */
static inline bool reduce_depends_on_order(ReduceKind kind) {
  return kind >= REDUCE_ARGMIN;
}

#endif
