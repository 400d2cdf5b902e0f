/* A failure is an error that a kernel met. Each device lists those that have not been raised yet,
 * so that synchronize, or the end of the state, can report them. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_FAILURE_H
#define GPUFUNC_RUNTIME_LAUNCH_FAILURE_H

#include "base/error.h"

#include <stddef.h>

typedef struct Failure Failure;

typedef struct {
  Failure *oldest, *newest; /* of those that have not been raised */
  Failure *read;            /* the first failed result that a read raised since the last report */
} Failures;

/* The message is `what` and then `detail`. Two failures are alike if they have the same `what`. */
Failure *failure_new(const char *what, const char *detail, bool is_of_write, Error *error);

/* The failure of a write that was given a failed result. It takes that one's place in the list. */
Failure *failure_of_write_from(Failures *failures, Failure *cause, Error *error);

/* These take NULL too. */
Failure *failure_retain(Failure *failure);
void failure_release(Failure *failure);

bool failure_is_listed(const Failure *failure);
bool failures_are_alike(const Failure *a, const Failure *b);

/* Lists the failure, unless it has been listed before. */
void failures_add(Failures *failures, Failure *failure);

/* Bounds the list in a loop that fails at every step, by counting the oldest one's repeats. */
void failures_compact(Failures *failures);

/* Gives the failure's message to a read, takes it off the list, and returns false. */
bool failure_raise(Failures *failures, Failure *failure, Error *error);

/* Gives the oldest listed failure, or else the one that was read. Returns true if there is none. */
bool failures_report(Failures *failures, Error *error);

/* Writes the listed failures to standard error. */
void failures_print(Failures *failures);
void failures_clear(Failures *failures);

#endif
