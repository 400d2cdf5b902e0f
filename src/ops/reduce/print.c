/* Prints the macros and accessors that the files in device/ use, then those files and the entry. */
#include "ops/reduce/print.h"

#include "base/embed.h"
#include "ops/reduce/print_parts.h"

EMBED_TEXT(code_exchange, "src/ops/reduce/device/exchange.inc");
EMBED_TEXT(code_threads, "src/ops/reduce/device/threads.inc");
EMBED_TEXT(code_reduce_blocks, "src/ops/reduce/device/reduce_blocks.inc");
EMBED_TEXT(code_reduce_loops, "src/ops/reduce/device/reduce_loops.inc");
EMBED_TEXT(code_scan_totals, "src/ops/reduce/device/scan_totals.inc");
EMBED_TEXT(code_scan_tiles, "src/ops/reduce/device/scan_tiles.inc");
EMBED_TEXT(code_scan_stores, "src/ops/reduce/device/scan_stores.inc");
EMBED_TEXT(code_scan_rows, "src/ops/reduce/device/scan_rows.inc");
EMBED_TEXT(code_scan_lines, "src/ops/reduce/device/scan_lines.inc");
EMBED_TEXT(code_line_parts, "src/ops/reduce/device/line_parts.inc");
EMBED_TEXT(code_left_fold, "src/ops/reduce/device/left_fold.inc");
EMBED_TEXT(code_sequential, "src/ops/reduce/device/sequential.inc");
EMBED_TEXT(code_checked_parts, "src/ops/reduce/device/checked_parts.inc");

static const char *const SCHEDULE_FILES[][5] = {
    [SCHEDULE_REDUCE_BLOCKS] = {code_exchange, code_threads, code_reduce_blocks},
    [SCHEDULE_REDUCE_LOOPS] = {code_reduce_loops},
    [SCHEDULE_SCAN_TILES] = {code_exchange, code_threads, code_scan_stores, code_scan_totals,
                             code_scan_tiles},
    [SCHEDULE_SCAN_ROWS] = {code_exchange, code_threads, code_scan_stores, code_scan_rows},
    [SCHEDULE_SCAN_LINES] = {code_scan_totals, code_scan_lines, code_line_parts},
    [SCHEDULE_SEQUENTIAL] = {code_left_fold, code_sequential},
    [SCHEDULE_CHECKED_TREE] = {code_scan_totals, code_left_fold, code_checked_parts,
                               code_line_parts},
};

typedef struct {
  Printer *printer;
  Text *out;
  const Kernel *kernel;
  Kernel elements; /* the kernel without a custom reduction's step */
  const ReduceForm *form;
  const Walk *walk;
  const Address *result;
  uint32_t side_count;
} ReducePrinter;

static bool holds_position(const ReduceForm *form, const Kernel *kernel) {
  if (form->state.kind != REDUCE_CUSTOM) return reduce_depends_on_order(form->state.kind);
  return kernel_can_fail(kernel) || form->schedule == SCHEDULE_CHECKED_TREE;
}

uint32_t reduce_state_bytes(const ReduceForm *form, const Kernel *kernel) {
  uint32_t size = dtypes[form->state.total].size * form->state.sums;
  if (form->state.kind == REDUCE_MOMENTS) return dtypes[form->state.value].size + 2 * size;
  if (!holds_position(form, kernel)) return size;
  return 2 * (size > sizeof(int64_t) ? size : (uint32_t)sizeof(int64_t));
}

static void define(Text *out, const char *name, uint32_t value) {
  text_line(out, "#define %s %u", name, value);
}

static bool is_flat(const ReducePrinter *reducer) {
  for (uint32_t i = 0; i < reducer->kernel->leaves.count + reducer->side_count; i++)
    if (reducer->walk->addresses.items[i].layout > LAYOUT_SCALAR) return false;
  return true;
}

/* Whether the steps may also run on columns that do not exist, whose indices are out of range. */
static bool runs_anywhere(const Kernel *kernel) {
  VEC_EACH (step, kernel->steps)
    if (step->program->arrays.count > 0) return false;
  return kernel_is_plain(kernel);
}

static void print_constants(const ReducePrinter *reducer) {
  static const char *const WORDS[] = {SCHEDULE_WORDS(WORD_NAME)};
  Text *out = reducer->out;
  const ReduceForm *form = reducer->form;
  const Walk *walk = reducer->walk;
  for (uint32_t i = 0; i < SCHEDULE_WORD_COUNT; i++)
    text_line(out, "#define %s w[%u]", WORDS[i], form->state.first_word + STATE_WORD_COUNT + i);
  text_line(out, "#define LAST_EXTENT w[%u]", walk_axis_word(walk, walk->rank - 1, AXIS_EXTENT));
  define(out, "INNER_RANK", (uint32_t)walk->rank - form->outer_rank);
  define(out, "BY_COLUMNS", form->by_columns);
  define(out, "IS_SHORT", form->is_short);
  define(out, "IS_SCAN", form->is_scan);
  define(out, "STARTS_EMPTY", form->schedule == SCHEDULE_CHECKED_TREE);
  define(out, "IS_FLAT", is_flat(reducer));
  define(out, "HAS_EPILOGUE", form->has_epilogue);
  define(out, "HAS_SIDE_OUTPUTS", reducer->side_count > 0);
  define(out, "RUNS_ANYWHERE", runs_anywhere(reducer->kernel));
  define(out, "POLLS", kernel_polls(reducer->kernel));
  define(out, "THREADS", form->threads);
  define(out, "VECTOR", form->vector);
  define(out, "GAP", form->is_interleaved ? INTERLEAVED_GAP : 1);
  define(out, "UNROLL", form->unroll);
  define(out, "RADIX_BITS", SCAN_RADIX_BITS);
  define(out, "HAS_BLOCKS", reducer->printer->target->has_blocks);
  define(out, "HAS_FENCES", reducer->printer->target->has_fences);
  define(out, "POSTS",
         form->schedule == SCHEDULE_SCAN_TILES && reducer->printer->target->has_fences);
  text_line(out, "#define PARTIALS ((GF_GLOBAL State *)b%d)", reducer->result->buffer + 1);
  text_line(out, "#define PERSISTENT b%d", reducer->result->buffer + 2);
}

static const char *element_at(const ReducePrinter *reducer, const Address *address) {
  return address_element(reducer->printer, reducer->walk, address, "j");
}

static bool is_in_memory(const ReduceForm *form, uint32_t leaf) {
  return !form->has_epilogue || leaf != form->scanned_leaf;
}

static void print_accessors(const ReducePrinter *reducer) {
  Text *out = reducer->out;
  const Kernel *kernel = reducer->kernel;
  print_leaves_type(out, kernel);
  text_line(out, "GF_INLINE Leaves load(SCOPE, Cursor at, Index j) {");
  text_line(out, "OPEN(at);");
  text_line(out, "Leaves x = {0};");
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    if (is_in_memory(reducer->form, i))
      text_line(out, "x.x%u = %s;", i, element_at(reducer, &reducer->walk->addresses.items[i]));
  text_line(out, "return x;");
  text_line(out, "}\n");
  text_line(out, "typedef %s Stored;",
            reducer->form->has_epilogue ? result_type_name(kernel, 1) : "Result");
  text_line(out, "GF_INLINE GF_GLOBAL Stored *destination(SCOPE, Cursor at, Index j) {");
  text_line(out, "OPEN(at);");
  if (reducer->form->state.sums > 1)
    text_line(out, "return (GF_GLOBAL Result *)b%d + (&%s - b%d);", reducer->result->buffer,
              element_at(reducer, reducer->result), reducer->result->buffer);
  else
    text_line(out, "return &%s;", element_at(reducer, reducer->result));
  text_line(out, "}\n");
}

/* SideOutputs holds an element's side outputs, as y0, y1... */
static void print_side_outputs(const ReducePrinter *reducer) {
  Text *out = reducer->out;
  const Address *first = reducer->result - reducer->side_count;
  text_print(out, "typedef struct { %s", reducer->side_count ? "" : "u8 none; ");
  for (uint32_t i = 0; i < reducer->side_count; i++)
    text_print(out, "%s y%u; ", result_type_name(reducer->kernel, reducer->form->state.sums + i),
               i);
  text_print(out, "} SideOutputs;\n\n");
  text_line(out, "GF_INLINE void store_side(SCOPE, Cursor at, Index j, SideOutputs side) {");
  text_line(out, "OPEN(at);");
  for (uint32_t i = 0; i < reducer->side_count; i++)
    text_line(out, "%s = side.y%u;", element_at(reducer, first + i), i);
  text_line(out, "}\n");
}

static void print_vector_movers(const ReducePrinter *reducer) {
  Text *out = reducer->out;
  const Kernel *kernel = reducer->kernel;
  uint32_t leaves = kernel->leaves.count, vector = reducer->form->vector;
  print_alignment_test(out, kernel, reducer->walk, leaves + reducer->form->has_epilogue, vector);
  text_line(out, "GF_INLINE void load_vector(SCOPE, Cursor at, Leaves *x) {");
  text_line(out, "OPEN(at);");
  for (uint32_t i = 0; i < leaves; i++)
    if (is_in_memory(reducer->form, i))
      print_vector_move(reducer->printer, kernel, reducer->walk, i, vector,
                        arena_format(out->arena, "x[j].x%u", i));
  text_line(out, "}\n");
  text_line(out, "GF_INLINE void store_side_vector(SCOPE, Cursor at, const SideOutputs *side) {");
  text_line(out, "OPEN(at);");
  for (uint32_t i = 0; i < reducer->side_count; i++)
    print_vector_move(reducer->printer, kernel, reducer->walk, leaves + i, vector,
                      arena_format(out->arena, "side[j].y%u", i));
  text_line(out, "}\n");
  if (!reducer->form->is_scan) return;
  text_line(out, "GF_INLINE void store_vector(SCOPE, Cursor at, const Stored *y) {");
  text_line(out, "OPEN(at);");
  print_vector_move(reducer->printer, kernel, reducer->walk, leaves, vector, "y[j]");
  text_line(out, "}\n");
}

static const Step *custom_step(const ReducePrinter *reducer) {
  return &reducer->kernel->steps.items[reducer->form->own_step];
}

/* Prints the combiner, and CUSTOM to call it. That gives 0, or the failure's number plus 1. */
static void print_custom_step(const ReducePrinter *reducer) {
  Text *out = reducer->out;
  const Step *step = custom_step(reducer);
  const Program *program = step->program;
  print_program(reducer->printer, "custom_step", program, &step->facts);
  text_print(out, "#define CUSTOM(a, b, both) (custom_step(");
  print_step_captures(out, step);
  text_print(out, ", a, b, both)%s)\n", program->failures.count ? "" : ", 0");
  text_line(out, "#define CUSTOM_FAULT(at) (((u64)%u << %d) + (u64)(at) * %u)",
            reducer->form->own_step, FAULT_STEP_SHIFT, program->failures.count);
}

/* A custom reduction's state holds the element's position in the array, for error messages. */
static const char *position_to_hold(const ReducePrinter *reducer) {
  const Kernel *kernel = reducer->kernel;
  if (reducer->form->state.kind != REDUCE_CUSTOM || !kernel_can_fail(kernel)) return "position";
  const Step *step = custom_step(reducer);
  if (step->program->failures.count == 0) return "fault == GF_NO_FAULT ? 0 : FAILED";
  return arena_format(reducer->out->arena, "fault == GF_NO_FAULT ? x%u : FAILED",
                      kernel->wires.items[step->first_wire + 2].index);
}

/* Computes the results y0, y1... from the Leaves `x`. The compiler drops those that go unused. */
static void print_results(const ReducePrinter *reducer) {
  Text *out = reducer->out;
  const Kernel *kernel = reducer->kernel;
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    text_line(out, "const %s x%u = x.x%u;", leaf_type_name(kernel, i), i, i);
  text_line(out, "u64 fault = GF_NO_FAULT;");
  for (uint32_t i = 0; i < kernel->results.count; i++)
    text_line(out, "%s y%u;", result_type_name(kernel, i), i);
  print_element_call(reducer->printer, &reducer->elements, "", "1");
}

/* STORED(x, state) gives the value to store for a state, where `x` has the leaves at its
 * position. */
static void print_epilogue(const ReducePrinter *reducer) {
  Text *out = reducer->out;
  if (reducer->form->has_epilogue) {
    text_line(out, "GF_INLINE Stored epilogue(SCOPE, Leaves x, Result scanned) {");
    text_line(out, "x.x%u = scanned;", reducer->form->scanned_leaf);
    print_results(reducer);
    text_line(out, "return y1;");
    text_line(out, "}\n");
  }
  text_line(out, "#define STORED(x, state) %s",
            reducer->form->has_epilogue ? "epilogue(IN_SCOPE, x, finish(w, state))"
                                        : "finish(w, state)");
  text_line(out, "#define STORE(at, j, state) "
                 "(*destination(IN_SCOPE, at, j) = STORED(load(IN_SCOPE, at, j), state))\n");
}

static void print_evaluator(const ReducePrinter *reducer) {
  Text *out = reducer->out;
  const Kernel *kernel = reducer->kernel;
  uint32_t sums = reducer->form->state.sums;
  text_line(out, "GF_INLINE State evaluate(SCOPE, Leaves x, Index position, SideOutputs *side) {");
  print_results(reducer);
  if (kernel_can_fail(kernel)) text_line(out, "*faults = fault < *faults ? fault : *faults;");
  for (uint32_t i = 0; i < reducer->side_count; i++)
    text_line(out, "side->y%u = y%u;", i, sums + i);
  text_line(out, "Value value;");
  for (uint32_t i = 0; i < sums; i++)
    text_line(out, sums > 1 ? "value.at[%u] = y%u;" : "value = y%u;", i, i);
  text_line(out, "const State own = lift(value, %s);", position_to_hold(reducer));
  if (reducer->form->start != START_NOWHERE)
    text_line(out, "if (%s) return combine(IN_SCOPE, make_state(FROM_WORD(INIT), 0), own);",
              reducer->form->start == START_IN_FIRST ? "position == 0" : "1");
  text_line(out, "return own;");
  text_line(out, "}\n");
  text_line(out, "GF_INLINE State fetch(SCOPE, Cursor at, Index j, Index position) {");
  text_line(out, "SideOutputs side = {0};");
  text_line(out, "const State state = evaluate(IN_SCOPE, load(IN_SCOPE, at, j), position, &side);");
  text_line(out, "store_side(IN_SCOPE, at, j, side);");
  text_line(out, "return state;");
  text_line(out, "}\n");
}

/* Left alone, the compiler spends registers on these that are better spent on more threads. */
static bool needs_many_threads(const ReducePrinter *reducer) {
  const ReduceForm *form = reducer->form;
  return form->state.kind == REDUCE_MOMENTS ||
         (form->schedule == SCHEDULE_REDUCE_BLOCKS && form->by_columns && form->state.sums == 1 &&
          !reduce_depends_on_order(form->state.kind) && reducer->side_count == 0 &&
          runs_anywhere(reducer->kernel));
}

static void print_entry(const ReducePrinter *reducer) {
  Text *out = reducer->out;
  /* A scan's block waits for others, so a second one must fit beside it. */
  if (reducer->form->schedule == SCHEDULE_SCAN_TILES) reducer->printer->resident_blocks = 2;
  if (needs_many_threads(reducer)) reducer->printer->resident_blocks = 4;
  print_entry_start(reducer->printer, reducer->kernel, reducer->form->threads);
  if (reducer->form->schedule == SCHEDULE_CHECKED_TREE)
    text_line(out, "u64 unreported = GF_NO_FAULT, *faults = &unreported;");
  else
    text_line(out, "u64 *faults = %s;", kernel_can_fail(reducer->kernel) ? "&fault" : "0");
  if (!reducer->printer->target->has_blocks) {
    text_line(out, "schedule(IN_SCOPE, first, end);");
  } else if (reducer->form->schedule >= SCHEDULE_SCAN_LINES) {
    text_line(out, "const i64 item = (i64)GF_BLOCK * THREADS + GF_THREAD;");
    text_line(out, "schedule(IN_SCOPE, item, item + 1);");
  } else {
    text_line(out, "GF_SHARED GF_ALIGNED(16) State shared[LARGER(THREADS, 8) * (BY_COLUMNS ? "
                   "VECTOR + 7 / sizeof(State) + 1 : 1)];");
    text_line(out, "schedule(IN_SCOPE, shared);");
  }
  print_entry_end(reducer->printer, reducer->kernel);
}

void print_reduction(Printer *printer, const Kernel *kernel, const void *reduce_plan) {
  const ReducePlan *plan = reduce_plan;
  const Walk *walk = plan->walk;
  ReducePrinter reducer = {printer,
                           &printer->text,
                           kernel,
                           *kernel,
                           &plan->form,
                           walk,
                           &walk->addresses.items[walk->addresses.count - 1],
                           reduce_side_count(&plan->form, kernel)};
  reducer.elements.steps.count -=
      plan->form.state.kind == REDUCE_CUSTOM && !plan->form.has_epilogue;
  /* Scans and custom reductions process their elements in order, so their loops do not
   * vectorise. */
  printer->is_vectorised &=
      plan->form.schedule == SCHEDULE_REDUCE_LOOPS && plan->form.state.kind != REDUCE_CUSTOM;
  print_element_function(printer, &reducer.elements);
  if (plan->form.state.kind == REDUCE_CUSTOM) print_custom_step(&reducer);
  print_index_type(printer, walk);
  print_constants(&reducer);
  print_scope(reducer.out, kernel);
  print_states(reducer.out, &plan->form.state, holds_position(&plan->form, kernel));
  print_cursor(printer, walk, plan->form.outer_rank, plan->form.by_columns);
  print_accessors(&reducer);
  print_side_outputs(&reducer);
  print_evaluator(&reducer);
  print_epilogue(&reducer);
  const char *const *files = SCHEDULE_FILES[plan->form.schedule];
  if (files[0] == code_exchange) print_vector_movers(&reducer);
  for (size_t i = 0; i < COUNT_OF(SCHEDULE_FILES[0]) && files[i]; i++)
    print_file(reducer.out, files[i]);
  print_entry(&reducer);
}
