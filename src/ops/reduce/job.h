/* The planning that reductions and scans share. schedule.h defines the terms. */
#ifndef GPUFUNC_OPS_REDUCE_JOB_H
#define GPUFUNC_OPS_REDUCE_JOB_H

#include "ops/map/operators.h"
#include "ops/ops.h"
#include "ops/reduce/print.h"
#include "ops/reduce/reduction.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/sizing.h"

typedef struct ReduceJob ReduceJob;
struct ReduceJob {
  const Reduction *reduction;
  bool is_scan;
  /* Completes `form`, `words` and `dispatch`, once the axes have been arranged in their two
   * groups. */
  void (*plan)(Fusion *fusion, ReduceJob *job);
  uint32_t side_count; /* the number of side outputs; see call_sum */
  /* The plan depends only on the steps and leaves that compute the elements, so that fusing an
   * epilogue does not change the order of the additions. */
  int64_t cost;             /* of one element, in additions */
  uint64_t epilogue_leaves; /* a bit for each leaf that only the epilogue reads */
  uint32_t widest;          /* the size of the largest of the others, once a tile is chosen */
  ReduceForm form;
  int64_t words[SCHEDULE_WORD_COUNT]; /* LINES and LENGTH are known before planning */
  Dispatch dispatch;
  int64_t partial_count; /* the number of partial states that need scratch memory */
  /* The workspace's counters or tagged words, or a checked tree's mismatch flag. */
  DeviceMemory *persistent;
};

/* Prepares operands->call, whose program is a cast of the elements, or a custom reduction's
 * combiner. */
bool reduce_call(OperatorCall *operands, OpName op, const Array *array, const Reduction *reduction,
                 const Call *combiner, Error *error);

/* Unless the job has an epilogue, this also adds the root's outputs as the kernel's results. */
void reduce_job_plan(Fusion *fusion, ReduceJob *job);

/* Launches the kernel of a job that has been planned, and returns what fusion_launch does. */
bool reduce_job_launch(Fusion *fusion, ReduceJob *job);

/* The row-major access of an array that lacks the reduced axes. */
Access reduce_access_of_lines(const Shape *space, unsigned reduced);

StateForm reduce_state_form(const Reduction *reduction);

/* Adds the STATE_WORDS, and records their position in `form`. */
void reduce_add_state(Fusion *fusion, const Reduction *reduction, StateForm *form);

/* Whether, in each of the first `count` places, the strides keep every vector along the last axis
 * aligned if the first is. */
bool reduce_job_strides_are_aligned(const Fusion *fusion, uint32_t count, uint32_t vector);

/* Chooses the threads, the vector width and the unrolling for a GPU. A thread holds at most about
 * `tile_bytes` of leaves, or of states. A vector is not widened once it has `most_vector` elements.
 */
void reduce_job_choose_tile(const Fusion *fusion, ReduceJob *job, uint32_t tile_bytes,
                            int64_t most_vector);

/* Whether every place but the result's is contiguous, or is a single element. */
bool reduce_job_is_flat(const Fusion *fusion);

/* The cost of one element that has these steps and this many leaves. */
int64_t reduce_cost(ProgramFacts facts, uint32_t leaves);

/* The least number of work items of this cost that is worth giving to a CPU thread. */
uint32_t reduce_grain(int64_t cost);

#endif
