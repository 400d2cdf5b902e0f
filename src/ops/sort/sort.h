/* A stable sort of each row of a matrix. */
#ifndef GPUFUNC_OPS_SORT_SORT_H
#define GPUFUNC_OPS_SORT_SORT_H

#include "ops/whole.h"

typedef struct {
  bool descends, wants_values, wants_places;
  int key_bytes; /* if not 0, the elements are integers that differ only in this many low bytes */
} SortRequest;

/* Fills in a blank array with the sorted values, if they are wanted, and the next with their i64
 * places in the row, from 1. */
bool array_sort(Array *const *blanks, const Array *matrix, SortRequest request, Error *error);

bool sort_evaluate(Node *node, Error *error);

#endif
