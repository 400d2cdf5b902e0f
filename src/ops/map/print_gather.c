/* Prints a GPU's `take`, with no branch between a thread's loads. A vector of results comes from at
 * most two contiguous rows, so only its first and its last element are located. A
 * thread that has an incomplete vector or a bad index computes its elements one by one. */
#include "ops/map/schedule.h"

#include "ops/index/gather.h"

void print_take_source(Printer *printer, const Kernel *kernel) {
  const Step *step = kernel->steps.items;
  text_line(&printer->text, "const u64 extent = w[%u], stride = w[%u];",
            step->first_word + TAKE_EXTENT, step->first_word + TAKE_STRIDE);
  text_line(&printer->text, "GF_GLOBAL const %s *const source = b%u + w[%u];",
            element_type_name(kernel->buffers.items[step->first_buffer]), step->first_buffer,
            step->first_word + step->program->params.count);
}

void print_take_offset(Printer *printer, const Kernel *kernel, const char *index,
                       const char *others) {
  bool has_others = kernel->steps.items->program->params.count > TAKE_OTHER_STRIDES;
  text_line(&printer->text, "const u64 index = (u64)%s - 1;", index);
  text_line(&printer->text, "const bool is_inside = index < extent;");
  text_line(&printer->text, "const i64 offset = (i64)(index * stride + (u64)(%s));",
            has_others ? others : "0");
}

static void print_leaves(Printer *printer, const Kernel *kernel, const Walk *walk) {
  print_coordinates(printer, walk, "i");
  for (uint32_t leaf = 0; leaf < kernel->leaves.count; leaf++)
    text_line(&printer->text, "const %s x%u = %s;", leaf_type_name(kernel, leaf), leaf,
              address_element(printer, walk, &walk->addresses.items[leaf], NULL));
}

static void print_ends(Printer *printer, const Kernel *kernel, const MapPlan *plan) {
  Text *out = &printer->text;
  int last = plan->walk->rank - 1;
  text_line(out, "GF_UNROLL for (int end = 0; end < %d; end++) {", 1 + plan->straddles);
  text_line(out, "const Index i = FIRST(u) + end * %u;", plan->vector - 1);
  print_leaves(printer, kernel, plan->walk);
  text_line(out, "if (end == 0) room[u] = n%d - c%d;", last, last);
  const Wire *wires = kernel->wires.items;
  print_take_offset(printer, kernel, map_operand_name(printer, kernel, wires[0].index),
                    map_operand_name(printer, kernel, wires[1].index));
  text_line(out, "is_regular &= is_inside, ends[u][end] = offset;");
  text_line(out, "}");
}

static uint32_t vector_bytes(const Kernel *kernel, const MapPlan *plan) {
  return plan->vector * dtypes[kernel->steps.items->program->outputs.items[0]].size;
}

static void print_loads(Printer *printer, const Kernel *kernel, const MapPlan *plan) {
  Text *out = &printer->text;
  const char *type = result_type_name(kernel, 0);
  for (int end = 0; end < 2; end++)
    text_line(out, "GF_GLOBAL %s *const %s = (GF_GLOBAL %s *)(source + ends[u][%d]) - %u;", type,
              end ? "tail" : "head", type, end && plan->straddles,
              end && plan->straddles ? plan->vector - 1 : 0);
  if (plan->vector > 1)
    text_line(out,
              "if ((head == tail) & ((u64)head %% %u == 0)) gf_read_%u(head, packs[u].words); else",
              vector_bytes(kernel, plan), vector_bytes(kernel, plan));
  text_line(
      out,
      "GF_UNROLL for (int j = 0; j < %u; j++) packs[u].at[j] = (j < room[u] ? head : tail)[j];",
      plan->vector);
}

static void print_stores(Printer *printer, const Kernel *kernel, const MapPlan *plan) {
  Text *out = &printer->text;
  const Address *result = &plan->walk->addresses.items[kernel->leaves.count];
  const char *place = address_place(printer, plan->walk, result);
  text_line(out, "const Index i = FIRST(u);");
  if (plan->vector > 1)
    text_line(out, "gf_write_%u(%s, packs[u].words);", vector_bytes(kernel, plan), place);
  else
    text_line(out, "*(%s) = packs[u].at[0];", place);
}

static void print_phase(Printer *printer, const Kernel *kernel, const MapPlan *plan,
                        void (*print)(Printer *, const Kernel *, const MapPlan *)) {
  text_line(&printer->text, "GF_UNROLL for (int u = 0; u < %u; u++) {", plan->copies);
  print(printer, kernel, plan);
  text_line(&printer->text, "}");
}

static void print_one_by_one(Printer *printer, const Kernel *kernel, const MapPlan *plan) {
  Text *out = &printer->text;
  const Address *result = &plan->walk->addresses.items[kernel->leaves.count];
  text_line(out, "GF_ROLL for (int k = 0; k < %u; k++) {", plan->copies * plan->vector);
  text_line(out, "const Index i = FIRST(k / %u) + k %% %u;", plan->vector, plan->vector);
  text_line(out, "if (i >= size) break;");
  print_leaves(printer, kernel, plan->walk);
  text_line(out, "%s y0;", result_type_name(kernel, 0));
  print_element_call(printer, kernel, "", "1");
  text_line(out, "%s = y0;", address_element(printer, plan->walk, result, NULL));
  text_line(out, "}");
}

void print_map_gather(Printer *printer, const Kernel *kernel, const void *map_plan) {
  Text *out = &printer->text;
  const MapPlan *plan = map_plan;
  print_element_function(printer, kernel);
  print_index_type(printer, plan->walk);
  text_line(out, "#define FIRST(u) ((((Index)GF_BLOCK * %u + (u)) * %u + (Index)GF_THREAD) * %u)",
            plan->copies, plan->threads, plan->vector);
  print_entry_start(printer, kernel, plan->threads);
  print_walk_sizes(printer, plan->walk);
  print_take_source(printer, kernel);
  text_line(out, "union { u32 words[%u]; %s at[%u]; } packs[%u];",
            (vector_bytes(kernel, plan) + 3) / 4, result_type_name(kernel, 0), plan->vector,
            plan->copies);
  text_line(out, "i64 ends[%u][2];", plan->copies);
  text_line(out, "Index room[%u];", plan->copies);
  text_line(out, "bool is_regular = FIRST(%u) + %u <= size;", plan->copies - 1, plan->vector);
  text_line(out, "if (is_regular) {");
  print_phase(printer, kernel, plan, print_ends);
  text_line(out, "}");
  text_line(out, "if (is_regular) {");
  print_phase(printer, kernel, plan, print_loads);
  print_phase(printer, kernel, plan, print_stores);
  text_line(out, "} else {");
  print_one_by_one(printer, kernel, plan);
  text_line(out, "}");
  print_entry_end(printer, kernel);
}
