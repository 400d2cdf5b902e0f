/* Whether a launch failed is known only once it has run. Its outcome stands for the answer: buffers
 * carry it, and pass it on to whatever is computed from them. A kernel reports its lowest fault in
 * a slot of the device's status buffer, and the slots are read when someone has to know. */
#ifndef GPUFUNC_RUNTIME_OUTCOME_H
#define GPUFUNC_RUNTIME_OUTCOME_H

#include "runtime/buffer.h"

/* What it takes to put a step's faults into words. */
typedef struct {
  Program *program;
  Shape shape;
} Suspect;

typedef struct {
  const Suspect *suspects; /* one for each step of a kernel that can fail */
  uint32_t suspect_count;
  Outcome *const *causes; /* of its inputs */
  uint32_t cause_count;
  bool is_write; /* no buffer will carry it, so even an inherited failure is reported afresh */
} OutcomeSources;

/* The kernel is to report at entry `slot` of `status`. */
Outcome *outcome_new(Context *context, const OutcomeSources *sources, DeviceMemory **status,
                     int64_t *slot, Error *error);

/* These take NULL, which stands for success. */
Outcome *outcome_retain(Outcome *outcome);
void outcome_release(Outcome *outcome);
bool outcome_is_clear(const Outcome *outcome);      /* known to have succeeded */
bool outcome_has_failed(const Outcome *outcome);    /* known to have failed */
bool outcome_check(Outcome *outcome, Error *error); /* waits if it must; false if it failed */

/* Waits until every outcome is known. Only the device's own errors make it false. */
bool outcomes_resolve(Context *context, Error *error);

/* Gives the first failure since it was last called. */
bool outcomes_report(Context *context, Error *error);
void outcomes_destroy(Context *context);

#endif
