/* Prints the schedule of boxes.h. The last box along an axis is moved back to end with the axis, so
 * its loads need no bounds, and it skips the results that the box before it has. */
#include "ops/map/boxes.h"

typedef struct {
  Printer *printer;
  Text *out;
  const Kernel *kernel;
  const MapPlan *plan;
  const Walk *walk;
  int rank; /* of the box */
} Box;

static bool is_transposed(const Box *box, uint32_t operand) {
  return box->walk->addresses.items[operand].layout == LAYOUT_TRANSPOSED;
}

static uint32_t side_word(const Box *box, int axis) {
  return box->plan->box.word + 1 + (uint32_t)axis;
}

static uint32_t list_word(const Box *box, uint32_t list) {
  return side_word(box, box->walk->rank) + list * (uint32_t)box->rank;
}

static const char *sum_of(const Box *box, uint32_t list, const char *type) {
  Text sum = {.arena = box->out->arena};
  text_print(&sum, "0");
  for (int k = 0; k < box->rank; k++)
    if (box->plan->box.terms[list] >> k & 1)
      text_print(&sum, " + q%d * (%s)w[%u]", k, type, list_word(box, list) + k);
  return sum.chars;
}

/* Declares an offset. Hiding it keeps its arithmetic out of the branch that uses it, which then
 * becomes a predicate. */
static void print_offset(const Box *box, const char *name, uint32_t list, bool is_wide) {
  const char *type = is_wide ? "u64" : "u32";
  text_line(box->out, "%s %s = %s;", type, name, sum_of(box, list, type));
  if (!is_wide) text_line(box->out, "GF_OPAQUE(%s);", name);
}

/* Declares the element's offset, and returns the element. */
static const char *element_of(const Box *box, uint32_t operand) {
  bool is_index = box->walk->addresses.items[operand].buffer == NO_BUFFER;
  const char *name = arena_format(box->out->arena, "at%u", operand);
  print_offset(box, name, OPERAND_FACTORS + operand, box->walk->wide);
  return arena_format(box->out->arena, is_index ? "corner%u + (Index)%s" : "corner%u[(Index)%s]",
                      operand, name);
}

/* Opens a loop over the thread's elements. `counts` tells whether it has this one. */
static void open_elements(const Box *box, uint32_t reciprocals) {
  Text *out = box->out;
  text_line(out, "GF_UNROLL for (int j = 0; j < %u; j++) {", box->plan->vector);
  text_line(out, "const u32 number = j * %u + GF_THREAD, q0 = number < last ? number : last;",
            box->plan->threads);
  for (int k = 1; k < box->rank; k++)
    text_line(out, "const u32 q%d = gf_high_product_u32(q0, (u32)w[%u]);", k,
              list_word(box, reciprocals) + k);
  text_print(out, "  const bool counts = (number <= last)");
  for (int axis = box->walk->rank, k = 0; reciprocals == WRITE_RECIPROCALS && axis-- > 0;) {
    if (box->plan->box.cut >> axis & 1 && k + 1 == box->rank)
      text_print(out, " & (q%d >= skip%d)", k, axis);
    if (box->plan->box.cut >> axis & 1 && k + 1 < box->rank)
      text_print(out, " & (q%d - q%d * (u32)w[%u] >= skip%d)", k, k + 1, side_word(box, axis),
                 axis);
    k += box->plan->box.spanned >> axis & 1;
  }
  text_print(out, ";\n");
}

static void print_corners(const Box *box) {
  Text *out = box->out;
  text_line(out, "const u32 last = (u32)w[%u] - 1;", box->plan->box.word);
  print_coordinates(box->printer, box->walk, "(Index)GF_BLOCK");
  for (int axis = 0; axis < box->walk->rank; axis++) {
    if (!(box->plan->box.cut >> axis & 1)) continue;
    uint32_t side = side_word(box, axis);
    text_line(out, "const Index beyond%d = (c%d + 1) * (Index)w[%u] - n%d;", axis, axis, side,
              axis);
    text_line(out, "const u32 skip%d = beyond%d > 0 ? (u32)beyond%d : 0;", axis, axis, axis);
    text_line(out, "c%d = c%d * (Index)w[%u] - (Index)skip%d;", axis, axis, side, axis);
  }
  uint32_t volume = box->plan->threads * box->plan->vector;
  for (uint32_t i = 0; i < box->walk->addresses.count; i++) {
    const Address *address = &box->walk->addresses.items[i];
    const char *type = element_type_name(map_operand_dtype(box->kernel, address));
    text_line(out,
              address->buffer == NO_BUFFER ? "const %s corner%u = %s;"
                                           : "GF_GLOBAL %s *const corner%u = %s;",
              type, i, address_place(box->printer, box->walk, address));
    text_line(out, "%s %s[%u] = {0};", type, map_operand_name(box->printer, box->kernel, i),
              box->plan->vector);
    if (is_transposed(box, i))
      text_line(out, "GF_SHARED %s tile%u[%u];", type, i, volume + volume / PADDING_SHARE);
  }
}

static void print_loads(const Box *box, bool transposed) {
  open_elements(box, transposed ? READ_RECIPROCALS : WRITE_RECIPROCALS);
  for (uint32_t i = 0; i < box->kernel->leaves.count; i++)
    if (is_transposed(box, i) == transposed)
      text_line(box->out, "%sx%u[j] = %s;", transposed ? "" : "if (counts) ", i,
                element_of(box, i));
  text_line(box->out, "}");
}

void print_map_boxes(Printer *printer, const Kernel *kernel, const void *map_plan) {
  Text *out = &printer->text;
  const MapPlan *plan = map_plan;
  Box box = {printer, out, kernel, plan, plan->walk, __builtin_popcount(plan->box.spanned)};
  print_element_function(printer, kernel);
  print_index_type(printer, box.walk);
  print_entry_start(printer, kernel, plan->threads);
  print_walk_sizes(printer, box.walk);
  print_corners(&box);
  print_loads(&box, true);
  print_loads(&box, false);
  open_elements(&box, READ_RECIPROCALS);
  print_offset(&box, "cell", READ_CELLS, false);
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    if (is_transposed(&box, i)) text_line(out, "if (counts) tile%u[cell] = x%u[j];", i, i);
  text_line(out, "}");
  text_line(out, "GF_BARRIER;");
  open_elements(&box, WRITE_RECIPROCALS);
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    if (is_transposed(&box, i))
      text_line(out, "x%u[j] = tile%u[%s];", i, i, sum_of(&box, WRITE_CELLS, "u32"));
  print_element_call(printer, kernel, "[j]", "counts");
  for (uint32_t i = kernel->leaves.count; i < box.walk->addresses.count; i++)
    text_line(out, "if (counts) %s = %s[j];", element_of(&box, i),
              map_operand_name(printer, kernel, i));
  text_line(out, "}");
  print_entry_end(printer, kernel);
}
