/* A radix select: see device/filters.inc. */
#include "ops/sort/select.h"

#include "base/embed.h"
#include "ops/sort/plain.h"
#include "ops/sort/rows.h"

EMBED_TEXT(code_filters, "src/ops/sort/device/filters.inc");
EMBED_TEXT(code_pick, "src/ops/sort/device/pick.inc");

static bool select_ranks(const WholeJob *job, Error *error) {
  Context *context = job->context;
  const RowSettings *rows = job->settings;
  if (!context_can_compile(context))
    return sort_plainly(job, rows->results.shapes[0].extent[1], job->operands[1], job->results[0],
                        NULL, error);
  bool uses_blocks = row_suits_blocks(context, rows);
  DType count = row_count_dtype(rows);
  int ranks = (int)rows->results.shapes[0].extent[1], passes = dtypes[rows->dtype].size;
  int64_t parts = row_parts_for_threads(context, rows), searches = rows->rows * ranks;
  Scratch scratch = {.context = context};
  Routine counting = row_routine(rows, job->operands[0], parts, rows->length / parts);
  counting.files[1] = code_filters;
  routine_set(counting.constants, "TABLES", ranks);
  routine_add_buffer(&counting, "ranks", DTYPE_I64, job->operands[1]);
  routine_add_buffer(&counting, "values", row_bits_dtype(rows), job->results[0]);
  int64_t counters = searches * passes * DIGITS;
  bool ok = routine_add_scratch(&counting, &scratch, "searches", DTYPE_I64, 2 * searches * passes,
                                error) &&
            routine_add_scratch(&counting, &scratch, "tables", count, counters, error) &&
            (uses_blocks ? routine_clear(context, scratch_latest(&scratch), counters, error)
                         : routine_add_scratch(&counting, &scratch, "part_tables", count,
                                               searches * parts * DIGITS, error));
  for (int pass = passes - 1; ok && pass >= 0; pass--) {
    routine_set(counting.words, "PASS", pass);
    Routine picking = counting;
    picking.name = "select";
    picking.files[2] = code_pick;
    picking.items = searches;
    picking.item_length = DIGITS;
    ok = (uses_blocks ? row_count_by_blocks(context, rows, counting, error)
                      : row_count_by_threads(context, rows, counting, ranks, error)) &&
         routine_launch(context, &picking, error);
  }
  scratch_release(&scratch);
  return ok;
}

bool select_evaluate(Node *node, Error *error) {
  return whole_evaluate(node, select_ranks, error);
}

bool array_select_ranks(Array *blank, const Array *matrix, const Array *ranks, Error *error) {
  RowSettings rows = row_settings_of(matrix, false);
  whole_add_result(&rows.results, matrix->dtype, &ranks->shape);
  return whole_run(OP_SELECT, &rows.results, sizeof rows, (const Array *[]){matrix, ranks, NULL},
                   &blank, error);
}
