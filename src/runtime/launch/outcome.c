/* Allocates status slots, reads them back, and turns faults into failures. */
#include "runtime/launch/outcome.h"

#include "codegen/kernel.h"
#include "codegen/polls.h"
#include "runtime/launch/failure.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 1024 };

_Static_assert(1 + MAX_STEPS * EVIDENCE_WORDS <= SLOTS, "every kernel must find room");

struct Outcome {
  size_t references;
  Context *context;
  bool pending, is_write, is_early;
  bool may_be_fatal, may_fail_unstopped; /* valid while it is pending */
  bool has_failed;                       /* valid once it is known */
  Failure *fatal;
  Failure *own;           /* if it is watched, the failure from a fault of this launch */
  Failure **write_errors; /* the oldest is first, and no two are alike */
  uint32_t write_error_count;
  uint32_t slot;
  /* These are 0 once the outcome is known. `sources` has the causes, and then the carried
   * outcomes. */
  uint32_t fault_source_count, cause_count, source_count;
  Outcome **sources;
  FaultSource fault_sources[];
};

struct Outcomes {
  DeviceMemory *status;
  bool status_is_clean;
  uint32_t used_slots;
  /* The slots need reading only if some pending kernel has a check that can fail, or if the
   * device's count of interruptions differs from `stops`. */
  bool has_checks;
  uint64_t stops;
  uint32_t first, end; /* the range of `pending` that is in use */
  Outcome *pending[SLOTS];
  Failures failures;
};

Outcome *outcome_retain(Outcome *outcome) {
  if (outcome) outcome->references++;
  return outcome;
}

static void drop_sources(Outcome *outcome) {
  for (uint32_t i = 0; i < outcome->fault_source_count; i++)
    program_release(outcome->fault_sources[i].program);
  for (uint32_t i = 0; i < outcome->source_count; i++) outcome_release(outcome->sources[i]);
  outcome->fault_source_count = outcome->cause_count = outcome->source_count = 0;
  outcome->pending = false;
}

void outcome_release(Outcome *outcome) {
  if (!outcome || --outcome->references > 0) return;
  failure_release(outcome->fatal);
  failure_release(outcome->own);
  for (uint32_t i = 0; i < outcome->write_error_count; i++)
    failure_release(outcome->write_errors[i]);
  free((void *)outcome->write_errors);
  free(outcome);
}

static Failure *first_to_raise(const Outcome *outcome) {
  for (uint32_t i = 0; i < outcome->write_error_count; i++)
    if (failure_is_listed(outcome->write_errors[i])) return outcome->write_errors[i];
  return outcome->fatal;
}

bool outcome_is_clear(const Outcome *outcome) {
  return !outcome || (!outcome->pending && !first_to_raise(outcome));
}

bool outcome_may_be_fatal(const Outcome *outcome) {
  return outcome && (outcome->pending ? outcome->may_be_fatal : outcome->fatal != NULL);
}

bool outcome_may_fail_unstopped(const Outcome *outcome) {
  if (!outcome || !outcome->pending) return false;
  const Context *context = outcome->context;
  return outcome->may_fail_unstopped || context->outcomes->stops != context->device->watch.stops;
}

bool outcome_is_fatal(const Outcome *outcome) {
  return outcome && outcome->fatal;
}

bool outcome_has_succeeded(const Outcome *outcome) {
  return !outcome || (!outcome->pending && !outcome->has_failed);
}

/* The message gives the index only if the evidence comes from the element that failed first. */
static int print_index(char *text, size_t size, const IndexCheck *check, int64_t element,
                       const uint64_t *evidence) {
  uint64_t index = evidence[0] << 32 | (uint32_t)evidence[1];
  bool is_negative = !check->is_unsigned && (int64_t)index < 0;
  if (evidence[0] >> 32 != (uint64_t)element || evidence[1] >> 32 != (uint64_t)element)
    return snprintf(text, size, ": an index is out of range 1..%" PRId64, check->bound);
  return snprintf(text, size, ": index %s%" PRIu64 " is out of range 1..%" PRId64,
                  is_negative ? "-" : "", is_negative ? -index : index, check->bound);
}

ElementText element_text(const char *noun, const Shape *shape, int64_t element) {
  Shape index = *shape;
  int64_t rest = element;
  for (int axis = index.ndim - 1; axis >= 0; axis--) {
    index.extent[axis] = rest % shape->extent[axis] + 1;
    rest /= shape->extent[axis];
  }
  ElementText named;
  (void)snprintf(named.text, sizeof named.text, " (at %s %" PRId64 "%s%s)", noun, element + 1,
                 index.ndim > 1 ? ", index " : "", index.ndim > 1 ? shape_text(&index).text : "");
  return named;
}

static Failure *describe_fault(const Outcome *outcome, const uint64_t *slots, Error *error) {
  uint64_t fault = *slots++;
  const FaultSource *source = outcome->fault_sources;
  for (; source < &outcome->fault_sources[fault >> FAULT_STEP_SHIFT]; source++)
    if (source->checks_index) slots += EVIDENCE_WORDS;
  uint64_t code = fault & ((UINT64_C(1) << FAULT_STEP_SHIFT) - 1);
  int64_t element = (int64_t)(code / source->program->failures.count);
  const char *what = source->program->failures.items[code % source->program->failures.count];
  char detail[sizeof(ElementText) + 128];
  int length = 0;
  if (source->checks_index) {
    what = source->check.caller;
    length = print_index(detail, sizeof detail, &source->check, element, slots);
  }
  bool is_block = source->program->block.threads > 0 || source->program->is_serial;
  (void)snprintf(detail + length, sizeof detail - (size_t)length, "%s",
                 element_text(is_block ? "block" : "element", &source->shape, element).text);
  return failure_new(what, detail, outcome->is_write, error);
}

/* A write error that is like an earlier one is not added. It stays on the context's list, and is
 * counted as a repeat when the earlier one is raised. */
static void add_write_error(Outcome *outcome, Failure *write_error) {
  if (!failure_is_listed(write_error)) return;
  for (uint32_t i = 0; i < outcome->write_error_count; i++)
    if (failures_are_alike(outcome->write_errors[i], write_error)) return;
  outcome->write_errors[outcome->write_error_count++] = failure_retain(write_error);
}

/* A launch with a failed input ran on placeholders, so the input's failure overrides its own
 * faults. */
static Failure *find_failure(Outcome *outcome, const uint64_t *slots, Error *error) {
  Failures *failures = &outcome->context->outcomes->failures;
  for (uint32_t i = 0; i < outcome->cause_count; i++) {
    Failure *cause = outcome->sources[i]->fatal;
    if (cause)
      return outcome->is_write ? failure_of_write_from(failures, cause, error)
                               : failure_retain(cause);
  }
  Failure *failure = describe_fault(outcome, slots, error);
  if (outcome == outcome->context->watched) outcome->own = failure_retain(failure);
  return failure;
}

/* Whether a result failed by being interrupted. The hook that interrupted it has already raised an
 * error, so only a read of the result raises another. */
static bool is_stopped_result(const Outcome *outcome, uint64_t fault) {
  if (outcome->is_write || fault == NO_FAULT) return false;
  const Program *program = outcome->fault_sources[fault >> FAULT_STEP_SHIFT].program;
  uint64_t code = fault & ((UINT64_C(1) << FAULT_STEP_SHIFT) - 1);
  return program_polls(program) && (code + 1) % program->failures.count == 0;
}

/* If memory runs out, the outcome stays pending. */
static bool resolve(Outcome *outcome, const uint64_t *slots, Error *error) {
  bool has_failed = *slots != NO_FAULT;
  for (uint32_t i = 0; i < outcome->cause_count; i++) has_failed |= outcome->sources[i]->fatal != 0;
  size_t most = has_failed && outcome->is_write;
  for (uint32_t i = 0; i < outcome->source_count; i++)
    most += outcome->sources[i]->write_error_count;
  Failure **write_errors = most ? (Failure **)malloc(most * sizeof(Failure *)) : NULL;
  if (most && !write_errors) return error_no_memory(error);
  Failure *failure = has_failed ? find_failure(outcome, slots, error) : NULL;
  if (has_failed && !failure) return free((void *)write_errors), false;
  outcome->write_errors = write_errors;
  outcome->write_error_count = 0;
  outcome->has_failed = has_failed;
  for (uint32_t i = 0; write_errors && i < outcome->source_count; i++)
    for (uint32_t k = 0; k < outcome->sources[i]->write_error_count; k++)
      add_write_error(outcome, outcome->sources[i]->write_errors[k]);
  if (failure && is_stopped_result(outcome, *slots))
    failure_raise(&outcome->context->outcomes->failures, failure, error);
  if (failure && !outcome->is_early) failures_add(&outcome->context->outcomes->failures, failure);
  if (failure && outcome->is_write) {
    add_write_error(outcome, failure);
    failure_release(failure);
  } else {
    outcome->fatal = failure;
  }
  drop_sources(outcome);
  return true;
}

static bool read_slots(Device *device, Outcomes *outcomes, uint64_t *slots, Error *error) {
  size_t size = outcomes->used_slots * sizeof *slots;
  if (!device_await_idle(device, error)) return false;
  if (outcomes->has_checks || outcomes->stops != device->watch.stops)
    return device->functions->download(device, slots, outcomes->status, 0, size, error);
  memset(slots, 0xFF, size);
  return true;
}

bool outcomes_resolve(Context *context, Error *error) {
  Outcomes *outcomes = context->outcomes;
  if (!outcomes || outcomes->end == 0) return true;
  uint64_t slots[SLOTS];
  if (!read_slots(context->device, outcomes, slots, error)) return false;
  for (uint32_t i = 0; i < outcomes->used_slots; i++)
    outcomes->status_is_clean &= slots[i] == NO_FAULT;
  for (; outcomes->first < outcomes->end; outcomes->first++) {
    Outcome *outcome = outcomes->pending[outcomes->first];
    if (!resolve(outcome, slots + outcome->slot, error)) return false;
    outcome_release(outcome);
  }
  outcomes->first = outcomes->end = outcomes->used_slots = 0;
  outcomes->has_checks = false;
  outcomes->stops = context->device->watch.stops;
  if (!outcomes->status_is_clean) failures_compact(&outcomes->failures);
  return true;
}

static Outcomes *outcomes_of(Context *context) {
  if (!context->outcomes) context->outcomes = calloc(1, sizeof(Outcomes));
  return context->outcomes;
}

static bool make_room(Context *context, uint32_t slots, Error *error) {
  Device *device = context->device;
  uint64_t clean[SLOTS];
  Outcomes *outcomes = outcomes_of(context);
  if (!outcomes) return error_no_memory(error);
  if (!outcomes->status)
    outcomes->status = device->functions->allocate(device, sizeof clean, error);
  if (!outcomes->status) return false;
  if (outcomes->status_is_clean && outcomes->used_slots + slots <= SLOTS) return true;
  if (!outcomes_resolve(context, error)) return false;
  if (outcomes->status_is_clean) return true;
  memset(clean, 0xFF, sizeof clean);
  outcomes->status_is_clean =
      device->functions->upload(device, outcomes->status, 0, clean, sizeof clean, error);
  return outcomes->status_is_clean;
}

Outcome *outcome_new(Context *context, const OutcomeSources *sources, DeviceMemory **status,
                     int64_t *slot, Error *error) {
  uint32_t slots = 1, source_count = sources->cause_count + sources->carried_count;
  for (uint32_t i = 0; i < sources->fault_source_count; i++)
    if (sources->fault_sources[i].checks_index) slots += EVIDENCE_WORDS;
  if (!make_room(context, slots, error)) return NULL;
  Outcome *outcome = malloc(sizeof *outcome + sources->fault_source_count * sizeof(FaultSource) +
                            source_count * sizeof(Outcome *));
  if (!outcome) return error_no_memory(error), NULL;
  Outcomes *outcomes = context->outcomes;
  *outcome = (Outcome){
      .references = 2, /* the caller's, and the pending list's */
      .context = context,
      .pending = true,
      .is_write = sources->is_write,
      .is_early = context->computes_early,
      .may_be_fatal = !sources->is_write && sources->fault_source_count + sources->cause_count > 0,
      .slot = outcomes->used_slots,
      .fault_source_count = sources->fault_source_count,
      .cause_count = sources->cause_count,
      .source_count = source_count,
      .sources = (Outcome **)(outcome->fault_sources + sources->fault_source_count)};
  for (uint32_t i = 0; i < sources->fault_source_count; i++) {
    outcome->fault_sources[i] = sources->fault_sources[i];
    outcome->may_fail_unstopped |=
        program_can_fail_unstopped(program_retain(sources->fault_sources[i].program));
  }
  outcomes->has_checks |= outcome->may_fail_unstopped;
  for (uint32_t i = 0; i < sources->cause_count; i++)
    outcome->may_fail_unstopped |= outcome_may_fail_unstopped(sources->causes[i]);
  for (uint32_t i = 0; i < source_count; i++)
    outcome->sources[i] = outcome_retain(
        i < sources->cause_count ? sources->causes[i] : sources->carried[i - sources->cause_count]);
  uint32_t steps = sources->fault_source_count;
  if (steps && !context->watched &&
      (sources->fault_sources[steps - 1].program->id & ~POLLING_ID) == context->watched_program)
    context->watched = outcome_retain(outcome);
  *status = outcomes->status;
  *slot = outcome->slot;
  outcomes->used_slots += slots;
  return outcomes->pending[outcomes->end++] = outcome;
}

Outcome *outcome_new_failed(Context *context, const char *what, const char *detail, bool is_write,
                            Error *error) {
  Outcome *outcome = outcomes_of(context) ? malloc(sizeof *outcome) : NULL;
  Failure **write_errors = outcome ? (Failure **)malloc(sizeof(Failure *)) : NULL;
  Failure *failure = write_errors ? failure_new(what, detail, is_write, error) : NULL;
  if (!failure) return free(outcome), free((void *)write_errors), error_no_memory(error), NULL;
  write_errors[0] = failure;
  *outcome = (Outcome){.references = 1,
                       .context = context,
                       .is_write = is_write,
                       .has_failed = true,
                       .fatal = is_write ? NULL : failure,
                       .write_errors = write_errors,
                       .write_error_count = is_write};
  failures_add(&context->outcomes->failures, failure);
  return outcome;
}

void outcomes_watch(Context *context, const Program *program) {
  outcome_release(context->watched);
  context->watched = NULL;
  context->watched_program = program ? program->id : 0;
}

bool outcomes_find_shortfall(Context *context, const Program *program, const char **shortfall,
                             Error *error) {
  if (!outcome_wait(context->watched, error)) return false;
  Failure *failure = context->watched ? context->watched->own : NULL;
  *shortfall = failure && context->watched->is_write ? program->shortfalls.items[0] : NULL;
  VEC_EACH (what, program->shortfalls)
    if (failure && failure_says(failure, *what)) *shortfall = *what;
  if (*shortfall) failure_dismiss(&context->outcomes->failures, failure);
  outcomes_watch(context, NULL);
  return true;
}

bool outcome_wait(const Outcome *outcome, Error *error) {
  return !outcome || !outcome->pending || outcomes_resolve(outcome->context, error);
}

void outcome_mark_used(Outcome *outcome) {
  outcome->is_early = false;
  if (outcome->fatal) failures_add(&outcome->context->outcomes->failures, outcome->fatal);
}

/* During an interruption no failure is raised, since the hook's error would replace it. */
static bool may_raise(const Context *context, Error *error) {
  return !context->runtime->watcher.has_stopped() || error_set(error, "the call was interrupted");
}

bool outcome_check(Outcome *outcome, Error *error) {
  if (!outcome) return true;
  if (!outcome_wait(outcome, error)) return false;
  Failure *failure = first_to_raise(outcome);
  return !failure || (may_raise(outcome->context, error) &&
                      failure_raise(&outcome->context->outcomes->failures, failure, error));
}

bool outcomes_report(Context *context, Error *error) {
  return outcomes_resolve(context, error) &&
         (!context->outcomes ||
          (may_raise(context, error) && failures_report(&context->outcomes->failures, error)));
}

void outcomes_print_unraised(Context *context) {
  Error ignored; /* the failures that are already known can still be printed */
  outcomes_resolve(context, &ignored);
  if (context->outcomes) failures_print(&context->outcomes->failures);
}

void outcomes_destroy(Context *context) {
  Outcomes *outcomes = context->outcomes;
  if (!outcomes) return;
  outcomes_watch(context, NULL);
  for (uint32_t i = outcomes->first; i < outcomes->end; i++) {
    drop_sources(outcomes->pending[i]);
    outcome_release(outcomes->pending[i]);
  }
  failures_clear(&outcomes->failures);
  if (outcomes->status)
    context->device->functions->free(context->device, outcomes->status, SLOTS * sizeof(uint64_t));
  free(outcomes);
}
