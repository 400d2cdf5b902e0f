#include "codegen/fold.h"

#include "base/embed.h"

#include <string.h>

EMBED_TEXT(fold_states, "src/codegen/folds/states.inc");
EMBED_TEXT(fold_threads, "src/codegen/folds/threads.inc");
EMBED_TEXT(fold_reduce_blocks, "src/codegen/folds/reduce_blocks.inc");
EMBED_TEXT(fold_reduce_loops, "src/codegen/folds/reduce_loops.inc");
EMBED_TEXT(fold_scan_totals, "src/codegen/folds/scan_totals.inc");
EMBED_TEXT(fold_scan_tiles, "src/codegen/folds/scan_tiles.inc");
EMBED_TEXT(fold_scan_lines, "src/codegen/folds/scan_lines.inc");

static const char *const SCHEDULE_FILES[][3] = {
    [SCHEDULE_REDUCE_BLOCKS] = {fold_threads, fold_reduce_blocks},
    [SCHEDULE_REDUCE_LOOPS] = {fold_reduce_loops},
    [SCHEDULE_SCAN_TILES] = {fold_threads, fold_scan_totals, fold_scan_tiles},
    [SCHEDULE_SCAN_LINES] = {fold_scan_totals, fold_scan_lines},
};

typedef struct {
  Printer *printer;
  Text *out;
  const Kernel *kernel;
  Kernel elements; /* the kernel without a custom fold's step */
  const FoldForm *form;
  const Walk *walk;
  const Address *result;
} Folder;

static bool holds_position(const FoldForm *form, const Kernel *kernel) {
  return form->kind == FOLD_CUSTOM ? kernel_can_fail(kernel) : fold_heeds_order(form->kind);
}

uint32_t fold_state_bytes(const FoldForm *form, const Kernel *kernel) {
  uint32_t size = dtypes[form->total].size;
  if (!holds_position(form, kernel)) return size;
  return 2 * (size > sizeof(int64_t) ? size : (uint32_t)sizeof(int64_t));
}

static void print_file(Text *out, const char *text) {
  text_append(out, text, strlen(text));
  text_append(out, "\n", 1);
}

static void define(Text *out, const char *name, uint32_t value) {
  text_line(out, "#define %s %u", name, value);
}

static bool all_leaves_are_flat(const Folder *folder) {
  for (uint32_t i = 0; i < folder->kernel->leaves.count; i++)
    if (folder->walk->addresses.items[i].layout > LAYOUT_SCALAR) return false;
  return true;
}

static void print_constants(const Folder *folder) {
#define FOLD_WORD_NAME(name) #name,
  static const char *const WORDS[] = {FOLD_WORDS(FOLD_WORD_NAME)};
  static const char *const KINDS[] = {"SUM", "SQUARES", "PRODUCT", "MIN",
                                      "MAX", "ARGMIN",  "ARGMAX",  "CUSTOM"};
  Text *out = folder->out;
  const FoldForm *form = folder->form;
  const Walk *walk = folder->walk;
  for (uint32_t i = 0; i < FOLD_WORD_COUNT; i++)
    text_line(out, "#define %s w[%u]", WORDS[i], form->first_word + i);
  text_line(out, "#define LAST_EXTENT w[%u]", walk_axis_word(walk, walk->rank - 1, AXIS_EXTENT));
  for (uint32_t i = 0; i < COUNT_OF(KINDS); i++)
    text_line(out, "#define IS_%s %d", KINDS[i], form->kind == i);
  define(out, "HOLDS_POSITION", holds_position(form, folder->kernel));
  define(out, "INNER_RANK", (uint32_t)walk->rank - form->outer_rank);
  define(out, "BY_COLUMNS", form->by_columns);
  define(out, "IS_SHORT", form->is_short);
  define(out, "IS_FLAT", all_leaves_are_flat(folder));
  define(out, "THREADS", form->threads);
  define(out, "VECTOR", form->vector);
  define(out, "UNROLL", form->unroll);
  define(out, "RADIX_BITS", SCAN_RADIX_BITS);
  define(out, "HAS_BLOCKS", folder->printer->target->has_blocks);
  define(out, "HAS_FENCES", folder->printer->target->has_fences);
}

/* Every function of a schedule takes all that the entry has. */
static void print_scope(const Folder *folder) {
  Text *out = folder->out;
  const Kernel *kernel = folder->kernel;
  text_print(out, "#define SCOPE Words w, u64 *faults");
  for (uint32_t i = 0; i < kernel->buffers.count; i++)
    text_print(out, ", GF_GLOBAL %s *b%u", element_type_name(kernel->buffers.items[i]), i);
  text_print(out, "\n#define IN_SCOPE w, faults");
  for (uint32_t i = 0; i < kernel->buffers.count; i++) text_print(out, ", b%u", i);
  text_line(out, "\n#define PARTIALS ((GF_GLOBAL State *)b%d)", folder->result->buffer + 1);
  text_line(out, "#define LASTING b%d", folder->result->buffer + 2);
}

static void print_types(const Folder *folder) {
  Text *out = folder->out;
  DType value = kernel_wire_dtype(folder->kernel, folder->kernel->results.items[0]);
  DType total = folder->form->total, part = dtype_component(total);
  DType result = folder->kernel->buffers.items[folder->result->buffer];
  text_line(out, "typedef %s Value;", element_type_name(value));
  text_line(out, "typedef %s Total;", element_type_name(total));
  text_line(out, "typedef %s Result;", element_type_name(result));
  define(out, "VALUE_IS_COMPLEX", dtypes[value].kind == KIND_COMPLEX);
  define(out, "IS_COMPLEX", part != total);
  define(out, "IS_INEXACT", dtype_is_inexact(total));
  if (dtype_is_inexact(total)) {
    text_line(out, "#define FROM_WORD gf_from_bits_%s", element_type_name(part));
    text_line(out, "#define MATH GF_MATH_%s", element_type_name(part));
  } else {
    text_line(out, "#define FROM_WORD (Total)");
  }
  text_line(out, "#define TO_RESULT gf_store_%s", element_type_name(dtype_component(result)));
}

static void print_cursor(const Folder *folder) {
  Text *out = folder->out;
  const Walk *walk = folder->walk;
  bool by_columns = folder->form->by_columns;
  text_print(out, "typedef struct { Index i");
  for (int axis = 0; axis < walk->rank; axis++) text_print(out, ", c%d", axis);
  text_print(out, "; } Cursor;\n#define OPEN(at) const Index i = at.i");
  for (int axis = 0; axis < walk->rank; axis++) text_print(out, ", c%d = at.c%d", axis, axis);
  text_line(out, "\n\nGF_INLINE Cursor locate(Words w, Index line, Index position) {");
  const char *outer = by_columns ? "position" : "line", *inner = by_columns ? "line" : "position";
  print_some_coordinates(folder->printer, walk, 0, folder->form->outer_rank, outer);
  print_some_coordinates(folder->printer, walk, folder->form->outer_rank, walk->rank, inner);
  text_print(out, "  const Cursor at = {%s * (Index)%s + %s", outer,
             by_columns ? "LINES" : "LENGTH", inner);
  for (int axis = 0; axis < walk->rank; axis++) text_print(out, ", c%d", axis);
  text_print(out, "};\n");
  text_line(out, "return at;");
  text_line(out, "}\n");
}

static const char *element_at(const Folder *folder, const Address *address) {
  return address_element(folder->printer, folder->walk, address, "j");
}

static void print_accessors(const Folder *folder) {
  Text *out = folder->out;
  const Kernel *kernel = folder->kernel;
  text_print(out, "typedef struct { %s", kernel->leaves.count ? "" : "u8 none; ");
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    text_print(out, "%s x%u; ", element_type_name(kernel_leaf_dtype(kernel, i)), i);
  text_print(out, "} Leaves;\n\n");
  text_line(out, "GF_INLINE Leaves load(SCOPE, Cursor at, Index j) {");
  text_line(out, "OPEN(at);");
  text_line(out, "Leaves x = {0};");
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    text_line(out, "x.x%u = %s;", i, element_at(folder, &folder->walk->addresses.items[i]));
  text_line(out, "return x;");
  text_line(out, "}\n");
  text_line(out, "GF_INLINE GF_GLOBAL Result *destination(SCOPE, Cursor at, Index j) {");
  text_line(out, "OPEN(at);");
  text_line(out, "return &%s;", element_at(folder, folder->result));
  text_line(out, "}\n");
}

static uint32_t pack_alignment(const Folder *folder, const Address *address) {
  uint32_t bytes = dtypes[folder->kernel->buffers.items[address->buffer]].size;
  return bytes * folder->form->vector < 16 ? bytes * folder->form->vector : 16;
}

static bool is_packed(const Walk *walk, const Address *address) {
  return address->buffer != NO_BUFFER &&
         (address->layout == LAYOUT_FLAT ||
          (address->layout == LAYOUT_ROW && !(address->wraps >> (walk->rank - 1) & 1)));
}

static void print_vector_loader(const Folder *folder) {
  Text *out = folder->out;
  const Walk *walk = folder->walk;
  uint32_t leaves = folder->kernel->leaves.count;
  text_line(out, "GF_INLINE void load_vector(SCOPE, Cursor at, Leaves *x) {");
  text_line(out, "OPEN(at);");
  for (uint32_t i = 0; i < leaves; i++) {
    const Address *address = &walk->addresses.items[i];
    const char *element = element_at(folder, address);
    if (is_packed(walk, address)) {
      text_line(out, "typedef struct GF_ALIGNED(%u) { %s at[VECTOR]; } Pack%u;",
                pack_alignment(folder, address),
                element_type_name(kernel_leaf_dtype(folder->kernel, i)), i);
      text_line(out, "const Pack%u pack%u = *(GF_GLOBAL Pack%u *)(%s);", i, i, i,
                address_place(folder->printer, walk, address));
      element = arena_format(out->arena, "pack%u.at[j]", i);
    }
    text_line(out, "GF_UNROLL for (int j = 0; j < VECTOR; j++) x[j].x%u = %s;", i, element);
  }
  text_line(out, "}\n");
  text_print(out, "#define MAY_LOAD_VECTORS (EVEN && !(0");
  for (const Address *address = walk->addresses.items; address < folder->result; address++)
    if (is_packed(walk, address))
      text_print(out, " | (u32)(u64)(b%d + w[%u]) %% %u", address->buffer, address->word,
                 pack_alignment(folder, address));
  text_print(out, "))\n");
  define(out, "RESULT_IS_PACKED", is_packed(walk, folder->result));
  define(out, "RESULT_ALIGNMENT", pack_alignment(folder, folder->result));
}

static const Step *custom_step(const Kernel *kernel) {
  return &kernel->steps.items[kernel->steps.count - 1];
}

/* Gives 0, or else one more than the number of the failure. */
static void print_custom_step(const Folder *folder) {
  Text *out = folder->out;
  const Step *step = custom_step(folder->kernel);
  const Program *program = step->program;
  print_program(folder->printer, "custom_step", program, &step->facts);
  text_print(out, "#define CUSTOM(a, b, both) (custom_step(w + %u", step->first_word);
  for (uint32_t i = 0; i < program->arrays.count; i++)
    text_print(out, ", b%u + w[%u]", step->first_buffer + i,
               step->first_word + program->params.count + i);
  text_print(out, ", a, b, both)%s)\n", program->failures.count ? "" : ", 0");
  text_line(out, "#define CUSTOM_FAULT(at) (((u64)%u << %d) + (u64)(at) * %u)",
            folder->kernel->steps.count - 1, FAULT_STEP_SHIFT, program->failures.count);
}

/* A custom fold's state holds the element's place in the array, for messages. */
static const char *position_to_hold(const Folder *folder) {
  const Kernel *kernel = folder->kernel;
  if (folder->form->kind != FOLD_CUSTOM || !kernel_can_fail(kernel)) return "position";
  const Step *step = custom_step(kernel);
  if (step->program->failures.count == 0) return "fault == GF_NO_FAULT ? 0 : FAILED";
  return arena_format(folder->out->arena, "fault == GF_NO_FAULT ? x%u : FAILED",
                      kernel->wires.items[step->first_wire + 2].index);
}

static void print_evaluator(const Folder *folder) {
  Text *out = folder->out;
  const Kernel *kernel = folder->kernel;
  text_line(out, "GF_INLINE State evaluate(SCOPE, Leaves x, Index position) {");
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    text_line(out, "const %s x%u = x.x%u;", element_type_name(kernel_leaf_dtype(kernel, i)), i, i);
  text_line(out, "u64 fault = GF_NO_FAULT;");
  text_line(out, "Value y0;");
  print_element_call(folder->printer, &folder->elements, "", "1");
  if (kernel_can_fail(kernel)) text_line(out, "*faults = fault < *faults ? fault : *faults;");
  text_line(out, "return lift(y0, %s);", position_to_hold(folder));
  text_line(out, "}\n");
}

static void print_entry(const Folder *folder) {
  Text *out = folder->out;
  print_entry_start(folder->printer, folder->kernel, folder->form->threads);
  text_line(out, "u64 *faults = %s;", kernel_can_fail(folder->kernel) ? "&fault" : "0");
  if (!folder->printer->target->has_blocks) {
    text_line(out, "schedule(IN_SCOPE, first, end);");
  } else if (folder->form->schedule == SCHEDULE_SCAN_LINES) {
    text_line(out, "const i64 item = (i64)GF_BLOCK * THREADS + GF_THREAD;");
    text_line(out, "schedule(IN_SCOPE, item, item + 1);");
  } else {
    text_line(out, "GF_SHARED State shared[THREADS];");
    text_line(out, "schedule(IN_SCOPE, shared);");
  }
  print_entry_end(folder->printer, folder->kernel);
}

void print_fold(Printer *printer, const Kernel *kernel, const void *fold_plan) {
  const FoldPlan *plan = fold_plan;
  const Walk *walk = plan->walk;
  Folder folder = {printer,
                   &printer->text,
                   kernel,
                   *kernel,
                   &plan->form,
                   walk,
                   &walk->addresses.items[kernel->leaves.count]};
  folder.elements.steps.count -= plan->form.kind == FOLD_CUSTOM;
  print_element_function(printer, &folder.elements);
  if (plan->form.kind == FOLD_CUSTOM) print_custom_step(&folder);
  print_index_type(printer, walk);
  print_constants(&folder);
  print_scope(&folder);
  print_types(&folder);
  print_file(folder.out, fold_states);
  print_cursor(&folder);
  print_accessors(&folder);
  print_evaluator(&folder);
  const char *const *files = SCHEDULE_FILES[plan->form.schedule];
  if (files[0] == fold_threads) print_vector_loader(&folder);
  for (size_t i = 0; i < COUNT_OF(SCHEDULE_FILES[0]) && files[i]; i++)
    print_file(folder.out, files[i]);
  print_entry(&folder);
}
