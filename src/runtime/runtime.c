#include "runtime/runtime.h"

#include "device/registry.h"
#include "runtime/launch/kernel_cache.h"
#include "runtime/launch/outcome.h"
#include "runtime/launch/polling.h"
#include "runtime/memory/workspace.h"
#include "runtime/programs.h"

#include <stdlib.h>
#include <string.h>

/* Garbage is never worth a collection below these. */
enum { LEAST_GARBAGE_BYTES = 32 << 20, LEAST_GARBAGE_BUFFERS = 1024 };

/* A collection costs by the size of Lua's heap. These keep it a small part of the work that made
 * the garbage: device bytes for each byte of heap, and bytes of heap for each buffer. */
enum { HOST_BYTES_PER_HEAP_BYTE = 16, BLOCK_BYTES_PER_HEAP_BYTE = 512, HEAP_PER_BUFFER = 512 };
#define MOST_GARBAGE_FOR_HEAP ((size_t)3 << 30)

Runtime *runtime_new(void) {
  Runtime *runtime = calloc(1, sizeof *runtime);
  if (runtime) runtime->references = 1;
  return runtime;
}

static void close_context(Context *context) {
  outcomes_destroy(context);
  workspace_destroy(context);
  kernel_cache_destroy(context);
  free(context->repeats);
  if (context->pool) pool_destroy(context->pool);
  if (context->device) context->device->functions->close(context->device);
  free(context);
}

void runtime_release(Runtime *runtime) {
  if (--runtime->references > 0) return;
  while (runtime->contexts) {
    Context *context = runtime->contexts;
    runtime->contexts = context->next;
    close_context(context);
  }
  programs_destroy(runtime->programs);
  pollings_destroy(runtime->pollings);
  arena_free(&runtime->arena);
  free(runtime);
}

Context *runtime_open(Runtime *runtime, const char *device_name, Error *error) {
  Context **link = &runtime->contexts;
  for (; *link; link = &(*link)->next)
    if (strcmp((*link)->device->about.name, device_name) == 0) return *link;
  char full_name[DEVICE_NAME_SIZE];
  if (!device_full_name(device_name, full_name, error)) return NULL;
  for (Context *open = runtime->contexts; open; open = open->next)
    if (strcmp(open->device->about.name, full_name) == 0) return open;
  Context *context = calloc(1, sizeof *context);
  if (!context) return error_no_memory(error), NULL;
  context->runtime = runtime;
  context->device = device_open(full_name, error);
  if (context->device) {
    context->device->watch.watcher = runtime->watcher;
    context->pool = pool_new(context->device, error);
  }
  if (context->pool) return *link = context;
  close_context(context);
  return NULL;
}

Context *runtime_default_context(Runtime *runtime, Error *error) {
  char name[DEVICE_NAME_SIZE];
  if (!runtime->default_context && device_default_name(name, error))
    runtime->default_context = runtime_open(runtime, name, error);
  return runtime->default_context;
}

Context *runtime_context_of(const Runtime *runtime, const Device *device) {
  Context *context = runtime->contexts;
  while (context->device != device) context = context->next;
  return context;
}

/* A program that was told of a lost device, and has moved to another, can still wait for that. */
static bool is_abandoned(const Context *context) {
  const DeviceFunctions *functions = context->device->functions;
  return functions->is_lost && functions->is_lost(context->device) &&
         context != context->runtime->default_context;
}

bool runtime_synchronize(Runtime *runtime, Error *error) {
  for (Context *context = runtime->contexts; context; context = context->next)
    if (!is_abandoned(context) && !context->device->functions->synchronize(context->device, error))
      return false;
  for (Context *context = runtime->contexts; context; context = context->next)
    if (!is_abandoned(context) && !outcomes_report(context, error)) return false;
  return true;
}

ProgramFacts runtime_facts(Runtime *runtime, const Program *program) {
  size_t slot = program->id % REMEMBERED_FACTS;
  if (runtime->facts[slot].id != program->id) {
    runtime->facts[slot].id = program->id;
    runtime->facts[slot].facts = program_facts(program);
  }
  return runtime->facts[slot].facts;
}

static size_t growth(Usage usage) {
  return usage.now - usage.settled;
}

static void change_usage(Usage *usage, size_t amount, bool added) {
  usage->now = added ? usage->now + amount : usage->now - amount;
  if (usage->now < usage->settled) usage->settled = usage->now;
}

void runtime_count_buffer(Runtime *runtime, bool added) {
  change_usage(&runtime->buffers, 1, added);
  if (growth(runtime->buffers) > LEAST_GARBAGE_BUFFERS) runtime->under_pressure = true;
}

void runtime_count_bytes(Context *context, size_t bytes, bool added) {
  change_usage(&context->bytes, bytes, added);
  if (growth(context->bytes) > LEAST_GARBAGE_BYTES) context->runtime->under_pressure = true;
}

static size_t smaller(size_t a, size_t b) {
  return a < b ? a : b;
}

static size_t larger(size_t a, size_t b) {
  return a < b ? b : a;
}

/* As much again as is in use, or what the heap's size calls for, while the device has the room. */
static size_t allowed_garbage(const Context *context, size_t heap) {
  const Device *device = context->device;
  size_t settled = context->bytes.settled;
  size_t rate = device->target.has_blocks ? BLOCK_BYTES_PER_HEAP_BYTE : HOST_BYTES_PER_HEAP_BYTE;
  size_t wanted = larger(settled, smaller(heap * rate, MOST_GARBAGE_FOR_HEAP));
  size_t room = device->about.memory - smaller(settled, device->about.memory);
  return larger(LEAST_GARBAGE_BYTES, smaller(wanted, room / 8));
}

bool runtime_needs_collection(Runtime *runtime, size_t lua_heap_bytes) {
  runtime->under_pressure = false;
  for (const Context *context = runtime->contexts; context; context = context->next)
    if (growth(context->bytes) > allowed_garbage(context, lua_heap_bytes)) return true;
  return growth(runtime->buffers) >
         LEAST_GARBAGE_BUFFERS + runtime->buffers.settled + lua_heap_bytes / HEAP_PER_BUFFER;
}

void runtime_note_collection(Runtime *runtime) {
  runtime->under_pressure = false;
  runtime->buffers.settled = runtime->buffers.now;
  for (Context *context = runtime->contexts; context; context = context->next)
    context->bytes.settled = context->bytes.now;
}
