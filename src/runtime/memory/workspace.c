/* Allocates and grows a context's workspace. */
#include "runtime/memory/workspace.h"

#include <stdlib.h>

enum { LEAST_BYTES = 4096 };

typedef struct {
  DeviceMemory *memory;
  size_t size;
} Area;

struct Workspace {
  Area counters, tagged_words;
  uint32_t epoch;
};

static Workspace *workspace_of(Context *context, Error *error) {
  if (!context->workspace) context->workspace = calloc(1, sizeof(Workspace));
  if (!context->workspace) error_no_memory(error);
  return context->workspace;
}

/* This waits for the device, since earlier launches may still be using the area. */
static bool release(Device *device, Area *area, Error *error) {
  if (!area->memory) return true;
  bool ok = device->functions->synchronize(device, error);
  device->functions->free(device, area->memory, area->size);
  *area = (Area){0};
  return ok;
}

static DeviceMemory *reserve_zeroed(Device *device, Area *area, size_t needed, Error *error) {
  if (area->memory && area->size >= needed) return area->memory;
  if (!release(device, area, error)) return NULL;
  size_t size = LEAST_BYTES;
  while (size < needed) size *= 2;
  void *zeros = calloc(size, 1);
  if (!zeros) return error_no_memory(error), NULL;
  DeviceMemory *memory = device->functions->allocate(device, size, error);
  if (memory && device->functions->upload(device, memory, 0, zeros, size, error))
    *area = (Area){memory, size};
  else if (memory)
    device->functions->free(device, memory, size);
  free(zeros);
  return area->memory;
}

DeviceMemory *workspace_counters(Context *context, int64_t count, Error *error) {
  Workspace *workspace = workspace_of(context, error);
  if (!workspace) return NULL;
  return reserve_zeroed(context->device, &workspace->counters, count * sizeof(uint32_t), error);
}

DeviceMemory *workspace_tagged_words(Context *context, int64_t count, int64_t *epoch,
                                     Error *error) {
  Workspace *workspace = workspace_of(context, error);
  if (!workspace) return NULL;
  if (workspace->epoch == UINT32_MAX) {
    workspace->epoch = 0;
    if (!release(context->device, &workspace->tagged_words, error)) return NULL;
  }
  *epoch = ++workspace->epoch;
  return reserve_zeroed(context->device, &workspace->tagged_words, count * sizeof(uint64_t), error);
}

void workspace_destroy(Context *context) {
  Workspace *workspace = context->workspace;
  if (!workspace) return;
  Error ignored;
  release(context->device, &workspace->counters, &ignored);
  release(context->device, &workspace->tagged_words, &ignored);
  free(workspace);
}
