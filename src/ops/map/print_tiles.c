/* Prints the GPU's map for transposed leaves. A block loads a square tile of each along its
 * contiguous axis, and transposes it through shared memory, so that all accesses coalesce. */
#include "ops/map/schedule.h"

static bool is_transposed(const Address *address) {
  return address->layout == LAYOUT_TRANSPOSED;
}

/* Opens a loop over the thread's cells of the tile, each at `row` and `column`. */
static void open_cells(Text *out, const MapPlan *plan) {
  text_line(out, "GF_UNROLL for (int j = 0; j < %u; j++) {", plan->vector);
  text_line(out, "const int row = (int)GF_THREAD / %u + j * %u, column = (int)GF_THREAD %% %u;",
            plan->tile, plan->threads / plan->tile, plan->tile);
}

/* Opens the same loop, and within it a branch for the cells that lie inside the index space. */
static void open_elements(Text *out, const MapPlan *plan, bool transposed) {
  int across = plan->tile_axis, last = plan->walk->rank - 1;
  open_cells(out, plan);
  text_line(out, "const Index c%d = top + %s, c%d = left + %s;", across,
            transposed ? "column" : "row", last, transposed ? "row" : "column");
  text_line(out, "if (c%d < n%d && c%d < n%d) {", across, across, last, last);
}

static void close_elements(Text *out) {
  text_line(out, "}");
  text_line(out, "}");
}

static void print_loads(Printer *printer, const Kernel *kernel, const MapPlan *plan,
                        bool transposed) {
  open_elements(&printer->text, plan, transposed);
  for (uint32_t i = 0; i < kernel->leaves.count; i++) {
    const Address *address = &plan->walk->addresses.items[i];
    if (is_transposed(address) == transposed)
      text_line(&printer->text, "x%u[j] = %s;", i,
                address_element(printer, plan->walk, address, NULL));
  }
  close_elements(&printer->text);
}

/* A shared tile is padded by one column, which avoids bank conflicts when a column is read. */
static void print_variables(Printer *printer, const Kernel *kernel, const MapPlan *plan) {
  for (uint32_t i = 0; i < plan->walk->addresses.count; i++) {
    const Address *address = &plan->walk->addresses.items[i];
    const char *type = element_type_name(map_operand_dtype(kernel, address));
    text_line(&printer->text, "%s %s[%u] = {0};", type, map_operand_name(printer, kernel, i),
              plan->vector);
    if (is_transposed(address))
      text_line(&printer->text, "GF_SHARED %s tile%u[%u][%u];", type, i, plan->tile,
                plan->tile + 1);
  }
}

static void print_tile_copy(Text *out, const Kernel *kernel, const MapPlan *plan, bool to_shared) {
  open_cells(out, plan);
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    if (is_transposed(&plan->walk->addresses.items[i]))
      text_line(out, to_shared ? "tile%u[row][column] = x%u[j];" : "x%u[j] = tile%u[column][row];",
                i, i);
  text_line(out, "}");
}

void print_map_tiles(Printer *printer, const Kernel *kernel, const void *map_plan) {
  Text *out = &printer->text;
  const MapPlan *plan = map_plan;
  const Walk *walk = plan->walk;
  print_element_function(printer, kernel);
  print_index_type(printer, walk);
  print_entry_start(printer, kernel, plan->threads);
  print_walk_sizes(printer, walk);
  print_variables(printer, kernel, plan);
  print_coordinates(printer, walk, "(Index)GF_BLOCK");
  text_line(out, "const Index top = c%d * %u, left = c%d * %u;", plan->tile_axis, plan->tile,
            walk->rank - 1, plan->tile);
  print_loads(printer, kernel, plan, true);
  print_loads(printer, kernel, plan, false);
  print_tile_copy(out, kernel, plan, true);
  text_line(out, "GF_BARRIER;");
  print_tile_copy(out, kernel, plan, false);
  open_elements(out, plan, false);
  print_element_call(printer, kernel, "[j]", "1");
  for (uint32_t i = kernel->leaves.count; i < walk->addresses.count; i++)
    text_line(out, "%s = %s[j];", address_element(printer, walk, &walk->addresses.items[i], NULL),
              map_operand_name(printer, kernel, i));
  close_elements(out);
  print_entry_end(printer, kernel);
}
