/* Prints a program's signature and declarations, and chooses the form of its body. */
#include "codegen/function.h"

#include "codegen/blocks.h"
#include "codegen/cpu/masks.h"
#include "codegen/cpu/vectorise.h"
#include "codegen/gpu/cooperation.h"
#include "codegen/statement.h"

/* More than this would risk the stack of a thread on the CPU. */
enum { MAX_STACKED_BYTES = 128 << 10 };

static void print_signature(Text *out, const char *name, const Program *program, unsigned indices) {
  text_print(out, "GF_INLINE %s %s(Words w", program->failures.count ? "u32" : "void", name);
  for (uint32_t i = 0; i < program->arrays.count; i++)
    text_print(out, ", GF_GLOBAL %s *array%u", element_type_name(program->arrays.items[i].dtype),
               i);
  print_shared_list(out, program, true);
  for (uint32_t i = 0; i < program->inputs.count; i++)
    text_print(out, ", %s in%u", element_type_name(program->inputs.items[i]), i);
  for (int bit = 0; bit <= FLAT_INDEX_BIT; bit++)
    if (indices >> bit & 1) text_print(out, ", i64 index%d", bit);
  for (uint32_t i = 0; i < program->outputs.count; i++)
    text_print(out, ", %s *out%u", element_type_name(program->outputs.items[i]), i);
  text_line(out, ") {");
}

static void print_variables(Text *out, const IrFunction *ir, const IrRefs *refs) {
  VEC_EACH (ref, *refs) {
    IrType type = ir_at(ir, *ref)->type;
    if (type != TYPE_VOID) text_line(out, "%s v%u;", value_type_name(type), *ref);
  }
}

/* In C++ a goto may not jump past an initialisation, so the values of all blocks but the entry are
 * declared here, at the top. */
static void print_declarations(Printer *printer, const Program *program) {
  Text *out = &printer->text;
  const IrFunction *ir = &program->ir;
  print_parameters(out, ir);
  uint64_t bytes = 0;
  for (uint32_t i = 0; i < ir->locals.count; i++) {
    const IrLocal *local = &ir->locals.items[i];
    bytes += ir_local_bytes(*local);
    text_line(out, "%s%s local%u[%u];",
              program->is_serial && !printer->target->has_blocks && bytes > MAX_STACKED_BYTES
                  ? "static __thread "
                  : "",
              value_type_name(local->type), i, local->length ? local->length : 1);
  }
  for (uint32_t block = !runs_in_rounds(program); block < ir->blocks.count; block++) {
    print_variables(out, ir, &ir->blocks.items[block].params);
    print_variables(out, ir, &ir->blocks.items[block].code);
  }
}

static void print_body(Printer *printer, const Program *program, const ProgramFacts *facts) {
  print_declarations(printer, program);
  if (program->failures.count) print_zero_outputs(&printer->text, program);
  print_blocks(printer, program, facts);
}

void print_program(Printer *printer, const char *name, const Program *program,
                   const ProgramFacts *facts) {
  Text *out = &printer->text;
  bool may_mask = printer->is_vectorised && program_needs_masks(program);
  print_signature(out, name, program, facts->indices);
  if (may_mask) {
    text_print(out, "#if " HAS_VECTOR_CALLS "\n");
    print_masked_body(printer, program);
    text_print(out, "#else\n");
  }
  print_body(printer, program, facts);
  if (may_mask) text_print(out, "#endif\n");
  text_line(out, "}\n");
}
