/* Manages the lifetime of a Runtime and of its contexts. */
#include "runtime/runtime.h"

#include "device/registry.h"
#include "runtime/launch/kernel_cache.h"
#include "runtime/launch/outcome.h"
#include "runtime/launch/polling.h"
#include "runtime/memory/workspace.h"
#include "runtime/profile.h"
#include "runtime/programs.h"

#include <stdlib.h>
#include <string.h>

Runtime *runtime_new(void) {
  Runtime *runtime = calloc(1, sizeof *runtime);
  if (runtime) runtime->references = 1;
  return runtime;
}

static void close_context(Context *context) {
  outcomes_destroy(context);
  workspace_destroy(context);
  kernel_cache_destroy(context);
  for (int op = 0; op < MAX_ARRAY_OPS; op++) free(context->op_memory[op]);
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
  free(runtime->tiers);
  arena_free(&runtime->arena);
  arena_free(&runtime->line_arena);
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
  if (context->pool && runtime->profile) profile_watch_device(runtime->profile, context->device);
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

/* A lost device is skipped unless it is the default, so that a user who has moved to another device
 * can still synchronize. */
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
