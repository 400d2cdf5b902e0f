/* Prints the stencil schedule for CPUs. */
#include "ops/stencil/window.h"

/* Computes the element at `column` of the row. In the row's interior, taps need no boundary
 * rule. */
static void print_element(Window *window, bool is_inside) {
  Printer *printer = window->printer;
  Text *out = &printer->text;
  const Kernel *kernel = window->kernel;
  const StencilPlan *plan = window->plan;
  const Walk *walk = plan->walk;
  int last = window->last;
  text_line(out, "const Index origin%d = column, c%d = column;", last, last);
  print_position(printer, walk->rank);
  if (!is_inside) print_window_axis(window, last);
  for (uint32_t tap = 0; tap < plan->taps->count; tap++) {
    Cell cell = window->cells.items[window_cell(window, &plan->taps->items[tap], 0, 0)];
    const char *element =
        is_inside ? arena_format(out->arena, "%s[(column + %d)%s]", window_row(window, cell),
                                 cell.at[last], window_step(window))
                  : window_element(window, cell);
    const char *read = arena_format(out->arena, "tap%u", tap);
    text_line(out, "const %s %s = %s, x%u = %s;", window->type, read, element,
              stencil_tap_leaf(plan, tap), window_or_fill(window, cell, last + !is_inside, read));
  }
  for (uint32_t leaf = 0; leaf < plan->neighbours; leaf++)
    if (leaf != plan->centre)
      text_line(out, "const %s x%u = %s;", leaf_type_name(kernel, leaf), leaf,
                address_element(printer, walk, &walk->addresses.items[leaf], NULL));
  for (uint32_t i = 0; i < kernel->results.count; i++)
    text_line(out, "%s y%u;", result_type_name(kernel, i), i);
  print_element_call(printer, kernel, "", "1");
  for (uint32_t i = 0; i < kernel->results.count; i++)
    text_line(out, "%s = y%u;",
              address_element(printer, walk, &walk->addresses.items[plan->neighbours + i], NULL),
              i);
}

static void print_run(Window *window) {
  Text *out = &window->printer->text;
  ProgramFacts facts = kernel_facts(window->kernel);
  int last = window->last;
  text_line(out, "Index inside_end = n%d - %d;", last, window->highest.at[last]);
  text_line(out, "if (inside_end > stop) inside_end = stop;");
  text_line(out, "while (column < stop) {");
  text_line(out, "if (column >= %d && column < inside_end) {", -window->lowest.at[last]);
  if (!facts.has_locals && !facts.loops) text_line(out, "GF_INDEPENDENT");
  text_line(out, "for (; column < inside_end; column++) {");
  print_element(window, true);
  text_line(out, "}");
  text_line(out, "} else {");
  print_element(window, false);
  text_line(out, "column++;");
  text_line(out, "}");
  text_line(out, "}");
}

void print_stencil_loops(Printer *printer, const Kernel *kernel, const void *stencil_plan) {
  Text *out = &printer->text;
  const StencilPlan *plan = stencil_plan;
  Window window = window_of(printer, kernel, plan, 1, 1);
  int last = window.last;
  print_stencil_start(printer, kernel, plan);
  print_coordinates(printer, plan->walk, "first");
  text_line(out, "for (Index left = end - first; left > 0;) {");
  text_line(out, "Index column = c%d;", last);
  text_line(out, "const Index stop = left < n%d - column ? column + left : n%d;", last, last);
  text_line(out, "left -= stop - column;");
  for (int axis = 0; axis < last; axis++) {
    text_line(out, "const Index origin%d = c%d;", axis, axis);
    print_window_axis(&window, axis);
  }
  print_run(&window);
  text_line(out, "c%d = stop;", last);
  print_coordinate_carries(printer, plan->walk);
  text_line(out, "}");
  print_entry_end(printer, kernel);
}
