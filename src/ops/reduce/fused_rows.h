/* Reductions of rows that wait to run inside the kernel that uses them. */
#ifndef GPUFUNC_OPS_REDUCE_FUSED_ROWS_H
#define GPUFUNC_OPS_REDUCE_FUSED_ROWS_H

#include "ops/reduce/print_fused_rows.h"
#include "runtime/launch/launch.h"

/* Whether a reduction of the node could be a stage: it is of several rows, none too long. */
bool rows_suit(const Node *node, const Reduction *reduction);

/* Launches a fusion that has reductions, and whose results and their places are chosen, and
 * completes the deferred reductions. Where they cannot run together, it sets fusion->blocker
 * instead. Gives what fusion_launch does. */
bool rows_launch(Fusion *fusion, bool is_write);

/* The same for the source, from malloc. */
char *rows_source(Fusion *fusion);

#endif
