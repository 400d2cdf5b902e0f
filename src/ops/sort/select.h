/* Finds the elements at a few ranks of each row's ascending sort, without moving any. */
#ifndef GPUFUNC_OPS_SORT_SELECT_H
#define GPUFUNC_OPS_SORT_SELECT_H

#include "ops/whole.h"

/* `ranks` is an i64 matrix of up to 3 columns, with a row for each of the matrix's. They count from
 * 0. The result has its shape. A zero comes out as +0. */
bool array_select_ranks(Array *blank, const Array *matrix, const Array *ranks, Error *error);

bool select_evaluate(Node *node, Error *error);

#endif
