/* Prints coordinates, and the addresses of operands. */
#include "codegen/address.h"

uint32_t address_stride_word(const Address *address, int axis) {
  unsigned earlier = (1U << axis) - 1;
  return address->word + 1 + (uint32_t)__builtin_popcount(address->moves & earlier) +
         2 * (uint32_t)__builtin_popcount(address->wraps & earlier);
}

void print_index_type(Printer *printer, const Walk *walk) {
  text_line(&printer->text, "typedef i%d Index;\n", walk->wide ? 64 : 32);
}

void print_walk_sizes(Printer *printer, const Walk *walk) {
  text_line(&printer->text, "const Index size = (Index)w[%u];", walk->word);
  for (int axis = 0; axis < walk->rank; axis++)
    text_line(&printer->text, "const Index n%d = (Index)w[%u];", axis,
              walk_axis_word(walk, axis, AXIS_EXTENT));
}

void print_coordinates(Printer *printer, const Walk *walk, const char *position) {
  print_some_coordinates(printer, walk, 0, walk->rank, position);
}

void print_some_coordinates(Printer *printer, const Walk *walk, int first, int end,
                            const char *position) {
  Text *out = &printer->text;
  const char *type = walk->wide ? "u64" : "u32";
  if (end > first) text_line(out, "Index c%d = %s;", end - 1, position);
  for (int axis = end - 1; axis > first; axis--) {
    uint32_t divisor = walk_axis_word(walk, axis, AXIS_DIVISOR);
    if (printer->target->has_blocks)
      text_line(out,
                "Index c%d = (Index)((gf_high_product_%s((%s)c%d, (%s)w[%u]) + (%s)c%d) >> "
                "(u32)w[%u]);",
                axis - 1, type, type, axis, type, walk_axis_word(walk, axis, AXIS_MULTIPLIER), type,
                axis, walk_axis_word(walk, axis, AXIS_SHIFT));
    else
      text_line(out, "Index c%d = c%d / w[%u];", axis - 1, axis, divisor);
    text_line(out, "c%d -= c%d * (Index)w[%u];", axis, axis - 1, divisor);
  }
}

void print_coordinate_carries(Printer *printer, const Walk *walk) {
  for (int axis = walk->rank - 1; axis > 0; axis--)
    text_line(&printer->text, "if (c%d == n%d) c%d = 0, c%d++;", axis, axis, axis, axis - 1);
}

static void print_term(Text *out, const Address *address, int axis, const char *coordinate,
                       bool is_unit) {
  uint32_t word = address_stride_word(address, axis);
  text_print(out, " + %s", coordinate);
  if (!is_unit) text_print(out, " * (Index)w[%u]", word);
  if (address->wraps >> axis & 1)
    text_print(out, " + (%s >= (Index)w[%u] ? (Index)w[%u] : 0)", coordinate, word + 1, word + 2);
}

static const char *place(Arena *arena, const Walk *walk, const Address *address,
                         const char *along) {
  Text out = {.arena = arena};
  if (address->buffer != NO_BUFFER) text_print(&out, "b%d + ", address->buffer);
  text_print(&out, "w[%u] + (", address->word);
  if (address->layout == LAYOUT_FLAT)
    text_print(&out, "i%s%s", along ? " + " : "", along ? along : "");
  else
    text_print(&out, "0");
  for (int axis = 0; axis < walk->rank; axis++) {
    if (!(address->moves >> axis & 1)) continue;
    bool is_last = axis == walk->rank - 1;
    const char *coordinate = is_last && along ? arena_format(arena, "(c%d + %s)", axis, along)
                                              : arena_format(arena, "c%d", axis);
    print_term(&out, address, axis, coordinate, is_last && address->layout == LAYOUT_ROW);
  }
  text_print(&out, ")");
  return out.chars;
}

const char *address_place(Printer *printer, const Walk *walk, const Address *address) {
  return place(printer->text.arena, walk, address, NULL);
}

const char *address_element(Printer *printer, const Walk *walk, const Address *address,
                            const char *along) {
  Arena *arena = printer->text.arena;
  return arena_format(arena, address->buffer == NO_BUFFER ? "(%s)" : "*(%s)",
                      place(arena, walk, address, along));
}
