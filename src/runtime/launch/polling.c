/* Bounds a call's work, and caches the polling copies of programs. */
#include "runtime/launch/polling.h"

#include "codegen/polls.h"

#include <math.h>
#include <stdlib.h>

enum { REMEMBERED_PROGRAMS = 64 };

/* Each of these costs is about a second's work: for one thread of a GPU, for a whole GPU, and for a
 * CPU. They are generous, since most loops exit long before their bound. */
static const double LONG_FOR_THREAD = 0x1p28, LONG_FOR_GPU = 0x1p43, LONG_FOR_CPU = 0x1p33;

typedef struct {
  uint64_t id;
  Work work;
  Program *polling; /* made when first needed */
} Entry;

struct Pollings {
  Entry entries[REMEMBERED_PROGRAMS];
};

typedef struct {
  Arena arena;
  const Program *program;
  Work work;
} Analysis;

static void find_work(void *context) {
  Analysis *analysis = context;
  analysis->work = trips_find(&analysis->arena, &analysis->program->ir).work;
}

static Entry *entry_of(Runtime *runtime, const Program *program, Error *error) {
  if (!runtime->pollings) runtime->pollings = calloc(1, sizeof(Pollings));
  if (!runtime->pollings) return error_no_memory(error), NULL;
  Entry *entry = &runtime->pollings->entries[program->id % REMEMBERED_PROGRAMS];
  if (entry->id == program->id) return entry;
  Analysis analysis = {.program = program};
  bool ok = arena_run(&analysis.arena, find_work, &analysis, error);
  arena_free(&analysis.arena);
  if (!ok) return NULL;
  program_release(entry->polling);
  *entry = (Entry){program->id, analysis.work, NULL};
  return entry;
}

/* On CUDA each element starts with FULL_FUEL, so an element that costs less would never poll. */
static bool may_run_long(const Target *target, double each, double elements) {
  double all = each * elements;
  if (target->dialect != DIALECT_CUDA) return all > LONG_FOR_CPU;
  return each > LONG_FOR_THREAD || (each > FULL_FUEL && all > LONG_FOR_GPU);
}

Program *polling_choose(Context *context, const Call *call, const Shape *space, Error *error) {
  if (call->is_library) return call->program;
  Device *device = context->device;
  Entry *entry = entry_of(context->runtime, call->program, error);
  if (!entry) return NULL;
  if (!may_run_long(call->target ? call->target : &device->target,
                    work_for(&entry->work, call->params),
                    (double)shape_size(space) * fmax(call->program->block.threads, 1)))
    return call->program;
  if (!device->watch.address && device->functions->prepare_watch &&
      !device->functions->prepare_watch(device, error))
    return NULL;
  if (!entry->polling) entry->polling = program_with_polls(call->program, error);
  return entry->polling;
}

void polling_set_params(const Context *context, Scalar *params) {
  params[POLL_ADDRESS].i = context->device->watch.address;
  params[POLL_FUEL].i = FULL_FUEL;
}

void pollings_destroy(Pollings *pollings) {
  for (int i = 0; pollings && i < REMEMBERED_PROGRAMS; i++)
    program_release(pollings->entries[i].polling);
  free(pollings);
}
