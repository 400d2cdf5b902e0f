/* Plans the fused rows schedule, in which reductions of rows run inside the kernel that uses their
 * results. See print_fused_rows.h. */
#ifndef GPUFUNC_OPS_REDUCE_FUSED_ROWS_H
#define GPUFUNC_OPS_REDUCE_FUSED_ROWS_H

#include "ops/reduce/job.h"
#include "ops/reduce/print_fused_rows.h"

/* Whether the node's reduction could be fused: it reduces several rows, which are not too long. */
bool rows_suit(const Node *node);
bool rows_suit_array(const Array *array, unsigned axes);

/* These are members of OP_REDUCE's ArrayOp. rows_launch also completes every anchor but the
 * root. */
bool rows_absorb(const Node *node, const Node *anchor);
bool rows_can_join(const Fusion *fusion, const Node *anchor, const Access *access);
uint32_t rows_add_result_leaf(Fusion *fusion, const Node *anchor);
bool rows_launch(Fusion *fusion, bool is_write);

#endif
