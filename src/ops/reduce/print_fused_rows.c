/* Prints the kernel of the fused rows schedule. */
#include "ops/reduce/print_fused_rows.h"

#include "base/embed.h"
#include "ops/reduce/print_parts.h"

EMBED_TEXT(rows_exchange, "src/ops/reduce/device/exchange.inc");
EMBED_TEXT(rows_threads, "src/ops/reduce/device/rows_threads.inc");
EMBED_TEXT(rows_block_stage, "src/ops/reduce/device/rows_block_stage.inc");
EMBED_TEXT(rows_loop_stage, "src/ops/reduce/device/rows_loop_stage.inc");

enum { NEVER = 0xFF };

typedef struct {
  Printer *printer;
  Text *out;
  const Kernel *kernel;
  const RowsPlan *plan;
  bool has_blocks;
  uint32_t stored; /* the number of results that are stored */
  /* For each leaf, the stage that loads it. Two extra stage numbers are for leaves that only the
   * stored results need: the first loads a whole tile, and the second loads each vector just before
   * its use. */
  uint8_t *loaded_by;
} Rows;

static uint32_t wire_count(const Kernel *kernel, uint32_t step) {
  bool is_last = step + 1 == kernel->steps.count;
  return (is_last ? kernel->wires.count : kernel->steps.items[step + 1].first_wire) -
         kernel->steps.items[step].first_wire;
}

static void note_use(const Rows *rows, uint8_t *step_is_seen, Wire wire, uint32_t stage) {
  if (wire.step == FROM_LEAF) {
    if (rows->loaded_by[wire.index] == NEVER) rows->loaded_by[wire.index] = (uint8_t)stage;
    return;
  }
  if (step_is_seen[wire.step]) return;
  step_is_seen[wire.step] = true;
  const Wire *inputs = rows->kernel->wires.items + rows->kernel->steps.items[wire.step].first_wire;
  for (uint32_t i = 0; i < wire_count(rows->kernel, (uint32_t)wire.step); i++)
    note_use(rows, step_is_seen, inputs[i], stage);
}

/* Each leaf is loaded by the first stage that needs it, so that it takes no registers before
 * then. */
static void find_first_uses(Rows *rows) {
  const Kernel *kernel = rows->kernel;
  const RowsPlan *plan = rows->plan;
  uint8_t *step_is_seen = ARENA_NEW(rows->out->arena, uint8_t, kernel->steps.count);
  rows->loaded_by = ARENA_NEW(rows->out->arena, uint8_t, kernel->leaves.count);
  for (uint32_t i = 0; i < kernel->leaves.count; i++) rows->loaded_by[i] = NEVER;
  for (uint32_t i = 0; i < plan->stage_count; i++)
    note_use(rows, step_is_seen, kernel->results.items[rows->stored + i], i);
  for (uint32_t i = 0; i < rows->stored; i++)
    note_use(rows, step_is_seen, kernel->results.items[i], plan->stage_count);
  /* A leaf that is the same for all rows is in the cache, so it need not be loaded early. */
  for (uint32_t i = 0; i < kernel->leaves.count; i++) {
    const Address *address = &plan->walk->addresses.items[i];
    if (rows->loaded_by[i] == plan->stage_count && address->layout != LAYOUT_FLAT &&
        !(address->moves & 1))
      rows->loaded_by[i]++;
  }
  for (const RowStage *stage = plan->stages; stage < plan->stages + plan->stage_count; stage++) {
    rows->loaded_by[stage->leaf] = NEVER;
    if (stage->kept) rows->loaded_by[stage->kept] = NEVER;
  }
}

static const char *element_of(const Rows *rows, uint32_t operand, const char *along) {
  const Walk *walk = rows->plan->walk;
  return address_element(rows->printer, walk, &walk->addresses.items[operand], along);
}

static void print_constants(const Rows *rows) {
  static const char *const WORDS[] = {ROW_WORDS(WORD_NAME)};
  Text *out = rows->out;
  const RowsPlan *plan = rows->plan;
  for (uint32_t i = 0; i < COUNT_OF(WORDS); i++)
    print_macro(out, WORDS[i], "w[%u]", plan->first_word + i);
  print_macro(out, "IS_ACROSS", "%d", plan->lanes_across > 0);
  if (plan->lanes_across > 0) print_macro(out, "LANES", "%u", plan->lanes_across);
  if (plan->is_full) print_macro(out, "LENGTH", "%u", plan->lanes_across * plan->unroll);
  print_macro(out, "LAST_COORDINATE", "c%d", plan->walk->rank - 1);
  print_macro(out, "THREADS", "%u", plan->threads);
  print_macro(out, "VECTOR", "%u", plan->vector);
  print_macro(out, "UNROLL", "%u", plan->unroll);
  print_macro(out, "ROWS", "%u", plan->rows);
  print_macro(out, "STAGED", "%u",
              plan->is_staged ? SHARED_THREADS * plan->rows * plan->vector * plan->unroll : 0);
  print_macro(out, "POSTS", "%d", plan->persistent > 0);
  print_macro(out, "PERSISTENT", "b%u", plan->persistent);
  print_macro(out, "STAGES", "%u", plan->stage_count);
  print_macro(out, "WARP", "%d", ROW_WARP);
  print_macro(out, "CHAIN", "%d", ROW_CHAIN);
  print_macro(out, "MAX_STATE_WORDS", "%d", MAX_STATE_WORDS);
}

static void print_compute(const Rows *rows) {
  Text *out = rows->out;
  const Kernel *kernel = rows->kernel;
  text_print(out, "typedef struct { ");
  for (uint32_t i = 0; i < kernel->results.count; i++)
    text_print(out, "%s y%u; ", result_type_name(kernel, i), i);
  text_print(out, "} Results;\n\n");
  text_line(out, "GF_INLINE Results compute(SCOPE, Leaves x) {");
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    text_line(out, "const %s x%u = x.x%u;", leaf_type_name(kernel, i), i, i);
  for (uint32_t i = 0; i < kernel->results.count; i++)
    text_line(out, "%s y%u;", result_type_name(kernel, i), i);
  print_element_call(rows->printer, kernel, "", "1");
  text_print(out, "  const Results y = {");
  for (uint32_t i = 0; i < kernel->results.count; i++) text_print(out, "y%u, ", i);
  text_print(out, "};\n");
  text_line(out, "return y;");
  text_line(out, "}\n");
}

/* On a GPU, the leaves that earlier stages loaded are still in registers. The CPU loads them
 * again. */
static void print_loaders(const Rows *rows, uint32_t stage) {
  Text *out = rows->out;
  const Kernel *kernel = rows->kernel;
  text_line(out, "GF_INLINE void load%u(SCOPE, Cursor at, Index j, Leaves *x) {", stage);
  text_line(out, "OPEN(at);");
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    if (rows->has_blocks ? rows->loaded_by[i] == stage : rows->loaded_by[i] <= stage)
      text_line(out, "x->x%u = %s;", i, element_of(rows, i, "j"));
  text_line(out, "}\n");
  if (!rows->has_blocks) return;
  text_line(out, "GF_INLINE void load_vector%u(SCOPE, Cursor at, Leaves *x) {", stage);
  text_line(out, "OPEN(at);");
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    if (rows->loaded_by[i] == stage)
      print_vector_move(rows->printer, kernel, rows->plan->walk, i, rows->plan->vector,
                        arena_format(out->arena, "x[j].x%u", i));
  text_line(out, "}\n");
}

static void print_storers(const Rows *rows) {
  Text *out = rows->out;
  uint32_t leaves = rows->kernel->leaves.count;
  text_print(out, "typedef struct { %s", rows->stored ? "" : "u8 none; ");
  for (uint32_t i = 0; i < rows->stored; i++)
    text_print(out, "%s y%u; ", result_type_name(rows->kernel, i), i);
  text_print(out, "} Stored;\n#define STORED(y) {");
  for (uint32_t i = 0; i < rows->stored; i++) text_print(out, "%s(y).y%u", i ? ", " : "", i);
  text_print(out, "%s}\n\n", rows->stored ? "" : "0");
  text_line(out, "GF_INLINE void store(SCOPE, Cursor at, Index j, Stored y) {");
  text_line(out, "OPEN(at);");
  for (uint32_t i = 0; i < rows->stored; i++)
    text_line(out, "%s = y.y%u;", element_of(rows, leaves + i, "j"), i);
  text_line(out, "}\n");
  if (!rows->has_blocks) return;
  text_line(out, "GF_INLINE void store_vector(SCOPE, Cursor at, const Results *y) {");
  text_line(out, "OPEN(at);");
  for (uint32_t i = 0; i < rows->stored; i++)
    print_vector_move(rows->printer, rows->kernel, rows->plan->walk, leaves + i, rows->plan->vector,
                      arena_format(out->arena, "y[j].y%u", i));
  text_line(out, "}\n");
}

/* Every stage includes the same files. Macros append the stage's number to the names that they
 * define. */
static void print_stage(const Rows *rows, uint32_t number) {
  static const char *const NAMES[] = {
      "Value",         "Total",      "Result",          "State",      "make_state", "identity",
      "lift",          "combine",    "combine_next",    "post",       "await",      "finish",
      "store_reduced", "load",       "load_vector",     "StateWords", "state_of",   "stage",
      "reduce_warp",   "reduce_row", "reduce_in_memory"};
  Text *out = rows->out;
  const RowStage *stage = &rows->plan->stages[number];
  for (size_t i = 0; i < COUNT_OF(NAMES); i++) print_macro(out, NAMES[i], "%s%u", NAMES[i], number);
  print_macro(out, "STAGE", "%u", number);
  print_macro(out, "INPUT", "y%u", rows->stored + number);
  print_macro(out, "OUTPUT", "x%u", stage->leaf);
  print_states(out, &stage->state, reduce_depends_on_order(stage->state.kind));
  text_line(out, "GF_INLINE void store_reduced(SCOPE, Cursor at, Result result) {");
  text_line(out, "OPEN(at);");
  if (stage->is_stored) text_line(out, "%s = result;", element_of(rows, stage->leaf, NULL));
  text_line(out, "}\n");
  print_macro(out, "IS_DUPLICATE", "%d", stage->original != stage->leaf);
  print_macro(out, "KEEPS_INPUT", "%d", stage->kept > 0);
  if (stage->kept) {
    print_macro(out, "KEPT", "x%u", stage->kept);
    print_macro(out, "TO_KEPT", "gf_store_%s", leaf_type_name(rows->kernel, stage->kept));
  }
  print_macro(out, "ORIGINAL", "x%u", stage->original);
  if (rows->has_blocks) print_file(out, rows_exchange);
  print_file(out, rows->has_blocks ? rows_block_stage : rows_loop_stage);
}

static void print_block_schedule(const Rows *rows) {
  Text *out = rows->out;
  uint32_t stages = rows->plan->stage_count;
  text_line(out, "GF_INLINE void schedule(SCOPE, bool packed, GF_LOCAL u64 *shared, GF_LOCAL "
                 "Stored *staged) {");
  text_line(out, "Role roles[ROWS];");
  text_line(out, "GF_UNROLL for (int row = 0; row < ROWS; row++) roles[row] = "
                 "thread_role(IN_SCOPE, packed, row);");
  text_line(out, "Leaves tiles[ROWS][TILE] = {{{0}}};");
  for (uint32_t i = 0; i <= stages; i++) {
    text_line(out, "EACH_ROW(LOAD_TILE(load%u, load_vector%u, 0, TILE))", i, i);
    if (i < stages)
      text_line(out, "EACH_ROW(stage%u(IN_SCOPE, role, x, shared + SHARED_OFFSET(%u)))", i, i);
  }
  text_line(out, "EACH_ROW(GF_UNROLL for (int first = 0; first < TILE; first += VECTOR) {");
  text_line(out, "LOAD_TILE(load%u, load_vector%u, first, first + VECTOR);", stages + 1,
            stages + 1);
  text_line(out, "if (!store_results(IN_SCOPE, role, x, first, staged)) break;");
  text_line(out, "})");
  text_line(out, "if (STAGED) store_staged(IN_SCOPE, staged);");
  text_line(out, "}\n");
}

static void print_block_body(const Rows *rows) {
  text_line(rows->out, "GF_SHARED u64 shared[SHARED_WORDS];");
  text_line(rows->out, "GF_SHARED Stored staged[LARGER(STAGED, 1)];");
  text_line(rows->out, "if (IS_PACKED) schedule(IN_SCOPE, true, shared, staged);");
  text_line(rows->out, "else schedule(IN_SCOPE, false, shared, staged);");
}

static void print_loop_body(const Rows *rows) {
  Text *out = rows->out;
  text_line(out, "for (i64 line = first; line < end; line++) {");
  text_line(out, "const Cursor at = locate(w, line, 0);");
  text_line(out, "Leaves known = {0};");
  for (uint32_t i = 0; i < rows->plan->stage_count; i++)
    text_line(out, "stage%u(IN_SCOPE, at, &known);", i);
  text_line(out, "GF_INDEPENDENT for (i64 j = 0; j < LENGTH; j++) {");
  text_line(out, "Leaves x = known;");
  text_line(out, "load%u(IN_SCOPE, at, j, &x);", rows->plan->stage_count + 1);
  text_line(out, "const Results y = compute(IN_SCOPE, x);");
  text_line(out, "store(IN_SCOPE, at, j, (Stored)STORED(y));");
  text_line(out, "}");
  text_line(out, "}");
}

void print_rows(Printer *printer, const Kernel *kernel, const void *rows_plan) {
  const RowsPlan *plan = rows_plan;
  const Walk *walk = plan->walk;
  Text *out = &printer->text;
  Rows rows = {printer,
               out,
               kernel,
               plan,
               printer->target->has_blocks,
               kernel->results.count - plan->stage_count,
               NULL};
  find_first_uses(&rows);
  printer->shares_operands = true;
  print_element_function(printer, kernel);
  print_index_type(printer, walk);
  print_constants(&rows);
  print_scope(out, kernel);
  print_cursor(printer, walk, walk->rank - 1, false);
  print_leaves_type(out, kernel);
  print_compute(&rows);
  for (uint32_t i = 0; i < plan->stage_count + 2; i++) print_loaders(&rows, i);
  print_storers(&rows);
  if (rows.has_blocks) {
    print_alignment_test(out, kernel, walk, walk->addresses.count, plan->vector);
    print_file(out, rows_threads);
  }
  for (uint32_t i = 0; i < plan->stage_count; i++) print_stage(&rows, i);
  if (rows.has_blocks) print_block_schedule(&rows);
  print_entry_start(printer, kernel, plan->threads);
  text_line(out, "u64 *faults = 0;");
  (rows.has_blocks ? print_block_body : print_loop_body)(&rows);
  print_entry_end(printer, kernel);
}
