/* The last part of every schedule: turns a finished fusion into a running kernel, or its source. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_LAUNCH_H
#define GPUFUNC_RUNTIME_LAUNCH_LAUNCH_H

#include "runtime/launch/fusion.h"

enum { MAX_LATER_PASSES = 12 };

typedef struct {
  const char *name;       /* of the schedule, for gpu.stats */
  SchedulePrinter *print; /* called only if the kernel is not cached */
  const void *plan;
  uint64_t grid[3];
  uint32_t block[3];
  bool is_write; /* its failure is a write error; see outcome.h */
  /* The kernel is launched again for each of these up to the first 0, with that value as grid[0],
   * and with the number of the pass in the word `pass_word`. */
  uint64_t later_grids[MAX_LATER_PASSES];
  uint32_t pass_word;
} Dispatch;

/* Launches the kernel, and sets fusion->outcome for the results to take. Returns false, and
 * launches nothing, if an input is known to have failed, or if only the source is wanted. */
bool fusion_launch(Fusion *fusion, const Dispatch *dispatch);

/* These are for work that is not the fusion's kernel, such as a library's. The first sets
 * fusion->outcome, and returns false if an input is known to have failed. The second notes that the
 * steps have been computed once more. */
bool fusion_start_outcome(Fusion *fusion, bool is_write);
void fusion_count_uses(const Fusion *fusion);

/* The arguments of the first pass. They point into the fusion. */
Launch fusion_arguments(const Fusion *fusion, const Dispatch *dispatch);

/* Tells a profile about the kernel that is about to run. fusion_launch calls this. */
void fusion_label(const Fusion *fusion);

KernelSource kernel_source_of(const char *text);

#endif
