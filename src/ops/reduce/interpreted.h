/* Reductions and scans of elements that the IR's interpreter computes. Their bits are those of the
 * compiled kernel, unless the device has no compiler. */
#ifndef GPUFUNC_OPS_REDUCE_INTERPRETED_H
#define GPUFUNC_OPS_REDUCE_INTERPRETED_H

#include "ops/reduce/job.h"

/* Plans a job, interprets or launches it, and returns what fusion_launch does. */
bool reduce_job_run(Fusion *fusion, ReduceJob *job);

#endif
