/* Prints, caches and launches fixed kernels. */
#include "runtime/launch/fixed.h"

#include "base/embed.h"
#include "runtime/launch/kernel_cache.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/sizing.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

EMBED_TEXT(elements_code, "src/runtime/launch/device/elements.inc");

enum { MOST_BUFFERS = 496 };

#define IR_OP_SPELLING(op, name, arity, class, derivatives) " IR_" #op ","

typedef struct {
  Arena arena;
  const Target *target;
  const FixedKernel *fixed;
  uint32_t buffers;
  Text source;
} Printing;

uint32_t fixed_buffer_limit(const Target *target) {
  uint32_t room = target->max_argument_bytes / sizeof(int64_t) - FIXED_WORDS;
  return target->has_blocks && room > MOST_BUFFERS ? MOST_BUFFERS : room;
}

static void print_names(Text *out) {
  text_print(out, "enum {%s };\nenum {", IR_OPERATIONS(IR_OP_SPELLING));
  for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    text_print(out, " DTYPE_");
    for (const char *letter = dtypes[dtype].name; *letter; letter++)
      text_print(out, "%c", toupper((unsigned char)*letter));
    text_print(out, ",");
  }
  text_line(out, " };");
}

static void print_fixed(Printer *printer, const Kernel *kernel, const void *plan) {
  const FixedKernel *fixed = plan;
  Text *out = &printer->text;
  print_names(out);
  print_macro(out, "THREADS", "%u", fixed->block_threads);
  text_line(out, "typedef GF_GLOBAL u8 *const *Buffers;");
  print_file(out, elements_code);
  for (int i = 0; i < MAX_FIXED_FILES && fixed->files[i]; i++) print_file(out, fixed->files[i]);
  printer->resident_blocks = fixed->resident_blocks;
  print_entry_start(printer, kernel, fixed->block_threads);
  text_print(out, "  GF_GLOBAL u8 *const buffers[] = {");
  for (uint32_t i = 0; i < kernel->buffers.count; i++) text_print(out, "b%u, ", i);
  text_line(out, "};");
  text_line(out, "work(buffers, w, (i64)GF_BLOCK * GF_BLOCK_SIZE + GF_THREAD);");
  print_entry_end(printer, kernel);
}

static void print_source(void *context) {
  Printing *printing = context;
  if (!printing->target->has_f64 || !printing->target->has_atomics64)
    arena_raise(&printing->arena, "this function needs a device with f64 and 64-bit atomics");
  Kernel kernel = {.status_buffer = NO_BUFFER, .word_count = FIXED_WORDS};
  while (kernel.buffers.count < printing->buffers)
    VEC_PUSH(&printing->arena, kernel.buffers, DTYPE_U8);
  printing->source =
      kernel_source(&printing->arena, printing->target, &kernel, print_fixed, printing->fixed);
}

static char *source_for(const FixedKernel *fixed, const Target *target, uint32_t buffers,
                        Error *error) {
  Printing printing = {.target = target, .fixed = fixed, .buffers = buffers};
  char *text = NULL;
  if (arena_run(&printing.arena, print_source, &printing, error) &&
      !(text = strdup(printing.source.chars)))
    error_no_memory(error);
  arena_free(&printing.arena);
  return text;
}

char *fixed_source(const FixedKernel *fixed, const Target *target, Error *error) {
  return source_for(fixed, target, FEW_FIXED_BUFFERS, error);
}

static DeviceKernel *find_or_load(Context *context, const FixedKernel *fixed, uint32_t buffers,
                                  Error *error) {
  const Target *target = &context->device->target;
  uint64_t words[] = {(uintptr_t)fixed, target->has_blocks ? buffers : 0, (uintptr_t)print_fixed};
  KernelKey key = {words, COUNT_OF(words)};
  DeviceKernel *loaded = kernel_cache_find(context, key);
  if (loaded) return loaded;
  if (!target->has_blocks)
    return kernel_cache_load(context, key, &(KernelSource){.native = fixed->native}, error);
  char *text = source_for(fixed, target, buffers, error);
  if (!text) return NULL;
  KernelSource source = kernel_source_of(text);
  loaded = kernel_cache_load(context, key, &source, error);
  free(text);
  return loaded;
}

bool fixed_launch(Context *context, const FixedKernel *fixed, const FixedLaunch *given,
                  Error *error) {
  Device *device = context->device;
  uint32_t limit = fixed_buffer_limit(&device->target);
  if (given->buffer_count > limit)
    return error_set(error, "a kernel would take %u arrays, but this device allows %u",
                     given->buffer_count, limit);
  DeviceMemory *padded[MOST_BUFFERS];
  Launch launch = {{given->threads, 1, 1},   {given->grain, 1, 1}, given->buffers,
                   (int)given->buffer_count, given->words,         sizeof given->words,
                   .polls = given->polls};
  if (device->target.has_blocks) {
    launch.buffer_count = given->buffer_count <= FEW_FIXED_BUFFERS ? FEW_FIXED_BUFFERS : (int)limit;
    for (int i = 0; i < launch.buffer_count; i++)
      padded[i] = given->buffers[(uint32_t)i < given->buffer_count ? i : 0];
    launch.buffers = padded;
    launch.block[0] = given->is_sparse ? 1 : fixed->block_threads;
  }
  DeviceKernel *kernel = find_or_load(context, fixed, (uint32_t)launch.buffer_count, error);
  if (!kernel) return false;
  uint32_t most = device->functions->block_limit ? device->functions->block_limit(kernel)
                                                 : device->target.max_block_threads;
  if (device->target.has_blocks) {
    while (launch.block[0] > most && launch.block[0] > 1) launch.block[0] /= 2;
    launch.grid[0] = divide_up(given->threads, launch.block[0]);
  }
  if (!device->functions->launch(device, kernel, &launch, error)) return false;
  runtime_count_launch(context->runtime, fixed->name);
  return true;
}
