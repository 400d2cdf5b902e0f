/* Prints the CPU's maps. The innermost loop covers a run: `count` consecutive elements of the last
 * axis, over which every operand has a constant stride. */
#include "ops/map/schedule.h"

static bool is_constant_in_row(const Address *address) {
  return address->layout == LAYOUT_SCALAR || address->layout == LAYOUT_COLUMN;
}

/* Reduces `count`, so that the run ends before any rolled operand wraps around. */
static void print_wraps(Text *out, const Walk *walk) {
  int last = walk->rank - 1;
  VEC_EACH (address, walk->addresses) {
    if (!(address->wraps >> last & 1)) continue;
    uint32_t split = address_stride_word(address, last) + 1;
    text_line(out, "if (c%d < w[%u] && w[%u] - c%d < count) count = w[%u] - c%d;", last, split,
              split, last, split, last);
  }
}

static void print_run_starts(Printer *printer, const Kernel *kernel, const Walk *walk) {
  for (uint32_t i = 0; i < walk->addresses.count; i++) {
    const Address *address = &walk->addresses.items[i];
    const char *type = element_type_name(map_operand_dtype(kernel, address));
    if (address->layout == LAYOUT_TRANSPOSED)
      text_line(&printer->text, "%s *start%u = tile%u[row] + (c%d - left);", type, i, i,
                walk->rank - 1);
    else if (i < kernel->leaves.count && is_constant_in_row(address))
      text_line(&printer->text, "const %s x%u = %s;", type, i,
                address_element(printer, walk, address, NULL));
    else
      text_line(&printer->text, "%s %sstart%u = %s;", type, address->buffer == NO_BUFFER ? "" : "*",
                i, address_place(printer, walk, address));
  }
}

static const char *element_in_run(Printer *printer, const Walk *walk, uint32_t operand) {
  Arena *arena = printer->text.arena;
  const Address *address = &walk->addresses.items[operand];
  const char *distance = is_constant_in_row(address) ? "0" : "j";
  if (address->layout == LAYOUT_STRIDED)
    distance = arena_format(arena, "j * w[%u]", address_stride_word(address, walk->rank - 1));
  return arena_format(arena, address->buffer == NO_BUFFER ? "start%u + %s" : "start%u[%s]", operand,
                      distance);
}

static const char *leaf_in_run(Printer *printer, const Walk *walk, uint32_t leaf) {
  return is_constant_in_row(&walk->addresses.items[leaf])
             ? arena_format(printer->text.arena, "x%u", leaf)
             : element_in_run(printer, walk, leaf);
}

/* Copies a `take`'s elements as they are, up to the first bad index. A run with one index becomes a
 * plain copy. */
static void print_copies(Printer *printer, const Kernel *kernel, const Walk *walk) {
  Text *out = &printer->text;
  const Wire *wires = kernel->wires.items;
  print_take_source(printer, kernel);
  text_line(out, "for (; j < count; j++) {");
  print_take_offset(printer, kernel, leaf_in_run(printer, walk, wires[0].index),
                    leaf_in_run(printer, walk, wires[1].index));
  text_line(out, "if (!is_inside) break;");
  text_line(out, "%s = *(%s *)(source + offset);",
            element_in_run(printer, walk, kernel->leaves.count), result_type_name(kernel, 0));
  text_line(out, "}");
}

static void print_run(Printer *printer, const Kernel *kernel, const MapPlan *plan) {
  Text *out = &printer->text;
  const Walk *walk = plan->walk;
  ProgramFacts facts = kernel_facts(kernel);
  uint32_t leaves = kernel->leaves.count;
  print_wraps(out, walk);
  print_run_starts(printer, kernel, walk);
  if (plan->copies) {
    text_line(out, "Index j = 0;");
    print_copies(printer, kernel, walk);
    text_line(out, "for (; j < count; j++) {");
  } else {
    if (!facts.has_locals && !facts.loops) text_line(out, "GF_INDEPENDENT");
    text_line(out, "for (Index j = 0; j < count; j++) {");
  }
  for (uint32_t i = 0; i < walk->addresses.count; i++) {
    const Address *address = &walk->addresses.items[i];
    const char *type = element_type_name(map_operand_dtype(kernel, address));
    if (i >= leaves)
      text_line(out, "%s y%u;", type, i - leaves);
    else if (!is_constant_in_row(address))
      text_line(out, "const %s x%u = %s;", type, i, element_in_run(printer, walk, i));
  }
  print_element_call(printer, kernel, "", "1");
  for (uint32_t i = leaves; i < walk->addresses.count; i++)
    text_line(out, "%s = y%u;", element_in_run(printer, walk, i), i - leaves);
  text_line(out, "}");
}

static void print_start(Printer *printer, const Kernel *kernel, const Walk *walk) {
  print_element_function(printer, kernel);
  print_index_type(printer, walk);
  print_entry_start(printer, kernel, 0);
  print_walk_sizes(printer, walk);
}

void print_map_loops(Printer *printer, const Kernel *kernel, const void *plan) {
  Text *out = &printer->text;
  const Walk *walk = ((const MapPlan *)plan)->walk;
  print_start(printer, kernel, walk);
  print_coordinates(printer, walk, "first");
  text_line(out, "for (Index i = first; i < end;) {");
  text_line(out, "Index count = n%d - c%d;", walk->rank - 1, walk->rank - 1);
  text_line(out, "if (count > end - i) count = end - i;");
  print_run(printer, kernel, plan);
  text_line(out, "i += count, c%d += count;", walk->rank - 1);
  print_coordinate_carries(printer, walk);
  text_line(out, "}");
  print_entry_end(printer, kernel);
}

/* A tile's runs are too short for the processor's own prefetcher to notice. */
static void print_prefetch(Printer *printer, const Kernel *kernel, const MapPlan *plan,
                           const Address *address) {
  Text *out = &printer->text;
  int per_line = LINE_BYTES / (int)dtypes[map_operand_dtype(kernel, address)].size;
  bool is_transposed = address->layout == LAYOUT_TRANSPOSED;
  text_line(out, "for (Index column = 0; column < columns; column += %d)",
            is_transposed ? 1 : per_line);
  text_line(out, "for (Index row = 0; row < rows; row += %d) {", is_transposed ? per_line : 1);
  text_line(out, "const Index c%d = top + row, c%d = left + column;", plan->tile_axis,
            plan->walk->rank - 1);
  text_line(out, "__builtin_prefetch(%s);", address_place(printer, plan->walk, address));
  text_line(out, "}");
}

static void print_transpose(Printer *printer, const Kernel *kernel, const MapPlan *plan,
                            uint32_t leaf) {
  Text *out = &printer->text;
  const Address *address = &plan->walk->addresses.items[leaf];
  text_line(out, "%s tile%u[%u][%u];", element_type_name(map_operand_dtype(kernel, address)), leaf,
            plan->tile, plan->tile);
  text_line(out, "for (Index column = 0; column < columns; column++) {");
  text_line(out, "for (Index row = 0; row < rows; row++) {");
  text_line(out, "const Index c%d = top + row, c%d = left + column;", plan->tile_axis,
            plan->walk->rank - 1);
  text_line(out, "tile%u[row][column] = %s;", leaf,
            address_element(printer, plan->walk, address, NULL));
  text_line(out, "}");
  text_line(out, "}");
}

void print_map_tiled_loops(Printer *printer, const Kernel *kernel, const void *map_plan) {
  Text *out = &printer->text;
  const MapPlan *plan = map_plan;
  const Walk *walk = plan->walk;
  int across = plan->tile_axis, last = walk->rank - 1;
  print_start(printer, kernel, walk);
  text_line(out, "for (Index tile = first; tile < end; tile++) {");
  print_coordinates(printer, walk, "tile");
  text_line(out, "const Index side = %u, top = c%d * side, left = c%d * side;", plan->tile, across,
            last);
  text_line(out, "const Index rows = n%d - top < side ? n%d - top : side;", across, across);
  text_line(out, "const Index columns = n%d - left < side ? n%d - left : side;", last, last);
  VEC_EACH (address, walk->addresses) {
    if (address->buffer != NO_BUFFER && !is_constant_in_row(address))
      print_prefetch(printer, kernel, plan, address);
  }
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    if (walk->addresses.items[i].layout == LAYOUT_TRANSPOSED)
      print_transpose(printer, kernel, plan, i);
  text_line(out, "for (Index row = 0; row < rows; row++) {");
  text_line(out, "for (c%d = top + row, c%d = left; c%d < left + columns;) {", across, last, last);
  text_line(out, "Index count = left + columns - c%d;", last);
  print_run(printer, kernel, plan);
  text_line(out, "c%d += count;", last);
  for (int level = 0; level < 3; level++) text_line(out, "}");
  print_entry_end(printer, kernel);
}
