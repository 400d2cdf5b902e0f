/* Launches tally.inc. */
#include "ops/index/tally.h"

#include "base/embed.h"
#include "ops/routine.h"
#include "runtime/launch/sizing.h"

EMBED_TEXT(code_tally, "src/ops/index/device/tally.inc");

enum { ENTRIES = 8192, THREADS = 512, BLOCKS_PER_PROCESSOR = 4, MAX_PART = 1 << 30 };

typedef struct {
  WholeResults results;
  DType dtype;
  int64_t length;
} TallySettings;

bool tally_suits(const Array *bins, int64_t bin_count) {
  return bin_count < ENTRIES && bins->shape.extent[0] > 0 &&
         context_has_warps(array_buffer(bins)->context);
}

bool array_tally(Array *blank, const Array *bins, int64_t bin_count, Error *error) {
  TallySettings settings = {.dtype = bins->dtype, .length = bins->shape.extent[0]};
  whole_add_result(&settings.results, DTYPE_I64, &(Shape){1, {bin_count + 1}});
  return whole_run(OP_TALLY, &settings.results, sizeof settings, (const Array *[]){bins, NULL},
                   &blank, error);
}

static bool tally(const WholeJob *job, Error *error) {
  const TallySettings *settings = job->settings;
  int64_t entries = settings->results.shapes[0].extent[0];
  int64_t blocks = (int64_t)job->context->device->processors * BLOCKS_PER_PROCESSOR;
  int64_t part = clamp(divide_up(settings->length, blocks * THREADS) * THREADS, ENTRIES, MAX_PART);
  Routine routine = {
      "tally",
      {code_tally},
      {{"ENTRIES", ENTRIES}},
      {{"LENGTH", settings->length}, {"PART_LENGTH", part}, {"BIN_COUNT", entries - 1}},
      {{"bins", settings->dtype, job->operands[0]}, {"totals", DTYPE_U64, job->results[0]}},
      .items = divide_up(settings->length, part),
      .threads = THREADS};
  return routine_clear(job->context, job->results[0], 2 * entries, error) &&
         routine_launch(job->context, &routine, error);
}

bool tally_evaluate(Node *node, Error *error) {
  return whole_evaluate(node, tally, error);
}
