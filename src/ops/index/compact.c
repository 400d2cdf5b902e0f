/* Stream compaction. The mask is packed into words of 32 bits. A running sum of their bit counts
 * then says where each word's elements go. */
#include "ops/index/compact.h"

#include "base/embed.h"
#include "ops/index/copies.h"
#include "ops/reduce/builtin.h"
#include "ops/routine.h"
#include "ops/transfer/transfer.h"
#include "os/workers.h"
#include "runtime/launch/sizing.h"

#include <string.h>

EMBED_TEXT(code_pack, "src/ops/index/device/pack.inc");
EMBED_TEXT(code_compact, "src/ops/index/device/compact.inc");

enum { WORD_BITS = 32, THREADS = 256, ITEMS = 8, GRAIN_WORDS = 1 << 11 };

typedef struct {
  WholeResults results;
  enum { PACK, PICK_ELEMENTS, PICK_COORDINATES } task;
  int64_t length;
  int64_t stride, extent; /* of the axis, for coordinates */
} CompactSettings;

static void pack_words(const void *context, int64_t first, int64_t end) {
  const WholeJob *job = context;
  int64_t length = ((const CompactSettings *)job->settings)->length;
  for (int64_t word = first; word < end; word++) {
    uint8_t flags[WORD_BITS] = {0};
    const uint8_t *from = (const uint8_t *)job->operands[0] + word * WORD_BITS;
    if (length - word * WORD_BITS < WORD_BITS) from = memcpy(flags, from, length % WORD_BITS);
    uint32_t bits = 0;
    for (int i = 0; i < WORD_BITS; i += 8) {
      const uint64_t low = UINT64_C(0x7F7F7F7F7F7F7F7F);
      uint64_t eight;
      memcpy(&eight, from + i, sizeof eight);
      bits |=
          (uint32_t)(((((eight & low) + low) | eight) & ~low) * UINT64_C(0x0002040810204081) >> 56)
          << i;
    }
    ((uint32_t *)job->results[0])[word] = bits;
    ((uint8_t *)job->results[1])[word] = (uint8_t)__builtin_popcount(bits);
  }
}

#define PICK(Type, element) \
  for (int64_t word = first; word < end; word++) \
    for (uint32_t bits = ((const uint32_t *)job->operands[0])[word]; bits; bits &= bits - 1) { \
      int64_t i = word * WORD_BITS + __builtin_ctz(bits); \
      ((Type *)job->results[0])[place++] = (element); \
    }

#define PICK_ELEMENTS_OF(Type) PICK(Type, ((const Type *)job->operands[2])[i])

static void pick_words(const void *context, int64_t first, int64_t end) {
  const WholeJob *job = context;
  const CompactSettings *settings = job->settings;
  int64_t place = first ? ((const int64_t *)job->operands[1])[first - 1] : 0;
  switch (settings->task == PICK_ELEMENTS ? dtypes[settings->results.dtypes[0]].size : 0) {
  case 1: PICK_ELEMENTS_OF(uint8_t) break;
  case 2: PICK_ELEMENTS_OF(uint16_t) break;
  case 4: PICK_ELEMENTS_OF(uint32_t) break;
  case 8: PICK_ELEMENTS_OF(uint64_t) break;
  case 16: PICK_ELEMENTS_OF(__uint128_t) break;
  default:
    PICK(int64_t,
         1 + (settings->extent == settings->length ? i : i / settings->stride % settings->extent))
  }
}

static bool compact(const WholeJob *job, Error *error) {
  static const DType OF_SIZE[] = {
      [1] = DTYPE_U8, [2] = DTYPE_U16, [4] = DTYPE_U32, [8] = DTYPE_U64, [16] = DTYPE_C128};
  const CompactSettings *settings = job->settings;
  const Target *target = &job->context->device->target;
  int64_t words = divide_up(settings->length, WORD_BITS);
  if (!target->has_blocks) {
    workers_run(settings->task == PACK ? pack_words : pick_words, job, words, GRAIN_WORDS);
    runtime_count_launch(job->context->runtime, settings->task == PACK ? "pack" : "pick");
    return true;
  }
  if (settings->task == PACK)
    return routine_launch(job->context,
                          &(Routine){"pack",
                                     {code_pack},
                                     .words = {{"LENGTH", settings->length}},
                                     {{"flags", DTYPE_U8, job->operands[0]},
                                      {"masks", DTYPE_U32, job->results[0]},
                                      {"counts", DTYPE_U8, job->results[1]}},
                                     .items = words,
                                     .item_length = WORD_BITS},
                          error);
  DType moved = OF_SIZE[dtypes[settings->results.dtypes[0]].size];
  uint32_t threads = (uint32_t)clamp(target->max_block_threads, 1, THREADS);
  int64_t items = threads % WORD_BITS ? WORD_BITS : dtypes[moved].size < 8 ? 2 * ITEMS : ITEMS;
  bool has_values = settings->task == PICK_ELEMENTS;
  Routine routine = {
      "pick",
      {code_compact},
      {{"ITEMS", items}, {"HAS_VALUES", has_values}},
      {{"LENGTH", settings->length}, {"STRIDE", settings->stride}, {"EXTENT", settings->extent}},
      {{"masks", DTYPE_U32, job->operands[0]},
       {"ends", DTYPE_I64, job->operands[1]},
       {"values", moved, job->operands[has_values ? 2 : 1]},
       {"picked", moved, job->results[0]}},
      .items = divide_up(settings->length, threads * items),
      .threads = threads};
  return routine_launch(job->context, &routine, error);
}

bool compact_evaluate(Node *node, Error *error) {
  return whole_evaluate(node, compact, error);
}

/* A packed mask, and for each word the number of bits that are set up to its end. */
typedef struct {
  Array masks, ends;
  int64_t count;
} Selection;

static bool pack(Selection *selection, const Array *mask, Error *error) {
  CompactSettings settings = {.task = PACK, .length = shape_size(&mask->shape)};
  if (settings.length == 0) return array_check_live(mask, error);
  Shape words = {1, {divide_up(settings.length, WORD_BITS)}};
  whole_add_result(&settings.results, DTYPE_U32, &words);
  whole_add_result(&settings.results, DTYPE_U8, &words);
  Array cast = {0}, counts = {0};
  bool ok = (mask->dtype == DTYPE_BOOL || array_cast(&cast, mask, DTYPE_BOOL, error)) &&
            whole_run(OP_COMPACT, &settings.results, sizeof settings,
                      (const Array *[]){cast.storage ? &cast : mask, NULL},
                      (Array *[]){&selection->masks, &counts}, error) &&
            array_accumulate(&selection->ends, &counts, METHOD_SUM, 0, error);
  array_release(&cast);
  array_release(&counts);
  Array last = selection->ends;
  if (ok) array_select(&last, 0, words.extent[0] - 1);
  return ok && array_download(&last, &selection->count, error);
}

static bool pick(Array *blank, const Selection *selection, CompactSettings settings,
                 const Array *array, Error *error) {
  Shape shape = {1, {selection->count}};
  bool has_values = settings.task == PICK_ELEMENTS;
  DType dtype = has_values ? array->dtype : DTYPE_I64;
  if (selection->count == 0)
    return array_create(blank, array_buffer(array)->context, dtype, &shape, NULL, error);
  settings.length = shape_size(&array->shape);
  whole_add_result(&settings.results, dtype, &shape);
  return whole_run(
      OP_COMPACT, &settings.results, sizeof settings,
      (const Array *[]){&selection->masks, &selection->ends, has_values ? array : NULL, NULL},
      &blank, error);
}

static void selection_release(Selection *selection) {
  array_release(&selection->masks);
  array_release(&selection->ends);
}

bool array_compact(Array *blank, const Array *array, const Array *mask, Error *error) {
  Selection selection = {0};
  bool ok = array_check_live(array, error) && pack(&selection, mask, error) &&
            pick(blank, &selection, (CompactSettings){.task = PICK_ELEMENTS}, array, error);
  selection_release(&selection);
  return ok;
}

bool array_nonzero(Array *const *blanks, const Array *array, Error *error) {
  Selection selection = {0};
  Shape shape = array->shape.ndim > 0 ? array->shape : (Shape){1, {1}};
  bool ok = pack(&selection, array, error);
  for (int64_t axis = shape.ndim, stride = 1; ok && axis-- > 0; stride *= shape.extent[axis])
    ok = pick(
        blanks[axis], &selection,
        (CompactSettings){.task = PICK_COORDINATES, .stride = stride, .extent = shape.extent[axis]},
        array, error);
  for (int axis = 0; !ok && axis < shape.ndim; axis++) array_release(blanks[axis]);
  selection_release(&selection);
  return ok;
}
