#include "codegen/map.h"

static bool is_constant_in_row(const Address *address) {
  return address->layout == LAYOUT_SCALAR || address->layout == LAYOUT_COLUMN;
}

/* A run ends with the row, with the range, or where an operand wraps. */
static void print_run_length(Text *out, const Walk *walk) {
  int last = walk->rank - 1;
  text_line(out, "Index count = end - i < n%d - c%d ? end - i : n%d - c%d;", last, last, last,
            last);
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
    if (i < kernel->leaves.count && is_constant_in_row(address))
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

static void print_run(Printer *printer, const Kernel *kernel, const Walk *walk) {
  Text *out = &printer->text;
  ProgramFacts facts = kernel_facts(kernel);
  uint32_t leaves = kernel->leaves.count;
  if (!facts.writes_arrays && !facts.has_locals && !facts.loops) text_line(out, "GF_INDEPENDENT");
  text_line(out, "for (Index j = 0; j < count; j++) {");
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

void print_map_rows(Printer *printer, const Kernel *kernel, const void *plan) {
  Text *out = &printer->text;
  const Walk *walk = ((const MapPlan *)plan)->walk;
  print_element_function(printer, kernel);
  print_index_type(printer, walk);
  print_entry_start(printer, kernel, 0);
  print_walk_sizes(printer, walk);
  print_coordinates(printer, walk, "first");
  text_line(out, "for (Index i = first; i < end;) {");
  print_run_length(out, walk);
  print_run_starts(printer, kernel, walk);
  print_run(printer, kernel, walk);
  text_line(out, "i += count, c%d += count;", walk->rank - 1);
  for (int axis = walk->rank - 1; axis > 0; axis--)
    text_line(out, "if (c%d == n%d) c%d = 0, c%d++;", axis, axis, axis, axis - 1);
  text_line(out, "}");
  print_entry_end(printer, kernel);
}
