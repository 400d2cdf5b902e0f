/* Chooses a sort by the length of the rows. All but the shortest get a radix sort, from the lowest
 * digit up. */
#include "ops/sort/sort.h"

#include "base/embed.h"
#include "ops/sort/plain.h"
#include "ops/sort/rows.h"
#include "runtime/launch/sizing.h"

EMBED_TEXT(code_sides, "src/ops/sort/device/sides.inc");
EMBED_TEXT(code_compare_all, "src/ops/sort/device/compare_all.inc");
EMBED_TEXT(code_scatter_loops, "src/ops/sort/device/scatter_loops.inc");
EMBED_TEXT(code_rank, "src/ops/sort/device/rank.inc");
EMBED_TEXT(code_sort_tile, "src/ops/sort/device/sort_tile.inc");
EMBED_TEXT(code_sweep, "src/ops/sort/device/sweep.inc");

/* The longest rows in which every pair is compared: by a CPU, and by other devices. */
enum { SHORT_CPU_ROW = 128, SHORT_GPU_ROW = 48 };

/* A block sorts a row of up to TILE_BYTES by itself, with up to TILE_ITEMS for each thread. */
enum { TILE_BYTES = 16 << 10, TILE_ITEMS = 16, WARP = 32 };

/* In a sweep, a thread holds this many bytes of elements and places, in at most SWEEP_ITEMS. */
enum { SWEEP_BYTES = 144, SWEEP_ITEMS = 24, SWEEP_RESIDENT_BLOCKS = 3 };

typedef struct {
  RowSettings rows;
  SortRequest request;
} SortSettings;

typedef struct {
  Context *context;
  const RowSettings *rows;
  SortRequest request;
  int passes;
  DeviceMemory *input, *values, *places;
  Scratch scratch;
} Sort;

static Routine routine_for(const Sort *sort, const char *name, int64_t parts, int64_t part_length,
                           int64_t items) {
  Routine routine = row_routine(sort->rows, sort->input, parts, part_length);
  routine.name = name;
  routine_set(routine.constants, "HAS_VALUES", sort->request.wants_values);
  routine_set(routine.constants, "HAS_PLACES", sort->request.wants_places);
  routine_set(routine.constants, "ITEMS", items);
  routine_set(routine.words, "PASSES", sort->passes);
  routine_add_buffer(&routine, "values", row_bits_dtype(sort->rows), sort->values);
  routine_add_buffer(&routine, "final_places", DTYPE_I64, sort->places);
  return routine;
}

static bool compare_all(const Sort *sort, Error *error) {
  int64_t length = sort->rows->length;
  Routine routine = sort->context->device->target.has_blocks
                        ? routine_for(sort, "sort by comparing", length, 1, 1)
                        : routine_for(sort, "sort by comparing", 1, length, SHORT_CPU_ROW);
  routine.files[1] = code_compare_all;
  return routine_launch(sort->context, &routine, error);
}

static bool sort_tiles(const Sort *sort, Error *error) {
  int64_t capacity = INT64_C(1) << bits_for(sort->rows->length);
  int64_t items = clamp(capacity / WARP, 1, TILE_ITEMS);
  Routine routine = routine_for(sort, "sort tiles", 1, capacity, items);
  routine.files[1] = code_rank;
  routine.files[2] = code_sort_tile;
  routine.threads = (uint32_t)(capacity / items);
  return routine_launch(sort->context, &routine, error);
}

/* Adds the buffers of device/sides.inc. Those that no pass uses are empty. */
static bool add_sides(Sort *sort, Routine *routine, Error *error) {
  DType bits = row_bits_dtype(sort->rows), place = row_count_dtype(sort->rows);
  int64_t moved = sort->passes > 1 ? sort->rows->rows * sort->rows->length : 0;
  bool places_b_fit = sort->values || dtypes[bits].size + dtypes[place].size <= 8;
  routine->files[1] = code_sides;
  return routine_add_scratch(routine, &sort->scratch, "bits_a", bits, moved, error) &&
         routine_add_scratch(routine, &sort->scratch, "places_a", place, sort->places ? moved : 0,
                             error) &&
         routine_add_scratch(routine, &sort->scratch, "places_b", place, places_b_fit ? 0 : moved,
                             error);
}

/* The tiles' posts follow the rows' tables, so that one launch clears both. */
static bool sweep(Sort *sort, Error *error) {
  const RowSettings *rows = sort->rows;
  int64_t bytes = dtypes[rows->dtype].size + (sort->places ? sizeof(uint32_t) : 0);
  int64_t items = clamp(SWEEP_BYTES / bytes, 1, SWEEP_ITEMS);
  int64_t tiles = divide_up(rows->length, items * DIGITS);
  int64_t counters = rows->rows * (sort->passes + tiles) * DIGITS;
  Routine routine = routine_for(sort, "sort sweep", tiles, items * DIGITS, items);
  routine_set(routine.constants, "TABLES", sort->passes);
  routine_set(routine.words, "PASS", 0);
  bool ok = add_sides(sort, &routine, error) &&
            routine_add_scratch(&routine, &sort->scratch, "tables", DTYPE_U32, counters, error) &&
            routine_clear(sort->context, scratch_latest(&sort->scratch), counters, error) &&
            row_count_by_blocks(sort->context, rows, routine, error);
  routine.files[2] = code_rank;
  routine.files[3] = code_sweep;
  routine.threads = DIGITS;
  routine.resident_blocks = SWEEP_RESIDENT_BLOCKS;
  for (int pass = 0; ok && pass < sort->passes; pass++) {
    routine_set(routine.words, "PASS", pass);
    ok = routine_launch(sort->context, &routine, error);
  }
  return ok;
}

static bool sort_by_threads(Sort *sort, Error *error) {
  const RowSettings *rows = sort->rows;
  DType count = row_count_dtype(rows);
  int64_t parts = row_parts_for_threads(sort->context, rows);
  int64_t counters = parts > 1 ? rows->rows * DIGITS : 0;
  Routine routine = routine_for(sort, "sort loops", parts, rows->length / parts, 1);
  routine_set(routine.constants, "TABLES", 1);
  bool ok =
      add_sides(sort, &routine, error) &&
      routine_add_scratch(&routine, &sort->scratch, "tables", count, counters, error) &&
      routine_add_scratch(&routine, &sort->scratch, "part_tables", count, counters * parts, error);
  routine.files[2] = code_scatter_loops;
  for (int pass = 0; ok && pass < (parts > 1 ? sort->passes : 1); pass++) {
    routine_set(routine.words, "PASS", pass);
    ok = (parts == 1 || row_count_by_threads(sort->context, rows, routine, 1, error)) &&
         routine_launch(sort->context, &routine, error);
  }
  return ok;
}

static bool sort_rows(const WholeJob *job, Error *error) {
  const SortSettings *settings = job->settings;
  const RowSettings *rows = &settings->rows;
  SortRequest request = settings->request;
  int size = dtypes[rows->dtype].size;
  Sort sort = {job->context,
               rows,
               request,
               request.key_bytes ? request.key_bytes : size,
               job->operands[0],
               request.wants_values ? job->results[0] : NULL,
               request.wants_places ? job->results[request.wants_values] : NULL,
               {.context = job->context}};
  bool ok;
  if (!context_can_compile(job->context))
    ok = sort_plainly(job, rows->length, NULL, request.wants_values ? job->results[0] : NULL,
                      request.wants_places ? job->results[request.wants_values] : NULL, error);
  else if (rows->length <=
           (job->context->device->target.has_blocks ? SHORT_GPU_ROW : SHORT_CPU_ROW))
    ok = compare_all(&sort, error);
  else if (!row_suits_blocks(job->context, rows))
    ok = sort_by_threads(&sort, error);
  else if (rows->length * (size < 4 ? 4 : size) <= TILE_BYTES)
    ok = sort_tiles(&sort, error);
  else
    ok = sweep(&sort, error);
  scratch_release(&sort.scratch);
  return ok;
}

bool sort_evaluate(Node *node, Error *error) {
  return whole_evaluate(node, sort_rows, error);
}

bool array_sort(Array *const *blanks, const Array *matrix, SortRequest request, Error *error) {
  SortSettings settings = {row_settings_of(matrix, request.descends), request};
  WholeResults *results = &settings.rows.results;
  if (request.wants_values) whole_add_result(results, matrix->dtype, &matrix->shape);
  if (request.wants_places) whole_add_result(results, DTYPE_I64, &matrix->shape);
  return whole_run(OP_SORT, results, sizeof settings, (const Array *[]){matrix, NULL}, blanks,
                   error);
}
