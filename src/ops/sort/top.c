/* Each part of a row gives its own first elements. Those form a shorter row, in which ties are
 * still in their original order, and that is searched in turn. */
#include "ops/sort/top.h"

#include "base/embed.h"
#include "ops/sort/plain.h"
#include "ops/sort/rows.h"
#include "runtime/launch/sizing.h"

EMBED_TEXT(code_top_warps, "src/ops/sort/device/top_warps.inc");
EMBED_TEXT(code_top_loops, "src/ops/sort/device/top_loops.inc");

enum { WARPS_PER_BLOCK = 4, WARPS_PER_PROCESSOR = 64, LEAST_PART = 1 << 10, MAX_PART = 1 << 29 };

static int64_t count_parts(const Context *context, const RowSettings *rows) {
  if (!context_has_warps(context)) return row_parts_for_threads(context, rows);
  int64_t wanted = (int64_t)context->device->processors * WARPS_PER_PROCESSOR / rows->rows;
  return clamp(rows->length / LEAST_PART, 1, wanted + divide_up(rows->length, MAX_PART));
}

/* `input_places` is NULL for the operand itself. */
static bool find_top(const WholeJob *job, RowSettings rows, DeviceMemory *input,
                     DeviceMemory *input_places, Error *error) {
  Context *context = job->context;
  DType bits = row_bits_dtype(&rows);
  int64_t count = rows.results.shapes[0].extent[1], parts = count_parts(context, &rows);
  Scratch scratch = {.context = context};
  Routine routine = row_routine(&rows, input, parts, rows.length / parts);
  routine_set(routine.constants, "MAX_COUNT", MAX_TOP_COUNT);
  routine_set(routine.words, "COUNT", count);
  routine_set(routine.words, "HAS_INPUT_PLACES", input_places != NULL);
  routine_add_buffer(&routine, "input_places", DTYPE_I64, input_places);
  routine.name = "top";
  routine.files[1] = context_has_warps(context) ? code_top_warps : code_top_loops;
  if (context_has_warps(context)) {
    routine.items = divide_up(routine.items, WARPS_PER_BLOCK);
    routine.threads = WARPS_PER_BLOCK * 32;
  }
  if (parts == 1) {
    routine_add_buffer(&routine, "values", bits, job->results[0]);
    routine_add_buffer(&routine, "final_places", DTYPE_I64, job->results[1]);
    return routine_launch(context, &routine, error);
  }
  rows.length = parts * count;
  int64_t total = rows.rows * rows.length;
  bool ok = routine_add_scratch(&routine, &scratch, "values", bits, total, error) &&
            routine_add_scratch(&routine, &scratch, "final_places", DTYPE_I64, total, error) &&
            routine_launch(context, &routine, error) &&
            find_top(job, rows, scratch.buffers[0]->block.memory, scratch_latest(&scratch), error);
  scratch_release(&scratch);
  return ok;
}

static bool find_tops(const WholeJob *job, Error *error) {
  const RowSettings *rows = job->settings;
  if (!context_can_compile(job->context))
    return sort_plainly(job, rows->results.shapes[0].extent[1], NULL, job->results[0],
                        job->results[1], error);
  return find_top(job, *rows, job->operands[0], NULL, error);
}

bool top_evaluate(Node *node, Error *error) {
  return whole_evaluate(node, find_tops, error);
}

bool array_top(Array *const *blanks, const Array *matrix, int count, bool descends, Error *error) {
  RowSettings rows = row_settings_of(matrix, descends);
  Shape shape = {2, {rows.rows, count}};
  whole_add_result(&rows.results, matrix->dtype, &shape);
  whole_add_result(&rows.results, DTYPE_I64, &shape);
  return whole_run(OP_TOP, &rows.results, sizeof rows, (const Array *[]){matrix, NULL}, blanks,
                   error);
}
