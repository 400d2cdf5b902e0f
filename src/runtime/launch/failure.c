/* Keeps the list of failures that have not been raised, and formats their messages. */
#include "runtime/launch/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PRINTED = 20 };

typedef enum { UNLISTED, LISTED, RAISED } Stage;

struct Failure {
  size_t references; /* the list holds one of them */
  Stage stage;
  bool is_of_write;
  size_t repeats; /* the number of alike failures that have been merged into it */
  Failure *older, *newer;
  const char *detail;
  char what[];
};

Failure *failure_new(const char *what, const char *detail, bool is_of_write, Error *error) {
  size_t what_size = strlen(what) + 1, detail_size = strlen(detail) + 1;
  Failure *failure = malloc(sizeof *failure + what_size + detail_size);
  if (!failure) return error_no_memory(error), NULL;
  *failure = (Failure){.references = 1, .is_of_write = is_of_write};
  memcpy(failure->what, what, what_size);
  failure->detail = memcpy(failure->what + what_size, detail, detail_size);
  return failure;
}

Failure *failure_retain(Failure *failure) {
  if (failure) failure->references++;
  return failure;
}

void failure_release(Failure *failure) {
  if (failure && --failure->references == 0) free(failure);
}

bool failure_is_listed(const Failure *failure) {
  return failure->stage == LISTED;
}

bool failure_says(const Failure *failure, const char *what) {
  return strcmp(failure->what, what) == 0;
}

bool failures_are_alike(const Failure *a, const Failure *b) {
  return failure_says(a, b->what);
}

void failures_add(Failures *failures, Failure *failure) {
  if (failure->stage != UNLISTED) return;
  failure->stage = LISTED;
  failure->older = failures->newest;
  *(failures->newest ? &failures->newest->newer : &failures->oldest) = failure;
  failures->newest = failure_retain(failure);
}

void failure_dismiss(Failures *failures, Failure *failure) {
  bool was_listed = failure->stage == LISTED;
  failure->stage = RAISED;
  if (!was_listed) return;
  *(failure == failures->oldest ? &failures->oldest : &failure->older->newer) = failure->newer;
  *(failure->newer ? &failure->newer->older : &failures->newest) = failure->older;
  failure_release(failure);
}

Failure *failure_of_write_from(Failures *failures, Failure *cause, Error *error) {
  Failure *failure = failure_new(cause->what, cause->detail, true, error);
  if (failure) failure_dismiss(failures, cause);
  return failure;
}

/* Merges into `failure` the later, alike failures that only the list refers to. With `results_too`
 * it also merges those of results, since a read raises them whether or not they are listed. */
static void merge_repeats(Failures *failures, Failure *failure, bool results_too) {
  for (Failure *other = failure->newer, *next; other; other = next) {
    next = other->newer;
    bool is_redundant = other->references == 1 || (results_too && !other->is_of_write);
    if (!is_redundant || !failures_are_alike(failure, other)) continue;
    failure->repeats += 1 + other->repeats;
    failure_dismiss(failures, other);
  }
}

void failures_compact(Failures *failures) {
  if (failures->oldest) merge_repeats(failures, failures->oldest, false);
}

static void describe(const Failure *failure, Error *error) {
  if (failure->repeats == 0)
    error_set(error, "%.1700s%s", failure->what, failure->detail);
  else
    error_set(error, "%.1700s%s; %zu later %s failed in the same way", failure->what,
              failure->detail, failure->repeats, failure->repeats == 1 ? "call" : "calls");
}

static bool deliver(Failures *failures, Failure *failure, bool results_too, Error *error) {
  if (failure->stage == LISTED) merge_repeats(failures, failure, results_too);
  describe(failure, error);
  failure_dismiss(failures, failure);
  return false;
}

bool failure_raise(Failures *failures, Failure *failure, Error *error) {
  if (failure->stage == LISTED && !failure->is_of_write && !failures->read)
    failures->read = failure_retain(failure);
  return deliver(failures, failure, false, error);
}

bool failures_report(Failures *failures, Error *error) {
  if (!failures->oldest && !failures->read) return true;
  if (failures->oldest)
    deliver(failures, failures->oldest, true, error);
  else
    describe(failures->read, error);
  failure_release(failures->read);
  failures->read = NULL;
  return false;
}

void failures_print(Failures *failures) {
  for (int count = 0; failures->oldest && count < MOST_PRINTED; count++) {
    Error error;
    deliver(failures, failures->oldest, true, &error);
    (void)fprintf(stderr, "gpufunc: an error was never raised: %s\n", error.message);
  }
  size_t left = 0;
  for (const Failure *failure = failures->oldest; failure; failure = failure->newer) left++;
  if (left > 0) (void)fprintf(stderr, "gpufunc: and %zu more\n", left);
}

void failures_clear(Failures *failures) {
  while (failures->oldest) failure_dismiss(failures, failures->oldest);
  failure_release(failures->read);
  failures->read = NULL;
}
