/* Finds the first few elements of each row's sort, in one pass over the matrix. */
#ifndef GPUFUNC_OPS_SORT_TOP_H
#define GPUFUNC_OPS_SORT_TOP_H

#include "ops/whole.h"

enum { MAX_TOP_COUNT = 32 };

/* Fills in two blank arrays, with the values and with their i64 places in the row, from 1. */
bool array_top(Array *const *blanks, const Array *matrix, int count, bool descends, Error *error);

bool top_evaluate(Node *node, Error *error);

#endif
