/* Prints the schedule of boxes.h. The last box along an axis is moved back to end with the axis, so
 * its loads need no bounds, and it skips the results that the box before it has. */
#include "ops/map/boxes.h"

#include "ops/map/box_words.h"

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
  return box->plan->box.word + (uint32_t)axis;
}

static uint32_t grid_word(const Box *box, int order, int which) {
  return side_word(box, box->walk->rank) + (uint32_t)(order * GRID_WORDS + which);
}

static uint32_t list_word(const Box *box, uint32_t list, int place) {
  return grid_word(box, 2, 0) + list * (uint32_t)(box->rank + 1) + (uint32_t)place;
}

/* Declares the offset of the thread's first element. */
static void print_first(const Box *box, uint32_t list, const char *type) {
  text_print(box->out, "  const %s first%u = (%s)skipped * (%s)w[%u]", type, list, type, type,
             list_word(box, list, box->rank));
  for (int k = 0; k < box->rank; k++)
    if (box->plan->box.terms[list] >> k & 1)
      text_print(box->out, " + q%d * (%s)w[%u]", k, type, list_word(box, list, k));
  text_print(box->out, ";\n");
}

/* Declares the bytes between a thread's elements. With 32 bits, an address takes one instruction.
 * They fit if an Index does, and the thread has more elements than each has bytes. */
static void print_step(const Box *box, uint32_t operand, int order) {
  const Address *address = &box->walk->addresses.items[operand];
  uint32_t list = OPERAND_FACTORS + operand;
  uint32_t size =
      address->buffer == NO_BUFFER ? 1 : dtypes[map_operand_dtype(box->kernel, address)].size;
  bool fits = !box->walk->wide && box->plan->box.items[order] > size;
  bool moves = box->plan->box.terms[list] >> box->rank & 1;
  text_line(box->out, "%s stride%u = w[%u] * %u;", fits ? "i32" : "i64", list,
            list_word(box, list, box->rank), moves ? size : 0);
  if (fits && moves) text_line(box->out, "GF_OPAQUE(stride%u);", list);
}

static const char *element_of(const Box *box, uint32_t operand) {
  const Address *address = &box->walk->addresses.items[operand];
  uint32_t list = OPERAND_FACTORS + operand;
  const char *first = arena_format(box->out->arena, "(corner%u + (Index)first%u)", operand, list);
  if (address->buffer == NO_BUFFER)
    return arena_format(box->out->arena, "%s + (i64)item * stride%u", first, list);
  return arena_format(box->out->arena,
                      "*(GF_GLOBAL %s *)((GF_GLOBAL u8 *)%s + (i64)item * stride%u)",
                      element_type_name(map_operand_dtype(box->kernel, address)), first, list);
}

/* The thread's coordinate in its grid, along the axis at this place of the order. */
static const char *coordinate_of(const Box *box, int place, uint32_t side) {
  return arena_format(box->out->arena, place + 1 < box->rank ? "q%d - q%d * (u32)w[%u]" : "q%d",
                      place, place + 1, side);
}

/* Finds the `count` elements that the thread has in one order. */
static void print_role(const Box *box, int order) {
  Text *out = box->out;
  const BoxForm *form = &box->plan->box;
  uint32_t gap = grid_word(box, order, ITEM_GAP);
  text_line(out, "const u32 q0 = GF_THREAD;");
  for (int k = 1; k < box->rank; k++)
    text_line(out, "const u32 q%d = gf_high_product_u32(2 * q0, (u32)w[%u]);", k,
              list_word(box, RECIPROCALS + (uint32_t)order, k));
  text_line(out,
            "#define ITEMS_BEFORE(end) gf_high_product_u32(2 * (end + (u32)w[%u] - 1 - (%s)), "
            "(u32)w[%u])",
            gap, coordinate_of(box, form->item_places[order], gap),
            grid_word(box, order, ITEM_GAP_RECIPROCAL));
  text_line(out, "u32 skipped = 0, count = ITEMS_BEFORE((u32)w[%u]);",
            grid_word(box, order, ITEM_SIDE));
  text_line(out, "bool is_idle = q0 >= (u32)w[%u];", grid_word(box, order, GRID_THREADS));
  for (int axis = box->walk->rank, place = 0; axis-- > 0; place += form->spanned >> axis & 1) {
    if (order == READING || !(form->cut >> axis & 1)) continue;
    if (place == form->item_places[order])
      text_line(out, "skipped = ITEMS_BEFORE(skip%d), count -= skipped, is_idle |= !count;", axis);
    else
      text_line(out, "is_idle |= %s < skip%d;", coordinate_of(box, place, side_word(box, axis)),
                axis);
  }
  text_line(out, "#undef ITEMS_BEFORE");
  print_first(box, CELL_FACTORS + (uint32_t)order, "u32");
  for (uint32_t i = 0; i < box->walk->addresses.count; i++) {
    if (is_transposed(box, i) != (order == READING)) continue;
    print_first(box, OPERAND_FACTORS + i, box->walk->wide ? "u64" : "u32");
    print_step(box, i, order);
  }
}

/* A thread with fewer elements repeats its last, which is cheaper than a branch for each. */
static void open_elements(const Box *box, int order) {
  text_line(box->out, "GF_UNROLL for (int j = 0; j < %u; j++) {", box->plan->box.items[order]);
  text_line(box->out, "const int item = j == 0 || j < (int)count - 1 ? j : (int)count - 1;");
}

static void print_corners(const Box *box) {
  Text *out = box->out;
  print_coordinates(box->printer, box->walk, "(Index)GF_BLOCK");
  for (int axis = 0; axis < box->walk->rank; axis++) {
    if (!(box->plan->box.cut >> axis & 1)) continue;
    uint32_t side = side_word(box, axis);
    text_line(out, "const Index beyond%d = (c%d + 1) * (Index)w[%u] - n%d;", axis, axis, side,
              axis);
    text_line(out, "const u32 skip%d = beyond%d > 0 ? (u32)beyond%d : 0;", axis, axis, axis);
    text_line(out, "c%d = c%d * (Index)w[%u] - (Index)skip%d;", axis, axis, side, axis);
  }
  for (uint32_t i = 0; i < box->walk->addresses.count; i++) {
    const Address *address = &box->walk->addresses.items[i];
    const char *type = element_type_name(map_operand_dtype(box->kernel, address));
    text_line(out,
              address->buffer == NO_BUFFER ? "const %s corner%u = %s;"
                                           : "GF_GLOBAL %s *const corner%u = %s;",
              type, i, address_place(box->printer, box->walk, address));
    text_line(out, "%s %s[%u];", type, map_operand_name(box->printer, box->kernel, i),
              box->plan->vector);
    if (is_transposed(box, i))
      text_line(out, "GF_SHARED %s tile%u[%u];", type, i,
                box->plan->tile + box->plan->tile / PADDING_SHARE);
  }
}

static void print_loads(const Box *box, int order) {
  open_elements(box, order);
  for (uint32_t i = 0; i < box->kernel->leaves.count; i++)
    if (is_transposed(box, i) == (order == READING))
      text_line(box->out, "x%u[j] = %s;", i, element_of(box, i));
  text_line(box->out, "}");
}

static void print_tile_moves(const Box *box, int order) {
  open_elements(box, order);
  uint32_t list = CELL_FACTORS + (uint32_t)order;
  text_line(box->out, "const int cell = (int)first%u + item * (int)w[%u];", list,
            list_word(box, list, box->rank));
  for (uint32_t i = 0; i < box->kernel->leaves.count; i++)
    if (is_transposed(box, i))
      text_line(box->out, order == READING ? "tile%u[cell] = x%u[j];" : "x%u[j] = tile%u[cell];", i,
                i);
  text_line(box->out, "}");
}

static void print_results(const Box *box) {
  open_elements(box, WRITING);
  print_element_call(box->printer, box->kernel, "[j]", "1");
  for (uint32_t i = box->kernel->leaves.count; i < box->walk->addresses.count; i++)
    text_line(box->out, "%s = %s[j];", element_of(box, i),
              map_operand_name(box->printer, box->kernel, i));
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
  text_line(out, "{");
  print_role(&box, READING);
  text_line(out, "if (!is_idle) {");
  print_loads(&box, READING);
  print_tile_moves(&box, READING);
  text_line(out, "}");
  text_line(out, "}");
  print_role(&box, WRITING);
  text_line(out, "if (!is_idle) {");
  print_loads(&box, WRITING);
  text_line(out, "}");
  text_line(out, "GF_BARRIER;");
  text_line(out, "if (!is_idle) {");
  print_tile_moves(&box, WRITING);
  print_results(&box);
  text_line(out, "}");
  print_entry_end(printer, kernel);
}
