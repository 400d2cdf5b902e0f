/* Prints the stencil schedule for GPUs. If the rows are aligned, a thread's patch is one vector
 * wide. Otherwise the thread computes that many patches of one column each, spaced so that adjacent
 * threads read adjacent elements. The choice is made at run time, so a new length or offset needs
 * no new kernel. */
#include "ops/map/schedule.h"
#include "ops/stencil/window.h"

#include <string.h>

typedef struct {
  Window window;
  Text *out;
  const Walk *walk;
  uint32_t rows, columns;
} Patch;

static DType dtype_of(const Patch *patch, uint32_t operand) {
  return map_operand_dtype(patch->window.kernel, &patch->walk->addresses.items[operand]);
}

static uint32_t pack_bytes(const Patch *patch, uint32_t operand) {
  return dtypes[dtype_of(patch, operand)].size * patch->columns;
}

static void declare_pack(const Patch *patch, uint32_t operand, const char *name) {
  text_line(patch->out, "union { u32 words[%u]; %s at[%u]; } %s;",
            (pack_bytes(patch, operand) + 3) / 4, element_type_name(dtype_of(patch, operand)),
            patch->columns, name);
}

/* The offset of the aligned vector that holds a cell. */
static int32_t vector_start(const Patch *patch, Cell cell) {
  return cell.at[patch->window.last] & -(int32_t)patch->columns;
}

static bool share_vector(const Patch *patch, Cell a, Cell b) {
  return !memcmp(a.at, b.at, (size_t)patch->window.last * sizeof *a.at) &&
         vector_start(patch, a) == vector_start(patch, b);
}

/* Sets the cells that share a vector with cell `first`: from `pack`, or else one by one. */
static void print_cells(const Patch *patch, uint32_t first, bool from_pack) {
  const Window *window = &patch->window;
  for (uint32_t i = first; i < window->cells.count; i++) {
    Cell cell = window->cells.items[i];
    if (!share_vector(patch, window->cells.items[first], cell)) continue;
    const char *name = arena_format(patch->out->arena, "cell%u", i);
    if (from_pack)
      text_line(patch->out, "%s = pack.at[%d];", name,
                cell.at[window->last] - vector_start(patch, cell));
    else
      text_line(patch->out, "%s = %s;", name, window_element(window, cell));
  }
}

static void print_vector_of_cells(const Patch *patch, uint32_t first) {
  const Window *window = &patch->window;
  Cell cell = window->cells.items[first];
  int32_t start = vector_start(patch, cell);
  int last = window->last;
  if (start < 0) text_line(patch->out, "if (origin%d >= %d) {", last, -start);
  if (start > 0)
    text_line(patch->out, "if (origin%d + %d <= n%d) {", last, start + (int)patch->columns, last);
  if (start == 0) text_line(patch->out, "{");
  declare_pack(patch, window->plan->centre, "pack");
  text_line(patch->out, "gf_read_%u(%s + origin%d + %d, pack.words);",
            pack_bytes(patch, window->plan->centre), window_row(window, cell), last, start);
  print_cells(patch, first, true);
  if (start != 0) {
    text_line(patch->out, "} else {");
    print_cells(patch, first, false);
  }
  text_line(patch->out, "}");
}

static void print_window(const Patch *patch) {
  const Window *window = &patch->window;
  for (int axis = 0; axis <= window->last; axis++) print_window_axis(window, axis);
  for (uint32_t i = 0; i < window->cells.count; i++)
    text_line(patch->out, "%s cell%u;", window->type, i);
  for (uint32_t i = 0; i < window->cells.count; i++) {
    uint32_t earlier = 0, later = 0;
    for (uint32_t other = 0; other < window->cells.count; other++)
      if (other != i && share_vector(patch, window->cells.items[i], window->cells.items[other]))
        ++*(other < i ? &earlier : &later);
    if (earlier == 0 && later > 0) print_vector_of_cells(patch, i);
    if (earlier == 0 && later == 0) print_cells(patch, i, false);
  }
}

/* Opens a C block whose coordinates are those of a row of the patch, clamped to the array's last
 * row. */
static void open_row(const Patch *patch, uint32_t row) {
  int last = patch->window.last;
  text_line(patch->out, "{");
  for (int axis = 0; axis <= last; axis++) {
    if (axis == last - 1 && row > 0)
      text_line(patch->out, "const Index c%d = origin%d + %u < n%d ? origin%d + %u : n%d - 1;",
                axis, axis, row, axis, axis, row, axis);
    else
      text_line(patch->out, "const Index c%d = origin%d;", axis, axis);
  }
  print_position(patch->window.printer, patch->walk->rank);
}

static const char *pack_name(const Patch *patch, uint32_t operand, uint32_t row) {
  return arena_format(patch->out->arena, "operand%u_%u", operand, row);
}

static void move_operand(const Patch *patch, uint32_t operand, uint32_t row) {
  Printer *printer = patch->window.printer;
  const Address *address = &patch->walk->addresses.items[operand];
  const char *name = pack_name(patch, operand, row);
  bool is_leaf = operand < patch->window.plan->neighbours;
  if (patch->columns > 1 && address_is_packed(patch->walk, address)) {
    text_line(patch->out, "gf_%s_%u(%s, %s.words);", is_leaf ? "read" : "write",
              pack_bytes(patch, operand), address_place(printer, patch->walk, address), name);
    return;
  }
  for (uint32_t column = 0; column < patch->columns; column++) {
    const char *along = arena_format(patch->out->arena, "%u", column);
    const char *element = address_element(printer, patch->walk, address, along);
    const char *part = arena_format(patch->out->arena, "%s.at[%u]", name, column);
    text_line(patch->out, "%s = %s;", is_leaf ? part : element, is_leaf ? element : part);
  }
}

static void print_element(Patch *patch, uint32_t row, uint32_t column) {
  Window *window = &patch->window;
  const StencilPlan *plan = window->plan;
  text_line(patch->out, "{");
  for (uint32_t tap = 0; tap < plan->taps->count; tap++) {
    uint32_t cell = window_cell(window, &plan->taps->items[tap], row, column);
    text_line(patch->out, "const %s x%u = %s;", window->type, stencil_tap_leaf(plan, tap),
              window_or_fill(window, window->cells.items[cell], window->last + 1,
                             arena_format(patch->out->arena, "cell%u", cell)));
  }
  for (uint32_t i = 0; i < patch->walk->addresses.count; i++) {
    const char *type = element_type_name(dtype_of(patch, i));
    if (i >= plan->neighbours)
      text_line(patch->out, "%s y%u;", type, i - plan->neighbours);
    else if (i != plan->centre)
      text_line(patch->out, "const %s x%u = %s.at[%u];", type, i, pack_name(patch, i, row), column);
  }
  print_element_call(window->printer, window->kernel, "", "1");
  for (uint32_t i = plan->neighbours; i < patch->walk->addresses.count; i++)
    text_line(patch->out, "%s.at[%u] = y%u;", pack_name(patch, i, row), column,
              i - plan->neighbours);
  text_line(patch->out, "}");
}

/* All the loads come first, so that they are in flight together. */
static void print_patch(Printer *printer, const Kernel *kernel, const StencilPlan *plan,
                        uint32_t columns) {
  Text *out = &printer->text;
  Patch patch = {window_of(printer, kernel, plan, plan->rows, columns), out, plan->walk, plan->rows,
                 columns};
  uint32_t operands = plan->walk->addresses.count;
  print_window(&patch);
  for (uint32_t row = 0; row < patch.rows; row++) {
    for (uint32_t i = 0; i < operands; i++)
      if (i != plan->centre) declare_pack(&patch, i, pack_name(&patch, i, row));
    open_row(&patch, row);
    for (uint32_t i = 0; i < plan->neighbours; i++)
      if (i != plan->centre) move_operand(&patch, i, row);
    text_line(out, "}");
  }
  for (uint32_t row = 0; row < patch.rows; row++) {
    int axis = patch.window.last - 1;
    if (row > 0) text_line(out, "if (origin%d + %u < n%d)", axis, row, axis);
    open_row(&patch, row);
    for (uint32_t column = 0; column < columns; column++) print_element(&patch, row, column);
    for (uint32_t i = plan->neighbours; i < operands; i++) move_operand(&patch, i, row);
    text_line(out, "}");
  }
}

static void print_alignment(Text *out, const Kernel *kernel, const StencilPlan *plan) {
  text_print(out, "  const bool aligned = w[%u] && !(0", plan->word + STENCIL_ALIGNED_STRIDES);
  for (uint32_t i = 0; i < plan->walk->addresses.count; i++) {
    const Address *address = &plan->walk->addresses.items[i];
    if (i == plan->centre || address_is_packed(plan->walk, address))
      text_print(out, " | (u32)(u64)(b%d + w[%u]) %% %u", address->buffer, address->word,
                 dtypes[map_operand_dtype(kernel, address)].size * plan->vector);
  }
  text_print(out, ");\n");
}

static void print_either_width(Printer *printer, const Kernel *kernel, const StencilPlan *plan) {
  Text *out = &printer->text;
  int last = plan->walk->rank - 1;
  print_alignment(out, kernel, plan);
  text_line(out, "Index origin%d = aligned ? c%d * %u : c%d;", last, last, plan->vector, last);
  text_line(out, "if (aligned && origin%d + %u <= n%d) {", last, plan->vector, last);
  print_patch(printer, kernel, plan, plan->vector);
  text_line(out, "} else {");
  text_line(out, "const Index step = aligned ? 1 : (Index)w[%u];",
            walk_axis_word(&plan->patches, last, AXIS_EXTENT));
  text_line(out, "_Pragma(\"unroll 1\") for (;; origin%d += step) {", last);
  print_patch(printer, kernel, plan, 1);
  text_line(out, "if (n%d - origin%d <= step) break;", last, last);
  text_line(out, "}");
  text_line(out, "}");
}

void print_stencil_patches(Printer *printer, const Kernel *kernel, const void *stencil_plan) {
  Text *out = &printer->text;
  const StencilPlan *plan = stencil_plan;
  int last = plan->walk->rank - 1;
  print_stencil_start(printer, kernel, plan);
  uint32_t across = plan->threads / plan->planes;
  text_line(out, "const Index number = (Index)GF_BLOCK * %u + GF_THREAD %% %u;", across, across);
  text_line(out, "if (number >= (Index)w[%u]) return;", plan->patches.word);
  print_coordinates(printer, &plan->patches, "number");
  if (plan->planes > 1)
    text_line(out, "if ((c0 = c0 * %u + GF_THREAD / %u) >= n0) return;", plan->planes, across);
  for (int axis = 0; axis < last + (plan->vector == 1); axis++)
    text_line(out, "const Index origin%d = c%d * %u;", axis, axis,
              axis == last - 1 ? plan->rows : 1);
  if (plan->vector > 1)
    print_either_width(printer, kernel, plan);
  else
    print_patch(printer, kernel, plan, 1);
  print_entry_end(printer, kernel);
}
