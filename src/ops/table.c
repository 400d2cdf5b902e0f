/* The one table of array operations. runtime/array_op.h says what each column means. */
#include "ops/ops.h"

#include "ops/external/factor.h"
#include "ops/external/fourier.h"
#include "ops/external/raw.h"
#include "ops/index/compact.h"
#include "ops/index/tally.h"
#include "ops/map/map.h"
#include "ops/reduce/deferred.h"
#include "ops/reduce/fused_rows.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/scan.h"
#include "ops/sort/select.h"
#include "ops/sort/sort.h"
#include "ops/sort/top.h"
#include "ops/stencil/stencil.h"

_Static_assert((int)OP_COUNT <= (int)MAX_ARRAY_OPS, "a context has memory for each operation");

static bool any_anchor(const Node *node, const Node *anchor) {
  (void)node, (void)anchor;
  return true;
}

const ArrayOp array_ops[OP_COUNT] = {
    [OP_MAP] = {"map", .derivative = "step", .is_elementwise = true, .evaluate = map_evaluate,
                .absorbs = any_anchor},
    [OP_TAKE] = {"take", .derivative = "step", .is_elementwise = true, .evaluate = map_evaluate,
                 .absorbs = any_anchor},
    [OP_WRITE] = {"write", .derivative = "step", .is_elementwise = true, .evaluate = map_store,
                  .absorbs = any_anchor},
    [OP_REDUCE] = {"reduce", .derivative = "x:sum", .evaluate = reduce_evaluate,
                   .result_type = reduce_result_type, .absorbs = rows_absorb,
                   .can_join = rows_can_join, .add_result_leaf = rows_add_result_leaf,
                   .launch_fused = rows_launch, .release = deferred_reduction_release},
    [OP_SCAN] = {"scan", .derivative = "x:cumsum", .evaluate = scan_evaluate,
                 .result_type = reduce_result_type, .can_join = fusion_reads_in_place,
                 .add_result_leaf = scan_add_result_leaf, .launch_fused = scan_launch_fused},
    [OP_STENCIL] = {"stencil", .derivative = "step", .evaluate = map_evaluate,
                    .can_join = fusion_reads_in_place, .launch_fused = stencil_launch},
    [OP_PRODUCT] = {"product", .derivative = "x:matmul", .evaluate = reduce_evaluate,
                    .result_type = reduce_result_type},
    [OP_SORT] = {"sort", .derivative = "primitive.sort", .evaluate = sort_evaluate,
                 .result_type = whole_result_type},
    [OP_TOP] = {"top", .derivative = "primitive.top", .evaluate = top_evaluate,
                .result_type = whole_result_type},
    [OP_SELECT] = {"select", .derivative = "primitive.select", .evaluate = select_evaluate,
                   .result_type = whole_result_type},
    [OP_TALLY] = {"tally", .lacks_derivative = "its results are counts", .evaluate = tally_evaluate,
                  .result_type = whole_result_type},
    [OP_COMPACT] = {"compact", .lacks_derivative = "a gradient picks by `take` instead",
                    .evaluate = compact_evaluate, .result_type = whole_result_type},
    [OP_FACTOR] = {"factor", .derivative = "linalg.solve", .evaluate = factor_evaluate,
                   .result_type = whole_result_type},
    [OP_FOURIER] = {"fourier", .derivative = "primitive.fourier", .evaluate = fourier_evaluate,
                    .result_type = whole_result_type},
    [OP_RAW] = {"raw", .lacks_derivative = "a raw CUDA kernel is not translated",
                .evaluate = raw_evaluate},
};
