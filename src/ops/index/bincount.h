/* Counts the elements that fall in each bin, or sums their weights. */
#ifndef GPUFUNC_OPS_INDEX_BINCOUNT_H
#define GPUFUNC_OPS_INDEX_BINCOUNT_H

#include "array/array.h"

typedef struct {
  const Array *bins, *weights; /* both 1-d; `weights` may be NULL */
  int64_t bin_count;
} Bincount;

/* Fills in a blank array, and sets `all_fit` to whether every bin was in 1..bin_count.
 * If that is NULL, it does not wait for the result. */
bool array_bincount(Array *blank, const Bincount *counting, bool *all_fit, Error *error);

#endif
