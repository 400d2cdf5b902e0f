/* Prints a loop's unrolled strips. A pack is the elements that one wide load reads. */
#include "codegen/gpu/strip_printer.h"

#include "codegen/expression.h"
#include "codegen/polls.h"
#include "codegen/statement.h"

/* All threads miss the cache on a new line at once, so loads are prefetched by PACKS_AHEAD
 * packs. */
enum { PACKS_AHEAD = 1, MAX_ELEMENTS_PER_LOAD = STRIP_LOAD_BYTES / 4 };

static DType dtype_loaded(const Program *program, IrRef load) {
  return program->arrays.items[ir_at(&program->ir, load)->imm.i].dtype;
}

static uint32_t elements_per_load(const Program *program, IrRef load) {
  return STRIP_LOAD_BYTES / dtypes[dtype_loaded(program, load)].size;
}

static bool is_wide(const StripLoop *loop, IrRef ref) {
  VEC_EACH (load, loop->loads)
    if (*load == ref) return true;
  return false;
}

static const char *label_of(Text *out, const StripLoop *loop, uint32_t block, uint32_t iteration) {
  return arena_format(out->arena, "strip%u_%u", block, iteration + (block == loop->header));
}

static void print_read(Text *out, IrRef load, uint32_t distance, int pack) {
  text_line(out, "gf_read_%d(next%u_at + %u, packs%u[%d].words);", STRIP_LOAD_BYTES, load, distance,
            load, pack);
}

static void print_iteration(Printer *printer, const Program *program, const StripLoop *loop,
                            uint32_t iteration) {
  Text *out = &printer->text;
  VEC_EACH (load, loop->loads) {
    if (iteration % elements_per_load(program, *load) != 0) continue;
    for (int ahead = 0; ahead < PACKS_AHEAD; ahead++)
      text_line(out, "packs%u[%d] = packs%u[%d];", *load, ahead, *load, ahead + 1);
    print_read(out, *load, iteration + PACKS_AHEAD * elements_per_load(program, *load),
               PACKS_AHEAD);
  }
  VEC_EACH (number, loop->blocks) {
    const IrBlock *block = &program->ir.blocks.items[*number];
    const IrExit *exit = &block->exit;
    if (*number != loop->header) text_print(out, "%s:\n", label_of(out, loop, *number, iteration));
    VEC_EACH (ref, block->code) {
      if (is_wide(loop, *ref))
        text_line(out, "v%u = packs%u[0].at[%u];", *ref, *ref,
                  iteration % elements_per_load(program, *ref));
      else
        print_instruction(printer, program, *ref, false);
    }
    if (exit->kind == EXIT_JUMP) print_block_arguments(out, program, exit);
    if (exit->kind == EXIT_BRANCH && *number != loop->exiting_block)
      text_line(out, "if (!%s) goto %s;", value_name(program, exit->condition).text,
                label_of(out, loop, exit->targets[1], iteration));
    text_line(out, "goto %s;", label_of(out, loop, exit->targets[0], iteration));
  }
  text_print(out, "%s:;\n", label_of(out, loop, loop->header, iteration));
}

/* Declares `remaining`, a lower bound on the number of iterations that will pass the loop's
 * test. */
static void print_remaining_iterations(Text *out, const Program *program, const StripLoop *loop) {
  const IrValue *test =
      ir_at(&program->ir, program->ir.blocks.items[loop->exiting_block].exit.condition);
  const char *type = ir_at(&program->ir, test->args[0])->type == TYPE_I32 ? "u32" : "u64";
  const char *cast = test->op == IR_ULT ? arena_format(out->arena, "(%s)", type) : "";
  ValueName from = value_name(program, test->args[0]), to = value_name(program, test->args[1]);
  text_line(out, "%s remaining = %s%s < %s%s ? (%s)%s - (%s)%s : 0;", type, cast, from.text, cast,
            to.text, type, to.text, type, from.text);
}

void print_strips(Printer *printer, const Program *program, const StripLoop *loop) {
  Text *out = &printer->text;
  VEC_EACH (ref, loop->setup) print_instruction(printer, program, *ref, false);
  text_line(out, "{");
  print_remaining_iterations(out, program, loop);
  VEC_EACH (load, loop->loads) {
    const IrValue *value = ir_at(&program->ir, *load);
    const char *type = element_type_name(dtype_loaded(program, *load));
    text_line(out, "GF_GLOBAL %s *next%u_at = array%d + %s;", type, *load, (int)value->imm.i,
              value_name(program, value->args[0]).text);
    text_line(out, "union { u32 words[%d]; %s at[%u]; } packs%u[%d];", STRIP_LOAD_BYTES / 4, type,
              elements_per_load(program, *load), *load, PACKS_AHEAD + 1);
    text_line(out, "if ((u64)next%u_at %% %d) remaining = 0;", *load, STRIP_LOAD_BYTES);
  }
  uint32_t needed = loop->length + PACKS_AHEAD * MAX_ELEMENTS_PER_LOAD;
  text_line(out, "if (remaining >= %u) {", needed);
  VEC_EACH (load, loop->loads)
    for (int ahead = 0; ahead < PACKS_AHEAD; ahead++)
      print_read(out, *load, (uint32_t)ahead * elements_per_load(program, *load), ahead + 1);
  text_line(out, "_Pragma(\"unroll 1\") do {");
  for (uint32_t iteration = 0; iteration < loop->length; iteration++)
    print_iteration(printer, program, loop, iteration);
  VEC_EACH (load, loop->loads) text_line(out, "next%u_at += %u;", *load, loop->length);
  if (program_polls(program) && printer->target->can_stop)
    print_poll_or_fail(out, program, arena_format(out->arena, "%u", loop->length * loop->size));
  text_line(out, "} while ((remaining -= %u) >= %u);", loop->length, needed);
  text_line(out, "}");
  text_line(out, "}");
}
