/* An Outcome is a future for the status of a launch, which is known only once the launch has run. A
 * buffer refers to the outcome of the launch that wrote it, and passes it on to whatever is
 * computed from the buffer. A kernel reports its lowest fault in a slot of the device's status
 * buffer, and the slots are read back only when the status is needed.
 *
 * The failure of a result is fatal: the buffer holds placeholder values, and every read raises the
 * error. The failure of a write is a write error: the buffer still holds valid values, and only the
 * first read raises it. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_OUTCOME_H
#define GPUFUNC_RUNTIME_LAUNCH_OUTCOME_H

#include "runtime/call.h"
#include "runtime/context.h"

typedef struct Outcome Outcome;

/* What is needed to turn a step's fault into a message. */
typedef struct {
  Program *program;
  Shape shape;
  bool checks_index;
  IndexCheck check;
} FaultSource;

typedef struct {
  const FaultSource *fault_sources; /* one for each step of a kernel that can fail */
  uint32_t fault_source_count;
  Outcome *const *causes; /* the inputs' outcomes: the launch fails if one is fatal */
  uint32_t cause_count;
  Outcome *const *carried; /* outcomes that contribute only their write errors */
  uint32_t carried_count;
  bool is_write;
} OutcomeSources;

/* Creates a pending outcome. The kernel must report its fault at entry `*slot` of `*status`. The
 * entries after that are the EVIDENCE_WORDS of each step that has an IndexCheck, in order. */
Outcome *outcome_new(Context *context, const OutcomeSources *sources, DeviceMemory **status,
                     int64_t *slot, Error *error);

/* Creates the outcome of a launch that is known to have failed. The message is `what` and then
 * `detail`. */
Outcome *outcome_new_failed(Context *context, const char *what, const char *detail, bool is_write,
                            Error *error);

/* Names an element for a message, as in " (at element 3)". */
typedef struct {
  char text[sizeof(ShapeText) + 64];
} ElementText;

ElementText element_text(const char *noun, const Shape *shape, int64_t element);

/* These surround a launch whose last step is `program`, which has shortfalls. The second waits. If
 * the launch must be made again as general code, it sets `shortfall`, and the launch's fault is
 * never reported. That is so after any fault of a write, since it hides those of later elements. */
void outcomes_watch(Context *context, const Program *program);
bool outcomes_find_shortfall(Context *context, const Program *program, const char **shortfall,
                             Error *error);

/* These accept NULL, which stands for success. */
Outcome *outcome_retain(Outcome *outcome);
void outcome_release(Outcome *outcome);
bool outcome_is_clear(const Outcome *outcome);     /* a read is known to raise nothing */
bool outcome_may_be_fatal(const Outcome *outcome); /* it is fatal, or may turn out to be */

/* Whether the outcome is pending, and may fail for any reason but a future interruption. */
bool outcome_may_fail_unstopped(const Outcome *outcome);

bool outcome_is_fatal(const Outcome *outcome);
bool outcome_has_succeeded(const Outcome *outcome);      /* it may still pass on write errors */
bool outcome_wait(const Outcome *outcome, Error *error); /* until it is known */
bool outcome_check(Outcome *outcome, Error *error);      /* waits, and fails as a read would */

/* Notes that the user needs the result of a launch that was made early (see computes_early), so
 * that its failure is listed for gpu.synchronize(). */
void outcome_mark_used(Outcome *outcome);

/* Waits until every outcome is known. A failed launch is not an error here. */
bool outcomes_resolve(Context *context, Error *error);

/* Fails with the oldest failure that has not been raised, if there is one. */
bool outcomes_report(Context *context, Error *error);

/* Writes the failures that have not been raised to standard error. */
void outcomes_print_unraised(Context *context);
void outcomes_destroy(Context *context);

#endif
