/* Shares fused rows out among a GPU's threads. */
#ifndef GPUFUNC_OPS_REDUCE_ROWS_TILES_H
#define GPUFUNC_OPS_REDUCE_ROWS_TILES_H

#include "ops/reduce/job.h"
#include "ops/reduce/print_fused_rows.h"

/* The longest rows that can be fused, if they run along memory and if they do not. */
int64_t longest_row(const Device *device, const Target *target);
enum { LONGEST_ACROSS = 512 };

/* These complete the plan, its words and the dispatch, for those two kinds of rows. They return
 * false if the rows do not fit. */
bool rows_plan_along(Fusion *fusion, RowsPlan *plan, int64_t *words, Dispatch *dispatch);
bool rows_plan_across(const Fusion *fusion, RowsPlan *plan, int64_t *words, Dispatch *dispatch);

#endif
