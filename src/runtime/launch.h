/* The last part of every schedule: from a finished fusion to a running kernel, or to its source. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_H
#define GPUFUNC_RUNTIME_LAUNCH_H

#include "runtime/fusion.h"

typedef struct {
  SchedulePrinter *print; /* called only if the kernel is not cached */
  const void *plan;
  uint64_t grid[3];
  uint32_t block[3];
  bool is_write; /* see OutcomeSources */
} Dispatch;

/* Sets fusion->outcome, for the results to carry. Returns false, and launches nothing, if an input
 * is known to have failed. */
bool fusion_launch(Fusion *fusion, const Dispatch *dispatch);

/* The source that the launch would load, from malloc. */
char *fusion_source(Fusion *fusion, const Dispatch *dispatch);

KernelSource kernel_source_of(const char *text);

#endif
