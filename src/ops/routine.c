/* Prints, caches and launches routines. */
#include "ops/routine.h"

#include "runtime/launch/kernel_cache.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/sizing.h"

#include <string.h>

/* A CPU thread is given at least GRAIN_ELEMENTS. On other devices, single threads are grouped into
 * blocks of up to MAX_GROUP, as long as every processor gets a block. */
enum { GRAIN_ELEMENTS = 1 << 14, MAX_GROUP = 64 };

static uint32_t count_numbers(const NamedNumber *list) {
  uint32_t count = 0;
  while (count < MAX_ROUTINE_NUMBERS && list[count].name) count++;
  return count;
}

void routine_set(NamedNumber *list, const char *name, int64_t value) {
  while (list->name && strcmp(list->name, name) != 0) list++;
  *list = (NamedNumber){name, value};
}

void routine_add_buffer(Routine *routine, const char *name, DType dtype, DeviceMemory *memory) {
  NamedBuffer *buffer = routine->buffers;
  while (buffer->name) buffer++;
  *buffer = (NamedBuffer){name, dtype, memory};
}

bool routine_add_scratch(Routine *routine, Scratch *scratch, const char *name, DType dtype,
                         int64_t count, Error *error) {
  Buffer *buffer = buffer_new_allocated(scratch->context, dtype, count, error);
  if (!buffer) return false;
  scratch->buffers[scratch->count++] = buffer;
  routine_add_buffer(routine, name, dtype, buffer->block.memory);
  return true;
}

void scratch_release(Scratch *scratch) {
  while (scratch->count > 0) buffer_release(scratch->buffers[--scratch->count]);
}

static void print_routine(Printer *printer, const Kernel *kernel, const void *plan) {
  const Routine *routine = plan;
  Text *out = &printer->text;
  uint32_t words = count_numbers(routine->words);
  print_scope(out, kernel);
  print_macro(out, "THREADS", "%u", routine->threads);
  for (uint32_t i = 0; i < count_numbers(routine->constants); i++)
    print_macro(out, routine->constants[i].name, "%d", (int)routine->constants[i].value);
  for (uint32_t i = 0; i < words; i++) print_macro(out, routine->words[i].name, "w[%u]", i);
  for (uint32_t i = 0; i < kernel->buffers.count; i++) {
    const NamedBuffer *buffer = &routine->buffers[i];
    print_macro(out, buffer->name, "b%u", i);
    text_line(out, "typedef %s %s_type;", element_type_name(buffer->dtype), buffer->name);
  }
  for (int i = 0; i < MAX_ROUTINE_FILES && routine->files[i]; i++)
    print_file(out, routine->files[i]);
  printer->resident_blocks = routine->resident_blocks;
  print_entry_start(printer, kernel, routine->threads ? routine->threads : MAX_GROUP);
  text_line(out, "u64 *const faults = 0;");
  if (routine->threads) {
    text_line(out, "work(IN_SCOPE, GF_BLOCK);");
  } else if (printer->target->has_blocks) {
    text_line(out, "const i64 item = (i64)GF_BLOCK * GF_BLOCK_SIZE + GF_THREAD;");
    text_line(out, "if (item < w[%u]) work(IN_SCOPE, item);", words);
  } else {
    text_line(out, "for (i64 item = first; item < end; item++) work(IN_SCOPE, item);");
  }
  print_entry_end(printer, kernel);
}

typedef struct {
  Arena arena;
  const Target *target;
  const Routine *routine;
  Kernel kernel;
  Text source;
} Printing;

static void print_source(void *context) {
  Printing *printing = context;
  printing->source = kernel_source(&printing->arena, printing->target, &printing->kernel,
                                   print_routine, printing->routine);
}

/* The key ends with the printer, as a fusion's does, so the two kinds cannot collide. */
static DeviceKernel *find_or_load(Context *context, const Routine *routine, uint32_t buffers,
                                  uint32_t words, Error *error) {
  uint64_t key[MAX_ROUTINE_FILES + MAX_ROUTINE_NUMBERS + MAX_ROUTINE_BUFFERS + 2], *end = key;
  DType types[MAX_ROUTINE_BUFFERS];
  for (int i = 0; i < MAX_ROUTINE_FILES; i++) *end++ = (uintptr_t)routine->files[i];
  for (int i = 0; i < MAX_ROUTINE_NUMBERS; i++) *end++ = routine->constants[i].value;
  for (uint32_t i = 0; i < buffers; i++) *end++ = types[i] = routine->buffers[i].dtype;
  *end++ = (uint64_t)routine->threads << 32 | routine->resident_blocks;
  *end++ = (uintptr_t)print_routine;
  KernelKey whole_key = {key, (uint32_t)(end - key)};
  DeviceKernel *loaded = kernel_cache_find(context, whole_key);
  if (loaded) return loaded;
  Printing printing = {.target = &context->device->target,
                       .routine = routine,
                       .kernel = {.buffers = {types, buffers, buffers},
                                  .status_buffer = NO_BUFFER,
                                  .word_count = words}};
  if (arena_run(&printing.arena, print_source, &printing, error)) {
    KernelSource source = kernel_source_of(printing.source.chars);
    loaded = kernel_cache_load(context, whole_key, &source, error);
  }
  arena_free(&printing.arena);
  return loaded;
}

static void choose_grid(const Device *device, const DeviceKernel *kernel, const Routine *routine,
                        Launch *launch) {
  launch->grid[0] = routine->items;
  launch->block[0] = routine->threads;
  if (routine->threads) return;
  if (!device->target.has_blocks) {
    launch->block[0] = divide_up(GRAIN_ELEMENTS, routine->item_length);
    return;
  }
  int64_t limit =
      device->functions->block_limit ? device->functions->block_limit(kernel) : MAX_GROUP;
  launch->block[0] = clamp(routine->items / device->processors, 1, clamp(limit, 1, MAX_GROUP));
  launch->grid[0] = divide_up(routine->items, launch->block[0]);
}

bool routine_launch(Context *context, const Routine *routine, Error *error) {
  Device *device = context->device;
  DeviceMemory *memory[MAX_ROUTINE_BUFFERS];
  int64_t words[MAX_ROUTINE_NUMBERS + 1];
  uint32_t buffers = 0, count = count_numbers(routine->words);
  for (; buffers < MAX_ROUTINE_BUFFERS && routine->buffers[buffers].name; buffers++)
    memory[buffers] = routine->buffers[buffers].memory;
  for (uint32_t i = 0; i < count; i++) words[i] = routine->words[i].value;
  words[count++] = routine->items;
  DeviceKernel *kernel = find_or_load(context, routine, buffers, count, error);
  if (!kernel) return false;
  Launch launch = {{1, 1, 1},     {1, 1, 1}, memory, (int)buffers, words, count * sizeof *words,
                   .polls = false};
  choose_grid(device, kernel, routine, &launch);
  if (!device->functions->launch(device, kernel, &launch, error)) return false;
  runtime_count_launch(context->runtime, routine->name);
  return true;
}

bool routine_clear(Context *context, DeviceMemory *memory, int64_t count, Error *error) {
  enum { THREADS = 256, WORDS_PER_BLOCK = 8 * THREADS };
  static const char CODE[] =
      "GF_INLINE void work(SCOPE, i64 block) {\n"
      "  const i64 end = SMALLER(COUNT, (block + 1) * SHARE);\n"
      "  for (i64 i = block * SHARE + GF_THREAD; i < end; i += THREADS) cleared[i] = 0;\n"
      "}\n";
  Routine routine = {"clear",
                     {CODE},
                     {{"SHARE", WORDS_PER_BLOCK}},
                     {{"COUNT", count}},
                     {{"cleared", DTYPE_U32, memory}},
                     .items = divide_up(count, WORDS_PER_BLOCK),
                     .threads = THREADS};
  return routine_launch(context, &routine, error);
}
