/* Prints the addressing and the boundary rules that both stencil schedules use. */
#include "ops/stencil/window.h"

#include <stdlib.h>
#include <string.h>

/* These loops iterate more than once only if the axis is shorter than the stencil's reach. */
static void print_boundary_function(Text *out, int axis, Boundary boundary) {
  text_line(out, "GF_INLINE Index apply_boundary%d(Index c, Index n) {", axis);
  if (boundary == BOUNDARY_PERIODIC)
    text_line(out, "while (c < 0 || c >= n) c += c < 0 ? n : -n;");
  else if (boundary == BOUNDARY_REFLECT)
    text_line(out, "while (c < 0 || c >= n) c = n == 1 ? 0 : c < 0 ? -c : n - 1 - (c - (n - 1));");
  else
    text_line(out, "c = c < 0 ? 0 : c < n ? c : n - 1;");
  text_line(out, "return c;");
  text_line(out, "}\n");
}

void print_stencil_start(Printer *printer, const Kernel *kernel, const StencilPlan *plan) {
  Text *out = &printer->text;
  const Address *centre = &plan->walk->addresses.items[plan->centre];
  const char *type = leaf_type_name(kernel, plan->centre);
  print_element_function(printer, kernel);
  print_index_type(printer, plan->walk);
  for (int axis = 0; axis < plan->walk->rank; axis++)
    print_boundary_function(out, axis, plan->boundaries.along[axis]);
  print_entry_start(printer, kernel, plan->threads);
  print_walk_sizes(printer, plan->walk);
  text_line(out, "GF_GLOBAL %s *const source = b%d + w[%u];", type, centre->buffer, centre->word);
  for (int axis = 0; axis < plan->walk->rank; axis++) {
    uint32_t word = plan->word + STENCIL_AXES + (uint32_t)axis * STENCIL_AXIS_WORDS;
    text_line(out, "const Index stride%d = (Index)w[%u];", axis, word + STENCIL_STRIDE);
    if (boundaries_fill(plan->boundaries, axis))
      text_line(out, "const union { i64 words[2]; %s value; } fill%d = {{w[%u], w[%u]}};", type,
                axis, word + STENCIL_FILL, word + STENCIL_FILL + 1);
  }
}

static void add_offset(Window *window, int axis, int32_t offset) {
  VEC_EACH (known, window->offsets[axis])
    if (*known == offset) return;
  VEC_PUSH(window->printer->text.arena, window->offsets[axis], offset);
  if (offset < window->lowest.at[axis]) window->lowest.at[axis] = offset;
  if (offset > window->highest.at[axis]) window->highest.at[axis] = offset;
}

uint32_t window_cell(Window *window, const Tap *tap, uint32_t row, uint32_t column) {
  Cell cell;
  memcpy(cell.at, tap->offset, sizeof cell.at);
  cell.at[window->last] += (int32_t)column;
  if (window->last > 0) cell.at[window->last - 1] += (int32_t)row;
  for (uint32_t i = 0; i < window->cells.count; i++)
    if (!memcmp(&window->cells.items[i], &cell, sizeof cell)) return i;
  for (int axis = 0; axis <= window->last; axis++) add_offset(window, axis, cell.at[axis]);
  VEC_PUSH(window->printer->text.arena, window->cells, cell);
  return window->cells.count - 1;
}

Window window_of(Printer *printer, const Kernel *kernel, const StencilPlan *plan, uint32_t rows,
                 uint32_t columns) {
  Window window = {.printer = printer,
                   .kernel = kernel,
                   .plan = plan,
                   .last = plan->walk->rank - 1,
                   .type = leaf_type_name(kernel, plan->centre)};
  for (uint32_t place = 0; place < rows * columns; place++)
    VEC_EACH (tap, *plan->taps) window_cell(&window, tap, place / columns, place % columns);
  return window;
}

static const char *suffix_of(const Window *window, int axis, int32_t offset) {
  return arena_format(window->printer->text.arena, "%d_%s%d", axis, offset < 0 ? "m" : "",
                      abs(offset));
}

void print_window_axis(const Window *window, int axis) {
  Text *out = &window->printer->text;
  VEC_EACH (offset, window->offsets[axis]) {
    const char *suffix = suffix_of(window, axis, *offset);
    text_line(out, "Index at%s = origin%d + %d;", suffix, axis, *offset);
    if (boundaries_fill(window->plan->boundaries, axis) && *offset)
      text_line(out, "const bool inside%s = at%s %s%d;", suffix, suffix,
                *offset < 0 ? ">= " : "< n", *offset < 0 ? 0 : axis);
  }
  if (window->offsets[axis].count == 1) return;
  text_line(out, "if (origin%d < %d || origin%d + %d >= n%d) {", axis, -window->lowest.at[axis],
            axis, window->highest.at[axis], axis);
  VEC_EACH (offset, window->offsets[axis]) {
    const char *suffix = suffix_of(window, axis, *offset);
    if (*offset) text_line(out, "at%s = apply_boundary%d(at%s, n%d);", suffix, axis, suffix, axis);
  }
  text_line(out, "}");
}

const char *window_row(const Window *window, Cell cell) {
  Text text = {.arena = window->printer->text.arena};
  text_print(&text, "(source + (0");
  for (int axis = 0; axis < window->last; axis++)
    text_print(&text, " + at%s * stride%d", suffix_of(window, axis, cell.at[axis]), axis);
  text_print(&text, "))");
  return text.chars;
}

const char *window_step(const Window *window) {
  if (window->plan->is_dense) return "";
  return arena_format(window->printer->text.arena, " * stride%d", window->last);
}

const char *window_element(const Window *window, Cell cell) {
  return arena_format(window->printer->text.arena, "%s[at%s%s]", window_row(window, cell),
                      suffix_of(window, window->last, cell.at[window->last]), window_step(window));
}

const char *window_or_fill(const Window *window, Cell cell, int axes, const char *value) {
  for (int axis = 0; axis < axes; axis++)
    if (cell.at[axis] && boundaries_fill(window->plan->boundaries, axis))
      value = arena_format(window->printer->text.arena, "(inside%s ? %s : fill%d.value)",
                           suffix_of(window, axis, cell.at[axis]), value, axis);
  return value;
}

void print_position(Printer *printer, int rank) {
  static const char *const POSITIONS[MAX_STENCIL_RANK] = {"c0", "c0 * n1 + c1",
                                                          "(c0 * n1 + c1) * n2 + c2"};
  text_line(&printer->text, "const Index i = %s;", POSITIONS[rank - 1]);
}
