/* What the planning of reductions and of scans has in common. */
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
  /* Finishes the form, the words and the dispatch, for a space that is arranged in two groups. */
  void (*plan)(Fusion *fusion, ReduceJob *job);
  uint32_t side_count; /* see call_sum */
  /* The plan heeds only what the elements are computed from, so that an epilogue does not change
   * the order of the additions. */
  int64_t cost;             /* of one element, in additions */
  uint64_t epilogue_leaves; /* a bit for each leaf that only the epilogue reads */
  ReduceForm form;
  int64_t words[SCHEDULE_WORD_COUNT]; /* LINES and LENGTH are known before planning */
  Dispatch dispatch;
  int64_t partial_count; /* of states */
  DeviceMemory *persistent;
};

/* The call whose program gives the elements: a cast, or a custom reduction's combiner. `operands`
 * holds what the call points to. */
bool reduce_call(OperatorCall *operands, OpName op, const Array *array, const Reduction *reduction,
                 const Call *combiner, Error *error);

/* Plans and launches the job, and returns what fusion_launch does. Unless the job has an epilogue,
 * this chooses the kernel's results, which are the root's. */
bool reduce_job_launch(Fusion *fusion, ReduceJob *job);

/* The row-major access of an array that lacks the reduced axes. */
Access reduce_access_of_lines(const Shape *space, unsigned reduced);

StateForm reduce_state_form(const Reduction *reduction);

/* Adds the state's words, and notes in the form where they are. */
void reduce_add_state(Fusion *fusion, const Reduction *reduction, StateForm *form);

/* Whether, in the first `count` places, vectors along the last axis are aligned if the first is. */
bool reduce_job_strides_are_aligned(const Fusion *fusion, uint32_t count, uint32_t vector);

/* Chooses the threads, the vector and the unrolling for blocks. A thread holds at most about
 * `tile_bytes` of its leaves, or of its states. */
void reduce_job_choose_tile(const Fusion *fusion, ReduceJob *job, uint32_t tile_bytes);

/* Whether every place but the result's is one run in memory, or one element. */
bool reduce_job_is_flat(const Fusion *fusion);

/* Of one element of these steps and leaves, in additions. */
int64_t reduce_cost(ProgramFacts facts, uint32_t leaves);

/* Without blocks: the least number of items, each of this cost, to hand to a thread. */
uint32_t reduce_grain(int64_t cost);

#endif
