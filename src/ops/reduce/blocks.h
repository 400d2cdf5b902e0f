/* The plan for device/reduce_blocks.inc. */
#ifndef GPUFUNC_OPS_REDUCE_BLOCKS_H
#define GPUFUNC_OPS_REDUCE_BLOCKS_H

#include "ops/reduce/job.h"

void reduce_plan_blocks(const Fusion *fusion, ReduceJob *job);

#endif
