/* A Failure is an error that occurred in a kernel. Each context lists those that have not been
 * raised yet, so that gpu.synchronize(), or closing the state, can report them. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_FAILURE_H
#define GPUFUNC_RUNTIME_LAUNCH_FAILURE_H

#include "base/error.h"

#include <stddef.h>

typedef struct Failure Failure;

typedef struct {
  Failure *oldest, *newest; /* the list of failures that have not been raised */
  /* The first failure of a result that a read has raised since the last report. */
  Failure *read;
} Failures;

/* The message is `what` and then `detail`. Two failures are alike if they have the same `what`. */
Failure *failure_new(const char *what, const char *detail, bool is_of_write, Error *error);

/* Creates the failure of a write whose operand had failed with `cause`, and takes `cause` off the
 * list, so that the error is reported only once. */
Failure *failure_of_write_from(Failures *failures, Failure *cause, Error *error);

/* These accept NULL. */
Failure *failure_retain(Failure *failure);
void failure_release(Failure *failure);

bool failure_is_listed(const Failure *failure);
bool failure_says(const Failure *failure, const char *what);
bool failures_are_alike(const Failure *a, const Failure *b);

/* Lists the failure, unless it has been listed before. */
void failures_add(Failures *failures, Failure *failure);

/* Takes the failure off the list, for good. */
void failure_dismiss(Failures *failures, Failure *failure);

/* Merges repeats of the oldest failure into it. This bounds the list when every iteration of a loop
 * fails. */
void failures_compact(Failures *failures);

/* Sets `error` to the failure's message, takes the failure off the list, and returns false. */
bool failure_raise(Failures *failures, Failure *failure, Error *error);

/* Fails with the oldest listed failure or, if none is listed, with `read`. Otherwise returns
 * true. */
bool failures_report(Failures *failures, Error *error);

/* Writes the listed failures to standard error. */
void failures_print(Failures *failures);
void failures_clear(Failures *failures);

#endif
