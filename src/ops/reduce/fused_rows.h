/* Reductions of rows that wait to run inside the kernel that uses them. */
#ifndef GPUFUNC_OPS_REDUCE_FUSED_ROWS_H
#define GPUFUNC_OPS_REDUCE_FUSED_ROWS_H

#include "ops/reduce/job.h"
#include "ops/reduce/print_fused_rows.h"

/* Whether the node's reduction could be a stage: it is of several rows, none too long. */
bool rows_suit(const Node *node);

/* These are columns of OP_REDUCE. The launch also completes the anchors other than the root. */
bool rows_absorb(const Node *node, const Node *anchor);
bool rows_can_join(const Fusion *fusion, const Node *anchor, const Access *access);
uint32_t rows_add_result_leaf(Fusion *fusion, const Node *anchor);
bool rows_launch(Fusion *fusion, bool is_write);

#endif
