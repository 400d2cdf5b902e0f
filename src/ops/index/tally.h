/* Counts bins in a GPU's shared memory, which is far faster than counting in its main memory. */
#ifndef GPUFUNC_OPS_INDEX_TALLY_H
#define GPUFUNC_OPS_INDEX_TALLY_H

#include "ops/whole.h"

bool tally_suits(const Array *bins, int64_t bin_count);

/* Fills in a blank array with the i64 count of each bin, and then that of the bins out of range. */
bool array_tally(Array *blank, const Array *bins, int64_t bin_count, Error *error);

bool tally_evaluate(Node *node, Error *error);

#endif
