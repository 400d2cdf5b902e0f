#include "runtime/outcome.h"

#include "codegen/kernel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 1024 };

struct Outcome {
  size_t references;
  Context *context;
  bool pending, is_write;
  /* Once it has failed, it either has the message, or holds the outcome that does. */
  const char *message;
  char *own_message;
  Outcome *origin;
  uint32_t suspect_count, cause_count; /* both 0 once it is known */
  Outcome **causes;
  Suspect suspects[];
};

struct Outcomes {
  DeviceMemory *status;
  bool status_is_clean;
  uint32_t count;
  Outcome *pending[SLOTS]; /* in the order of their launches, each with the slot of its index */
  Outcome *unreported;
};

Outcome *outcome_retain(Outcome *outcome) {
  if (outcome) outcome->references++;
  return outcome;
}

static void drop_sources(Outcome *outcome) {
  for (uint32_t i = 0; i < outcome->suspect_count; i++)
    program_release(outcome->suspects[i].program);
  for (uint32_t i = 0; i < outcome->cause_count; i++) outcome_release(outcome->causes[i]);
  outcome->suspect_count = outcome->cause_count = 0;
  outcome->pending = false;
}

void outcome_release(Outcome *outcome) {
  if (!outcome || --outcome->references > 0) return;
  outcome_release(outcome->origin);
  free(outcome->own_message);
  free(outcome);
}

bool outcome_is_clear(const Outcome *outcome) {
  return !outcome || (!outcome->pending && !outcome->message);
}

bool outcome_has_failed(const Outcome *outcome) {
  return outcome && outcome->message;
}

static void describe_fault(Outcome *outcome, uint64_t fault) {
  const Suspect *suspect = &outcome->suspects[fault >> FAULT_STEP_SHIFT];
  uint64_t code = fault & ((UINT64_C(1) << FAULT_STEP_SHIFT) - 1);
  int64_t element = (int64_t)(code / suspect->program->failures.count);
  const char *failure = suspect->program->failures.items[code % suspect->program->failures.count];
  Shape index = suspect->shape;
  int64_t rest = element;
  for (int axis = index.ndim - 1; axis >= 0; axis--) {
    index.extent[axis] = rest % suspect->shape.extent[axis] + 1;
    rest /= suspect->shape.extent[axis];
  }
  char place[sizeof(ShapeText) + 16] = "";
  if (index.ndim > 1) (void)snprintf(place, sizeof place, ", index %s", shape_text(&index).text);
  outcome->own_message = malloc(ERROR_MESSAGE_SIZE);
  outcome->message = outcome->own_message
                         ? outcome->own_message
                         : "a function failed, with no host memory left to say where";
  if (outcome->own_message)
    (void)snprintf(outcome->own_message, ERROR_MESSAGE_SIZE, "%.1700s (at element %" PRId64 "%s)",
                   failure, element + 1, place);
}

/* A launch on failed inputs computed with dummies, so its own faults mean nothing. */
static void settle(Outcomes *outcomes, Outcome *outcome, uint64_t fault) {
  for (uint32_t i = 0; i < outcome->cause_count && !outcome->message; i++) {
    Outcome *cause = outcome->causes[i];
    if (!cause->message) continue;
    outcome->origin = outcome_retain(cause->origin ? cause->origin : cause);
    outcome->message = cause->message;
  }
  if (!outcome->message && fault != NO_FAULT) describe_fault(outcome, fault);
  bool is_news = outcome->message && (!outcome->origin || outcome->is_write);
  outcomes->status_is_clean &= fault == NO_FAULT;
  drop_sources(outcome);
  if (is_news && !outcomes->unreported)
    outcomes->unreported = outcome; /* takes the slot's reference */
  else
    outcome_release(outcome);
}

bool outcomes_resolve(Context *context, Error *error) {
  Outcomes *outcomes = context->outcomes;
  if (!outcomes || outcomes->count == 0) return true;
  uint64_t faults[SLOTS];
  if (!context->device->functions->download(context->device, faults, outcomes->status, 0,
                                            outcomes->count * sizeof *faults, error))
    return false;
  for (uint32_t slot = 0; slot < outcomes->count; slot++)
    settle(outcomes, outcomes->pending[slot], faults[slot]);
  outcomes->count = 0;
  return true;
}

static bool make_room(Context *context, Error *error) {
  Device *device = context->device;
  uint64_t clean[SLOTS];
  if (!context->outcomes) context->outcomes = calloc(1, sizeof(Outcomes));
  Outcomes *outcomes = context->outcomes;
  if (!outcomes) return error_no_memory(error);
  if (!outcomes->status)
    outcomes->status = device->functions->allocate(device, sizeof clean, error);
  if (!outcomes->status) return false;
  if (outcomes->count == SLOTS && !outcomes_resolve(context, error)) return false;
  if (outcomes->status_is_clean) return true;
  memset(clean, 0xFF, sizeof clean);
  outcomes->status_is_clean =
      device->functions->upload(device, outcomes->status, 0, clean, sizeof clean, error);
  return outcomes->status_is_clean;
}

Outcome *outcome_new(Context *context, const OutcomeSources *sources, DeviceMemory **status,
                     int64_t *slot, Error *error) {
  if (!make_room(context, error)) return NULL;
  Outcome *outcome = malloc(sizeof *outcome + sources->suspect_count * sizeof(Suspect) +
                            sources->cause_count * sizeof(Outcome *));
  if (!outcome) return error_no_memory(error), NULL;
  *outcome = (Outcome){.references = 2, /* the caller's, and the slot's */
                       .context = context,
                       .pending = true,
                       .is_write = sources->is_write,
                       .suspect_count = sources->suspect_count,
                       .cause_count = sources->cause_count,
                       .causes = (Outcome **)(outcome->suspects + sources->suspect_count)};
  for (uint32_t i = 0; i < sources->suspect_count; i++) {
    outcome->suspects[i] = sources->suspects[i];
    program_retain(sources->suspects[i].program);
  }
  for (uint32_t i = 0; i < sources->cause_count; i++)
    outcome->causes[i] = outcome_retain(sources->causes[i]);
  *status = context->outcomes->status;
  *slot = context->outcomes->count;
  return context->outcomes->pending[context->outcomes->count++] = outcome;
}

bool outcome_check(Outcome *outcome, Error *error) {
  if (!outcome) return true;
  if (outcome->pending && !outcomes_resolve(outcome->context, error)) return false;
  return !outcome->message || error_set(error, "%s", outcome->message);
}

bool outcomes_report(Context *context, Error *error) {
  if (!outcomes_resolve(context, error)) return false;
  if (!context->outcomes || !context->outcomes->unreported) return true;
  error_set(error, "%s", context->outcomes->unreported->message);
  outcome_release(context->outcomes->unreported);
  context->outcomes->unreported = NULL;
  return false;
}

void outcomes_destroy(Context *context) {
  Outcomes *outcomes = context->outcomes;
  if (!outcomes) return;
  for (uint32_t slot = 0; slot < outcomes->count; slot++) {
    drop_sources(outcomes->pending[slot]);
    outcome_release(outcomes->pending[slot]);
  }
  outcome_release(outcomes->unreported);
  if (outcomes->status)
    context->device->functions->free(context->device, outcomes->status, SLOTS * sizeof(uint64_t));
  free(outcomes);
}
