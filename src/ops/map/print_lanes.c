/* Prints the CPU's map for a kernel with one step that loops; see codegen/cpu/lanes.h.
 *
 * The element function is called twice for each lane. The first call computes the looping step's
 * inputs. That step then runs for the whole batch, and the second call computes the results from
 * its outputs. The C compiler removes the dead code of each call. */
#include "ops/map/schedule.h"

const Step *map_step_for_lanes(const Kernel *kernel) {
  const Step *found = NULL;
  VEC_EACH (step, kernel->steps) {
    if (step->facts.writes_arrays || (step->facts.loops && (found || !step->facts.suits_lanes)))
      return NULL;
    if (step->facts.loops) found = step;
  }
  return found;
}

static void print_operands(Printer *printer, const Kernel *kernel, const Walk *walk) {
  for (uint32_t i = 0; i < walk->addresses.count; i++) {
    const char *type = element_type_name(map_operand_dtype(kernel, &walk->addresses.items[i]));
    text_line(&printer->text, "%s %s[GF_LANES];", type, map_operand_name(printer, kernel, i));
    if (i >= kernel->leaves.count) text_line(&printer->text, "%s *place%u[GF_LANES];", type, i);
  }
}

static void print_first_pass(Printer *printer, const Kernel *kernel, const Walk *walk) {
  Text *out = &printer->text;
  text_line(out, "for (int lane = 0; lane < count; lane++, i++) {");
  for (uint32_t i = 0; i < walk->addresses.count; i++) {
    const Address *address = &walk->addresses.items[i];
    if (i < kernel->leaves.count)
      text_line(out, "x%u[lane] = %s;", i, address_element(printer, walk, address, NULL));
    else
      text_line(out, "place%u[lane] = %s;", i, address_place(printer, walk, address));
  }
  print_element_call(printer, kernel, "[lane]", "0");
  text_line(out, "c%d++;", walk->rank - 1);
  print_coordinate_carries(printer, walk);
  text_line(out, "}");
}

static void print_second_pass(Printer *printer, const Kernel *kernel, const Walk *walk,
                              const char *counts_faults) {
  Text *out = &printer->text;
  text_line(out, "for (int lane = 0; lane < count; lane++) {");
  print_element_call(printer, kernel, "[lane]", counts_faults);
  for (uint32_t i = kernel->leaves.count; i < walk->addresses.count; i++)
    text_line(out, "*place%u[lane] = %s[lane];", i, map_operand_name(printer, kernel, i));
  text_line(out, "}");
}

static bool fails_only_in(const Kernel *kernel, const Step *looping) {
  VEC_EACH (step, kernel->steps)
    if ((step->program->failures.count > 0) != (step == looping)) return false;
  return true;
}

void print_map_lanes(Printer *printer, const Kernel *kernel, const void *plan) {
  Text *out = &printer->text;
  const Walk *walk = ((const MapPlan *)plan)->walk;
  const Step *step = map_step_for_lanes(kernel);
  printer->in_lanes = step->program;
  print_element_function(printer, kernel);
  print_index_type(printer, walk);
  print_entry_start(printer, kernel, 0);
  print_walk_sizes(printer, walk);
  print_coordinates(printer, walk, "first");
  print_operands(printer, kernel, walk);
  text_line(out, "Lanes batch = {0}, *lanes = &batch;");
  text_line(out, "for (Index i = first; i < end;) {");
  text_line(out, "const int count = end - i < GF_LANES ? (int)(end - i) : GF_LANES;");
  text_line(out, "GF_EACH_LANE lanes->wanted[lane] = 0;");
  print_first_pass(printer, kernel, walk);
  text_line(out, "run_lanes(w + %u, lanes);", step->first_word);
  if (fails_only_in(kernel, step)) {
    text_line(out, "if (!gf_any_lane(lanes->failure)) {");
    print_second_pass(printer, kernel, walk, "0");
    text_line(out, "continue;");
    text_line(out, "}");
  }
  print_second_pass(printer, kernel, walk, "1");
  text_line(out, "}");
  print_entry_end(printer, kernel);
}
