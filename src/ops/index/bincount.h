/* The programs that count elements into bins, and the calls that apply them. */
#ifndef GPUFUNC_OPS_INDEX_BINCOUNT_H
#define GPUFUNC_OPS_INDEX_BINCOUNT_H

#include "ops/index/gather.h"

/* Counting goes into several copies of a table, which are then summed. Each has a last column that
 * counts what fits no bin. `weights` may be NULL. */
typedef struct {
  const Array *bins, *weights; /* 1-d */
  int64_t bin_count;
} Bincount;

DType bincount_dtype(const Bincount *counting);
Shape bincount_shape(const Bincount *counting);
bool gather_bincount(Gather *gather, const Bincount *counting, Array *table, Error *error);

#endif
