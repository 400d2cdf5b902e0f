/* Decides when to run Lua's collector. */
#include "runtime/memory/usage.h"

/* Growth below these amounts never triggers a collection. */
enum { LEAST_GARBAGE_BYTES = 32 << 20, LEAST_GARBAGE_BUFFERS = 1024 };

/* A collection takes time in proportion to Lua's heap. These ratios keep that small beside the work
 * that made the garbage: device bytes for each byte of heap, and bytes of heap for each buffer. */
enum { CPU_BYTES_PER_HEAP_BYTE = 16, GPU_BYTES_PER_HEAP_BYTE = 512, HEAP_PER_BUFFER = 512 };
#define MOST_GARBAGE_FOR_HEAP ((size_t)3 << 30)

static size_t growth(Usage usage) {
  return usage.now - usage.baseline;
}

static void change_usage(Usage *usage, size_t amount, bool added) {
  usage->now = added ? usage->now + amount : usage->now - amount;
  if (usage->now < usage->baseline) usage->baseline = usage->now;
}

void runtime_count_buffer(Runtime *runtime, bool added) {
  change_usage(&runtime->buffers, 1, added);
  if (growth(runtime->buffers) > LEAST_GARBAGE_BUFFERS) runtime->under_pressure = true;
}

void runtime_count_bytes(Context *context, size_t bytes, bool added) {
  if (added) {
    context->waits_at_allocation = context->device->waits;
    context->is_collection_overdue = context->is_collection_put_off;
  }
  change_usage(&context->bytes, bytes, added);
  if (growth(context->bytes) > LEAST_GARBAGE_BYTES) context->runtime->under_pressure = true;
}

static size_t smaller(size_t a, size_t b) {
  return a < b ? a : b;
}

static size_t larger(size_t a, size_t b) {
  return a < b ? b : a;
}

/* Usage may double between collections, or grow more if Lua's heap is large, but only by an eighth
 * of the device's free memory. */
static size_t allowed_garbage(const Context *context, size_t heap) {
  const Device *device = context->device;
  size_t baseline = context->bytes.baseline;
  size_t rate = device->target.has_blocks ? GPU_BYTES_PER_HEAP_BYTE : CPU_BYTES_PER_HEAP_BYTE;
  size_t wanted = larger(baseline, smaller(heap * rate, MOST_GARBAGE_FOR_HEAP));
  size_t room = device->about.memory - smaller(baseline, device->about.memory);
  return larger(LEAST_GARBAGE_BYTES, smaller(wanted, room / 8));
}

/* After a wait, a GPU would stand idle during a collection. So one more result is made first, if
 * memory is plentiful, and its kernel overlaps the collection. */
static bool puts_off_collection(Context *context) {
  const Device *device = context->device;
  context->is_collection_put_off =
      device->functions->query_idle && device->waits != context->waits_at_allocation &&
      !context->is_collection_overdue && context->bytes.now < device->about.memory / 4;
  return context->is_collection_put_off;
}

bool runtime_needs_collection(Runtime *runtime, size_t lua_heap_bytes) {
  runtime->under_pressure = false;
  for (Context *context = runtime->contexts; context; context = context->next)
    if (growth(context->bytes) > allowed_garbage(context, lua_heap_bytes) &&
        !puts_off_collection(context))
      return true;
  return growth(runtime->buffers) >
         LEAST_GARBAGE_BUFFERS + runtime->buffers.baseline + lua_heap_bytes / HEAP_PER_BUFFER;
}

void runtime_note_collection(Runtime *runtime) {
  runtime->under_pressure = false;
  runtime->buffers.baseline = runtime->buffers.now;
  for (Context *context = runtime->contexts; context; context = context->next) {
    context->bytes.baseline = context->bytes.now;
    context->is_collection_put_off = context->is_collection_overdue = false;
  }
}
