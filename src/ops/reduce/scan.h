/* Scans of arrays. A deferred operand is fused into the scan's kernel, and so is elementwise work
 * on its result, the epilogue. */
#ifndef GPUFUNC_OPS_REDUCE_SCAN_H
#define GPUFUNC_OPS_REDUCE_SCAN_H

#include "ops/reduce/job.h"

/* Fills in a blank array, as array_reduce does. The result has the array's shape. */
bool array_scan(Array *blank, const Array *array, const Reduction *reduction, const Call *combiner,
                Error *error);

/* Plans a custom reduction or scan whose order is not ORDER_TREE. */
void plan_left_fold(Fusion *fusion, ReduceJob *job);

/* Whether the lines are so few and so long that one thread for each would leave the device idle. */
bool reduce_gains_from_checked_tree(const Array *array, unsigned axes);

bool scan_evaluate(Node *node, Error *error);
uint32_t scan_add_result_leaf(Fusion *fusion, const Node *scan);
bool scan_launch_fused(Fusion *fusion, bool is_write);

#endif
