/* Prints a GPU's `take` of contiguous rows. A vector of results comes from at most two rows, so the
 * step is asked only where its first and its last element are. A vector that is incomplete, or that
 * has a bad index, is computed element by element. */
#include "ops/map/schedule.h"

#include "compiler/passes/passes.h"

/* The step, changed to return the offset that it would load from, and to leave no evidence. */
static Program locator_of(Arena *arena, const Program *take) {
  Program locator = {.ir = ir_copy(arena, &take->ir),
                     .inputs = take->inputs,
                     .arrays = take->arrays,
                     .failures = take->failures};
  VEC_PUSH(arena, locator.outputs, DTYPE_I64);
  VEC_EACH (block, locator.ir.blocks) {
    if (block->exit.kind == EXIT_FAIL) block->code.count = 0;
    if (block->exit.kind == EXIT_RETURN)
      block->exit.args.items[0] = ir_at(&locator.ir, block->exit.args.items[0])->args[0];
  }
  return locator;
}

static void print_leaves(Printer *printer, const Kernel *kernel, const Walk *walk) {
  print_coordinates(printer, walk, "i");
  for (uint32_t leaf = 0; leaf < kernel->leaves.count; leaf++)
    text_line(&printer->text, "const %s x%u = %s;", leaf_type_name(kernel, leaf), leaf,
              address_element(printer, walk, &walk->addresses.items[leaf], NULL));
}

static void print_ends(Printer *printer, const Kernel *kernel, const MapPlan *plan) {
  Text *out = &printer->text;
  const Step *step = kernel->steps.items;
  int last = plan->walk->rank - 1;
  text_line(out, "GF_UNROLL for (int end = 0; end < %d; end++) {", 1 + plan->straddles);
  text_line(out, "const Index i = is_whole[u] ? FIRST(u) + end * %u : 0;", plan->vector - 1);
  print_leaves(printer, kernel, plan->walk);
  text_line(out, "if (end == 0) room[u] = n%d - c%d;", last, last);
  text_print(out, "  is_bad[u] |= locate(");
  print_step_captures(out, step);
  for (int i = 0; i < 1 + __builtin_popcount(step->facts.indices); i++)
    text_print(out, ", x%u", kernel->wires.items[i].index);
  text_print(out, ", &ends[u][end]);\n");
  text_line(out, "}");
}

static void print_copy(Printer *printer, const Kernel *kernel, const MapPlan *plan) {
  Text *out = &printer->text;
  const Step *step = kernel->steps.items;
  DType dtype = step->program->outputs.items[0];
  const char *type = element_type_name(dtype);
  text_line(out, "if (!is_whole[u] | is_bad[u]) continue;");
  for (int end = 0; end < 2; end++)
    text_line(out, "GF_GLOBAL %s *const %s = (GF_GLOBAL %s *)(b%u + w[%u] + ends[u][%d]) - %u;",
              type, end ? "tail" : "head", type, step->first_buffer,
              step->first_word + step->program->params.count, end && plan->straddles,
              end && plan->straddles ? plan->vector - 1 : 0);
  text_line(out, "if ((head == tail) & ((u64)head %% 16 == 0)) gf_read_16(head, packs[u].words);");
  text_line(out,
            "else GF_UNROLL for (int j = 0; j < %u; j++) packs[u].at[j] = (j < room[u] ? head : "
            "tail)[j];",
            plan->vector);
}

static void print_stores(Printer *printer, const Kernel *kernel, const MapPlan *plan) {
  Text *out = &printer->text;
  const Address *result = &plan->walk->addresses.items[kernel->leaves.count];
  text_line(out, "Index i = FIRST(u);");
  text_line(out, "if (is_whole[u] & !is_bad[u]) {");
  text_line(out, "gf_write_16(%s, packs[u].words);", address_place(printer, plan->walk, result));
  text_line(out, "continue;");
  text_line(out, "}");
  text_line(out, "GF_ROLL for (; i < FIRST(u) + %u && i < size; i++) {", plan->vector);
  print_leaves(printer, kernel, plan->walk);
  text_line(out, "%s y0;", result_type_name(kernel, 0));
  print_element_call(printer, kernel, "", "1");
  text_line(out, "%s = y0;", address_element(printer, plan->walk, result, NULL));
  text_line(out, "}");
}

void print_map_row_copies(Printer *printer, const Kernel *kernel, const void *map_plan) {
  static void (*const PHASES[])(Printer *, const Kernel *,
                                const MapPlan *) = {print_ends, print_copy, print_stores};
  Text *out = &printer->text;
  const MapPlan *plan = map_plan;
  Program locator = locator_of(out->arena, kernel->steps.items->program);
  print_element_function(printer, kernel);
  print_program(printer, "locate", &locator, &kernel->steps.items->facts);
  print_index_type(printer, plan->walk);
  text_line(out, "#define FIRST(u) ((((Index)GF_BLOCK * %d + u) * %u + (Index)GF_THREAD) * %u)",
            ROW_COPIES, plan->threads, plan->vector);
  print_entry_start(printer, kernel, plan->threads);
  print_walk_sizes(printer, plan->walk);
  text_line(out, "union { u32 words[4]; %s at[%u]; } packs[%d];", result_type_name(kernel, 0),
            plan->vector, ROW_COPIES);
  text_line(out, "i64 ends[%d][2];", ROW_COPIES);
  text_line(out, "Index room[%d];", ROW_COPIES);
  text_line(out, "bool is_whole[%d], is_bad[%d] = {0};", ROW_COPIES, ROW_COPIES);
  text_line(out, "GF_UNROLL for (int u = 0; u < %d; u++) is_whole[u] = FIRST(u) + %u <= size;",
            ROW_COPIES, plan->vector);
  for (size_t i = 0; i < COUNT_OF(PHASES); i++) {
    text_line(out, "GF_UNROLL for (int u = 0; u < %d; u++) {", ROW_COPIES);
    PHASES[i](printer, kernel, plan);
    text_line(out, "}");
  }
  print_entry_end(printer, kernel);
}
