/* What the planning of reductions and of scans has in common. */
#ifndef GPUFUNC_OPS_REDUCE_JOB_H
#define GPUFUNC_OPS_REDUCE_JOB_H

#include "ops/reduce/reduction.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/sizing.h"

typedef struct ReduceJob ReduceJob;
struct ReduceJob {
  const Reduction *reduction;
  bool is_scan;
  /* Finishes the form, the words and the dispatch, for a space that is arranged in two groups. */
  void (*plan)(Fusion *fusion, ReduceJob *job);
  Buffer *result;
  uint32_t further_sums, kept_count; /* see call_sum */
  Array *const *kept;
  ReduceForm form;
  int64_t words[SCHEDULE_WORD_COUNT]; /* LINES and LENGTH are known before planning */
  Dispatch dispatch;
  int64_t partial_count; /* of states */
  Buffer *partials;
  DeviceMemory *lasting;
};

/* The node whose step gives the elements. The caller gets its one reference. */
Node *reduce_root_new(const Array *array, const Reduction *reduction, const Call *combiner,
                      Error *error);

/* Runs the job over the root, into job->result. */
bool reduce_job_run(ReduceJob *job, Node *root, Error *error);

/* The same into a new array of this shape. It takes the reference to the root. */
bool reduce_job_run_new(ReduceJob *job, Node *root, Array *blank, const Shape *shape, Error *error);

/* The plan of a custom reduction or scan whose order is not ORDER_TREE. */
void reduce_job_plan_left_fold(Fusion *fusion, ReduceJob *job);

/* Computes a node that has a reduction. */
bool reduce_evaluate(Node *node, Error *error);

StateForm reduce_state_form(const Reduction *reduction);

/* Adds the state's words, notes where they are, and adds the form to the key. */
void reduce_add_state(Fusion *fusion, const Reduction *reduction, StateForm *form);

/* Whether, in the first `count` places, vectors along the last axis are aligned if the first is. */
bool reduce_job_strides_are_even(const Fusion *fusion, uint32_t count, uint32_t vector);

/* Chooses the threads, the vector and the unrolling for blocks. A thread holds at most about
 * `tile_bytes` of its leaves, or of its states. */
void reduce_job_choose_tile(const Fusion *fusion, ReduceJob *job, uint32_t tile_bytes);

/* Whether every place but the result's is one run in memory, or one element. */
bool reduce_job_is_flat(const Fusion *fusion);

/* Of one element, in additions. */
int64_t reduce_job_cost(const Fusion *fusion);

/* Without blocks: the least number of items, each of so many elements, to hand to a thread. */
uint32_t reduce_job_grain(const Fusion *fusion, int64_t elements);

#endif
