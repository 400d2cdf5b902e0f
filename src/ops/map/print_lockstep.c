/* Prints a GPU kernel in which each thread interleaves the instructions of several elements, its
 * lanes. A compiler will not move one element's loads above another's stores, since they may alias.
 * But elements run in no defined order, so doing that here is safe, and keeps more loads in
 * flight. */
#include "ops/map/schedule.h"

/* Returns the lane's copy of `value`. Each lane's indices become inputs of the interleaved
 * program. */
static IrValue value_in_lane(const Step *step, IrValue value, uint32_t lane) {
  unsigned indices = step->facts.indices;
  for (int i = 0; i < 3; i++)
    if (value.args[i]) value.args[i] += lane * step->program->ir.values.count;
  if (value.op != IR_INDEX) return value;
  value.imm.i = (int64_t)lane * __builtin_popcount(indices) +
                __builtin_popcount(indices & ((1U << index_bit(&value)) - 1));
  value.op = IR_INPUT;
  return value;
}

static Program interleave(Arena *arena, const Step *step, uint32_t lanes) {
  const IrFunction *ir = &step->program->ir;
  Program wide = {.math = step->program->math, .arrays = step->program->arrays};
  IrBlock block = {.exit.kind = EXIT_RETURN};
  for (uint32_t lane = 0; lane < lanes; lane++) {
    VEC_EACH (value, ir->values) VEC_PUSH(arena, wide.ir.values, value_in_lane(step, *value, lane));
    for (int i = 0; i < __builtin_popcount(step->facts.indices); i++)
      VEC_PUSH(arena, wide.inputs, DTYPE_I64);
  }
  VEC_EACH (ref, ir->blocks.items[0].code)
    for (uint32_t lane = 0; lane < lanes; lane++)
      VEC_PUSH(arena, block.code, *ref + lane * ir->values.count);
  VEC_PUSH(arena, wide.ir.blocks, block);
  return wide;
}

static void print_leaves(Printer *printer, const Kernel *kernel, const Walk *walk,
                         const char *suffix) {
  print_coordinates(printer, walk, "i");
  for (uint32_t leaf = 0; leaf < kernel->leaves.count; leaf++)
    text_line(&printer->text, "x%u%s = %s;", leaf, suffix,
              address_element(printer, walk, &walk->addresses.items[leaf], NULL));
}

static void print_lanes_call(Text *out, const Kernel *kernel, uint32_t lanes) {
  text_indent(out);
  text_print(out, "lanes(");
  print_step_captures(out, kernel->steps.items);
  for (uint32_t lane = 0; lane < lanes; lane++)
    VEC_EACH (wire, kernel->wires) text_print(out, ", x%u[%u]", wire->index, lane);
  text_print(out, ");\n");
}

void print_map_lockstep(Printer *printer, const Kernel *kernel, const void *map_plan) {
  Text *out = &printer->text;
  const MapPlan *plan = map_plan;
  Program wide = interleave(out->arena, kernel->steps.items, plan->vector);
  print_element_function(printer, kernel);
  print_program(printer, "lanes", &wide, &(ProgramFacts){0});
  print_index_type(printer, plan->walk);
  print_entry_start(printer, kernel, plan->threads);
  print_walk_sizes(printer, plan->walk);
  for (uint32_t leaf = 0; leaf < kernel->leaves.count; leaf++)
    text_line(out, "i64 x%u[%u];", leaf, plan->vector);
  text_line(out, "const Index start = (Index)GF_BLOCK * %u + GF_THREAD;",
            plan->threads * plan->vector);
  text_line(out, "if (start + %u < size) {", plan->threads * (plan->vector - 1));
  text_line(out, "GF_UNROLL for (int j = 0; j < %u; j++) {", plan->vector);
  text_line(out, "const Index i = start + j * %u;", plan->threads);
  print_leaves(printer, kernel, plan->walk, "[j]");
  text_line(out, "}");
  print_lanes_call(out, kernel, plan->vector);
  text_line(out, "} else {");
  text_line(out, "_Pragma(\"unroll 1\") for (Index i = start; i < size; i += %u) {", plan->threads);
  print_leaves(printer, kernel, plan->walk, "[0]");
  print_element_call(printer, kernel, "[0]", "1");
  text_line(out, "}");
  text_line(out, "}");
  print_entry_end(printer, kernel);
}
