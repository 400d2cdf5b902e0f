/* Whether a launch failed is known only once it has run. Its outcome stands for the answer: buffers
 * carry it, and pass it on to whatever is computed from them. A kernel reports its lowest fault in
 * a slot of the device's status buffer, and the slots are read when someone has to know.
 *
 * The failure of a result is fatal: the buffer holds placeholders, and every read raises it. The
 * failure of a write is a notice: the buffer holds real values, and only the first read raises. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_OUTCOME_H
#define GPUFUNC_RUNTIME_LAUNCH_OUTCOME_H

#include "runtime/call.h"
#include "runtime/context.h"

typedef struct Outcome Outcome;

/* What it takes to put a step's faults into words. */
typedef struct {
  Program *program;
  Shape shape;
  bool checks_index;
  IndexCheck check;
} FaultSource;

typedef struct {
  const FaultSource *fault_sources; /* one for each step of a kernel that can fail */
  uint32_t fault_source_count;
  Outcome *const *causes; /* of its inputs: it fails if one of them is fatal */
  uint32_t cause_count;
  Outcome *const *carried; /* only their notices are passed on */
  uint32_t carried_count;
  bool is_write;
} OutcomeSources;

/* The kernel is to report at entry `slot` of `status`. The entries after it are for the evidence of
 * the steps that check an index, in their order. */
Outcome *outcome_new(Context *context, const OutcomeSources *sources, DeviceMemory **status,
                     int64_t *slot, Error *error);

/* These take NULL, which stands for success. */
Outcome *outcome_retain(Outcome *outcome);
void outcome_release(Outcome *outcome);
bool outcome_is_clear(const Outcome *outcome);     /* a read is known to raise nothing */
bool outcome_may_be_fatal(const Outcome *outcome); /* it is, or that is not known yet */

/* Whether it is pending, and may fail for another reason than a stop that is still to come. */
bool outcome_may_fail_unstopped(const Outcome *outcome);

bool outcome_is_fatal(const Outcome *outcome);
bool outcome_has_succeeded(const Outcome *outcome);      /* whatever notices it passes on */
bool outcome_wait(const Outcome *outcome, Error *error); /* until it is known */
bool outcome_check(Outcome *outcome, Error *error);      /* waits, and gives what a read raises */

/* Lists the failure of a launch that was made early, now that the program uses its result. */
void outcome_mark_used(Outcome *outcome);

/* Waits until every outcome is known. A failed launch does not make it false. */
bool outcomes_resolve(Context *context, Error *error);

/* Gives the oldest failure that has not been raised. */
bool outcomes_report(Context *context, Error *error);

/* Writes all such failures to standard error. */
void outcomes_print_unraised(Context *context);
void outcomes_destroy(Context *context);

#endif
