/* Reductions and scans of elements that the IR's interpreter computes. Their bits are those of the compiled kernel,
 * unless the device has no compiler. */
#ifndef GPUFUNC_OPS_REDUCE_INTERPRETED_H
#define GPUFUNC_OPS_REDUCE_INTERPRETED_H

#include "ops/reduce/job.h"
#include "runtime/interpreter/interpret.h"

/* Takes a job that has been planned. On the CPU it may finish the job. On a GPU it may instead compute the elements,
 * and leave to the caller a fusion that only reads them, whose kernel any function can use. */
Interpreted reduce_job_interpret(Fusion *fusion, ReduceJob *job);

#endif
